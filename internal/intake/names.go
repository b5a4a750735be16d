package intake

import "strings"

func byteClass(members string) (class [256]bool) {
	for i := range len(members) {
		class[members[i]] = true
	}
	return class
}

var alphanumeric = byteClass("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")

func isDigit(c byte) bool { return c-'0' <= 9 }

// isLabelName reports whether LogQL can spell a name.
func isLabelName(name string) bool {
	for i := range len(name) {
		if !alphanumeric[name[i]] && name[i] != '_' {
			return false
		}
	}
	return name != "" && !isDigit(name[0])
}

// isNormalName is a quick test that AppendNormalName would change nothing.
func isNormalName(name string) bool {
	for i := range len(name) {
		if c := name[i]; !alphanumeric[c] && (c != '_' || i > 0 && name[i-1] == '_') {
			return false
		}
	}
	return name != "" && !isDigit(name[0])
}

// AppendNormalName appends the name under which a metadata item is stored. Each
// run of bytes other than ASCII letters and digits becomes one "_", a leading
// digit gets the prefix "key_", and a __name__ keeps its outer underscores.
func AppendNormalName(dst []byte, name string) []byte {
	switch {
	case name == "":
		return append(dst, '_')
	case len(name) > 4 && strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__"):
		return append(appendCollapsed(append(dst, "__"...), name[2:len(name)-2]), "__"...)
	case isDigit(name[0]):
		dst = append(dst, "key_"...)
	}
	return appendCollapsed(dst, name)
}

func appendCollapsed(dst []byte, name string) []byte {
	n := len(dst)
	dst = append(dst, name...)
	inRun := false
	for i := range len(name) {
		c := name[i]
		if alphanumeric[c] {
			inRun = false
		} else if inRun {
			continue
		} else {
			c, inRun = '_', true
		}
		dst[n] = c
		n++
	}
	return dst[:n]
}
