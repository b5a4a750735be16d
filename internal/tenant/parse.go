package tenant

import (
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/fault"
)

const (
	maxNameBytes = 150
	maxPerRead   = 1000
	punctuation  = "!-_.*'()"
)

// Parse returns the tenants that a value of Header names, sorted and distinct.
// An empty value names none.
func Parse(value string) ([]string, error) {
	if value == "" {
		return nil, nil
	}
	if strings.Count(value, "|") >= maxPerRead {
		return nil, fault.Invalid.Errorf("%s names more than the limit of %d tenants", Header, maxPerRead)
	}
	names := strings.Split(value, "|")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
		if err := Check(names[i]); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Check refuses a name that is not a tenant's. The rule is the one that Loki documents.
func Check(name string) error {
	switch {
	case len(name) > maxNameBytes:
		return fault.Invalid.Errorf("tenant name %.20q... is longer than the limit of %d bytes", name, maxNameBytes)
	case name == "" || name == "." || name == "..":
		return fault.Invalid.Errorf("%q is not a tenant name", name)
	case strings.ContainsFunc(name, forbidden):
		return fault.Invalid.Errorf("tenant name %q may hold only ASCII letters, digits and %s", name, punctuation)
	}
	return nil
}

func forbidden(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune(punctuation, r)
}
