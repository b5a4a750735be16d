package stage

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/spf13/cast"

	"github.com/kerflog/kerf/internal/alias"
)

// textFuncs are the functions that make new text, and so must pay for it.
// They include those of text/template's own that do.
func (e *templateEnv) textFuncs() template.FuncMap {
	lower, upper := e.metered(strings.ToLower), e.metered(strings.ToUpper)
	return template.FuncMap{
		"lower": lower, "ToLower": lower, "upper": upper, "ToUpper": upper,
		"title":     e.metered(strings.Title), //nolint:staticcheck // LogQL's title is this function, quirks included
		"urlencode": e.metered(url.QueryEscape),
		"urldecode": e.urlDecode,
		"b64enc":    e.metered(func(s string) string { return base64.StdEncoding.EncodeToString(alias.Bytes(s)) }),
		"b64dec":    e.base64Decode,

		"Replace":    e.replace,
		"replace":    func(old, replacement, s string) (string, error) { return e.replace(s, old, replacement, -1) },
		"repeat":     e.repeat,
		"indent":     e.indent,
		"nindent":    e.newlineIndent,
		"alignLeft":  e.alignLeft,
		"alignRight": e.alignRight,

		"count":                  e.countMatches,
		"regexReplaceAll":        e.regexReplacer((*regexp.Regexp).ReplaceAllString),
		"regexReplaceAllLiteral": e.regexReplacer((*regexp.Regexp).ReplaceAllLiteralString),

		"print": e.printer(fmt.Sprint), "println": e.printer(fmt.Sprintln), "printf": e.printf,
		"html": e.printer(template.HTMLEscaper), "js": e.printer(template.JSEscaper), "urlquery": e.printer(template.URLQueryEscaper),
	}
}

func (e *templateEnv) urlDecode(s string) (string, error) {
	text, err := url.QueryUnescape(s)
	if err != nil {
		return "", errors.New("the argument holds a bad % escape")
	}
	return e.made(text)
}

// base64Decode takes text with or without its padding.
func (e *templateEnv) base64Decode(s string) (string, error) {
	text, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "=\r\n"))
	if err != nil {
		return "", errors.New("the argument is not base64")
	}
	return e.made(alias.String(text))
}

func (e *templateEnv) replace(s, old, replacement string, limit int) (string, error) {
	count := strings.Count(s, old)
	if limit >= 0 {
		count = min(count, limit)
	}
	if err := errors.Join(e.spend(len(s)), e.afford(count, len(replacement))); err != nil {
		return "", err
	}
	return strings.Replace(s, old, replacement, count), e.spend(count * len(replacement))
}

func (e *templateEnv) repeat(count int, s string) (string, error) {
	if count < 0 {
		return "", errors.New("the count is negative")
	}
	if err := e.afford(count, len(s)); err != nil {
		return "", err
	}
	return e.made(strings.Repeat(s, count))
}

func (e *templateEnv) indent(width int, s string) (string, error) {
	text, err := e.newlineIndent(width, s)
	return strings.TrimPrefix(text, "\n"), err
}

func (e *templateEnv) newlineIndent(width int, s string) (string, error) {
	padding, err := e.repeat(width, " ")
	if err != nil {
		return "", err
	}
	return e.replace("\n"+s, "\n", "\n"+padding, -1)
}

// alignLeft pads or cuts s on the right to a width in characters.
func (e *templateEnv) alignLeft(width int, s string) (string, error) {
	if width < 0 {
		return s, nil
	}
	padding, err := e.repeat(max(0, width-utf8.RuneCountInString(s)), " ")
	if err != nil {
		return "", err
	}
	return e.made(s[:runeOffset(s, width)] + padding)
}

// alignRight pads or cuts s on the left to a width in characters.
func (e *templateEnv) alignRight(width int, s string) (string, error) {
	if width < 0 {
		return s, nil
	}
	excess := utf8.RuneCountInString(s) - width
	padding, err := e.repeat(max(0, -excess), " ")
	if err != nil {
		return "", err
	}
	return e.made(padding + s[runeOffset(s, excess):])
}

// runeOffset returns where the first n characters of s end.
func runeOffset(s string, n int) int {
	for offset := range s {
		if n--; n < 0 {
			return offset
		}
	}
	return len(s)
}

// maxTemplateRegexpSize is low because a template may build a new regex for each row.
const maxTemplateRegexpSize = 10_000

type sizedRegexp struct {
	*regexp.Regexp
	size int
}

// regexp returns a compiled regex, and charges for one search of s.
func (e *templateEnv) regexp(expr, s string) (*regexp.Regexp, error) {
	const partsPerPass = 100
	re, err := cached(&e.regexps, expr, compileTemplateRegexp)
	if err != nil {
		return nil, err
	}
	return re.Regexp, e.spend(re.size + len(s)*(1+re.size/partsPerPass))
}

func compileTemplateRegexp(expr string) (sizedRegexp, error) {
	size, err := RegexpSize(expr)
	if err != nil {
		return sizedRegexp{}, err
	}
	if size > maxTemplateRegexpSize {
		return sizedRegexp{}, fmt.Errorf("a regex in a template may have at most %d parts", maxTemplateRegexpSize)
	}
	re, err := regexp.Compile(expr)
	return sizedRegexp{re, size}, err
}

func (e *templateEnv) countMatches(expr, s string) (int, error) {
	re, err := e.regexp(expr, s)
	if err != nil {
		return 0, err
	}
	return countMatches(re, s), nil
}

// countMatches does not list the matches, as FindAllStringIndex would.
func countMatches(re *regexp.Regexp, s string) (count int) {
	re.ReplaceAllStringFunc(s, func(string) string { count++; return "" })
	return count
}

func (e *templateEnv) regexReplacer(replace func(re *regexp.Regexp, s, replacement string) string) any {
	return func(expr, s, replacement string) (string, error) {
		re, err := e.regexp(expr, s)
		if err != nil {
			return "", err
		}
		// Over all the matches, each $1 expands to at most the whole text.
		if err := e.afford(strings.Count(replacement, "$"), len(s)); err != nil {
			return "", err
		}
		// The matches are counted only if one at every byte would be too many.
		if e.afford(len(s)+1, len(replacement)) != nil && e.afford(countMatches(re, s), len(replacement)) != nil {
			return "", errOverAllowance
		}
		return e.made(replace(re, s, replacement))
	}
}

func (e *templateEnv) printer(sprint func(...any) string) any {
	return func(args ...any) (string, error) {
		size, _ := measure(args)
		if err := e.afford(1, size); err != nil {
			return "", err
		}
		return e.made(sprint(args...))
	}
}

// printfOptions matches the flags, argument indexes, width and precision of a verb.
var printfOptions = regexp.MustCompile(`%[-+# .*\[\]0-9]+`)

func (e *templateEnv) printf(format string, args ...any) (string, error) {
	size, scalars := measure(args)
	copies, padding := 1, 0
	for _, options := range printfOptions.FindAllString(format, -1) {
		copies += strings.Count(options, "[") // an index can print an argument again
		padding += printfPadding(options, args)
	}
	// A width applies to each scalar within a list or map.
	scalars = max(1, scalars-2*len(args))
	if err := errors.Join(e.afford(copies, size), e.afford(scalars, padding)); err != nil {
		return "", err
	}
	return e.made(fmt.Sprintf(format, args...))
}

// printfPadding returns the most that a verb's width and precision can add to one scalar.
func printfPadding(options string, args []any) (padding int) {
	const fmtMaxWidth = 10_000_000
	for digits := range strings.FieldsFuncSeq(options, func(c rune) bool { return c < '0' || c > '9' }) {
		n, _ := strconv.Atoi(digits) // the largest int if it overflows
		padding += min(n, fmtMaxWidth)
	}
	if !strings.Contains(options, "*") {
		return padding
	}
	widest := 0
	for _, arg := range args {
		if _, isText := arg.(string); !isText {
			if n := cast.ToInt(arg); -fmtMaxWidth < n && n < fmtMaxWidth {
				widest = max(widest, n, -n)
			}
		}
	}
	return padding + widest
}
