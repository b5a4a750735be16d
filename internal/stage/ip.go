package stage

import (
	"fmt"
	"net/netip"
	"strings"
)

// An addressRange is the argument of ip(): the addresses of one family from first to last.
type addressRange struct{ first, last netip.Addr }

var (
	ipv4Bytes = byteClass("0123456789.")
	ipv6Bytes = byteClass("0123456789abcdefABCDEF:.")
)

func parseAddressRange(text string) (addressRange, error) {
	if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
		return addressRange{prefix.Masked().Addr(), lastAddress(prefix)}, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := netip.ParseAddr(strings.TrimSpace(from))
	last, lastErr := netip.ParseAddr(strings.TrimSpace(to))
	switch {
	case firstErr != nil || lastErr != nil:
		return addressRange{}, fmt.Errorf("%.80q is not an address (10.0.0.1), a range (10.0.0.1-10.0.0.9) or a prefix (10.0.0.0/8)", text)
	case first.Is4() != last.Is4() || last.Less(first):
		return addressRange{}, fmt.Errorf("the range %.80q must run from a lower to a higher address of one family", text)
	}
	return addressRange{first.WithZone(""), last.WithZone("")}, nil
}

func lastAddress(prefix netip.Prefix) netip.Addr {
	octets := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(octets); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}

// foundIn reports whether text holds a whole address of the range.
func (a addressRange) foundIn(text string) bool {
	class, parse := &ipv6Bytes, ipv6At
	if a.first.Is4() {
		class, parse = &ipv4Bytes, ipv4At
	}
	for start := 0; start < len(text); start++ {
		if !class[text[start]] {
			continue
		}
		end := span(text, start, class)
		// Addresses order by family first, and the zero Addr before all.
		if addr := parse(text, start, end); a.first.Compare(addr) <= 0 && addr.Compare(a.last) <= 0 {
			return true
		}
		start = end
	}
	return false
}

// ipv4At returns the address that the run text[start:end] spells, or the zero
// Addr. It looks at the shape first, because a failed parse allocates.
func ipv4At(text string, start, end int) netip.Addr {
	run := strings.Trim(text[start:end], ".")
	if len(run) < len("0.0.0.0") || strings.Count(run, ".") != 3 {
		return netip.Addr{}
	}
	addr, _ := netip.ParseAddr(run)
	return addr
}

// ipv6At is ipv4At for IPv6, whose runs take in more of their surroundings:
// the end of a word, as in "source:2001:db8::1", and a port.
func ipv6At(text string, start, end int) netip.Addr {
	run := strings.Trim(text[start:end], ".")
	if start > 0 && nameBytes[text[start-1]] || strings.HasPrefix(run, ":") && !strings.HasPrefix(run, "::") {
		_, run, _ = strings.Cut(run, ":")
	}
	if !strings.Contains(run, "::") && strings.Count(run, ":") < 6 {
		return netip.Addr{}
	}
	addr, err := netip.ParseAddr(run)
	if err != nil {
		addr, _ = netip.ParseAddr(run[:strings.LastIndexByte(run, ':')])
	}
	return addr
}
