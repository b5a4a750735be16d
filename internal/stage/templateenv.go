package stage

import (
	"errors"
	"strings"
	"text/template"
	"time"
)

// All the templates of a pipeline share one allowance of work for each row,
// counted in bytes made or read. It is a count and not a clock, so that a row
// fails or not wherever it is run.
const (
	baseAllowance        = 1 << 20
	allowancePerLineByte = 64
	nodeCost             = 16   // of each word of a loop's body, each time round
	templateCallCost     = 4096 // high, since recursion takes stack
)

var errOverAllowance = errors.New("the template makes too much text or loops too long for one line")

// The functions that instrument adds calls to.
const (
	stepMeter  = "_step"
	valueMeter = "_value"
)

// maxCached bounds the regexes and the zones that a template remembers.
const maxCached = 64

// A templateEnv is what one template's functions share: the row, the output
// and the row's allowance.
type templateEnv struct {
	row     *Row
	out     []byte
	regexps map[string]sizedRegexp
	zones   map[string]*time.Location
}

// Write collects the output.
func (e *templateEnv) Write(p []byte) (int, error) {
	if err := e.spend(len(p)); err != nil {
		return 0, err
	}
	e.out = append(e.out, p...)
	return len(p), nil
}

// afford fails unless count pieces of a size fit in the allowance. Functions
// whose result can be far larger than their arguments ask before they start.
func (e *templateEnv) afford(count, size int) error {
	if size > 0 && count > e.row.allowance/size {
		return errOverAllowance
	}
	return nil
}

func (e *templateEnv) spend(n int) error {
	if n > e.row.allowance {
		return errOverAllowance
	}
	e.row.allowance -= n
	return nil
}

// made charges for a function's result.
func (e *templateEnv) made(text string) (string, error) { return text, e.spend(len(text)) }

// metered charges a function of one text for the longer of that and its result.
func (e *templateEnv) metered(f func(string) string) func(string) (string, error) {
	return func(s string) (string, error) {
		result := f(s)
		return result, e.spend(max(len(s), len(result)))
	}
}

func (e *templateEnv) meters() template.FuncMap {
	return template.FuncMap{
		stepMeter: func(cost int) (string, error) { return "", e.spend(cost) },
		valueMeter: func(value any) (any, error) {
			size, _ := measure(value)
			return value, e.spend(size)
		},
	}
}

// measure returns about how long a value prints, and how many scalars it holds.
func measure(value any) (size, scalars int) {
	add := func(key string, item any) {
		itemSize, itemScalars := measure(item)
		size, scalars = size+len(key)+itemSize+2, scalars+itemScalars+1
	}
	switch v := value.(type) {
	case string:
		return len(v), 1
	case []byte:
		return 4 * len(v), len(v)
	case []any:
		for _, item := range v {
			add("", item)
		}
	case map[string]any:
		for key, item := range v {
			add(key, item)
		}
	case map[string]string:
		for key, item := range v {
			add(key, item)
		}
	default:
		return len(time.RFC3339Nano), 1
	}
	return size, scalars
}

// cached returns the value of key in *cache, which it loads on first use.
func cached[V any](cache *map[string]V, key string, load func(string) (V, error)) (V, error) {
	if value, ok := (*cache)[key]; ok {
		return value, nil
	}
	key = strings.Clone(key) // it may be part of a line, whose memory is soon reused
	value, err := load(key)
	if err != nil {
		return value, err
	}
	if *cache == nil || len(*cache) == maxCached {
		*cache = map[string]V{}
	}
	(*cache)[key] = value
	return value, nil
}
