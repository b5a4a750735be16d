package logql

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd      tokenKind = iota
	tokenBad                // value says why; the last token before the end
	tokenName               // a label, a function, or a word that LogQL does not know
	tokenKeyword            // a word that cannot name a label
	tokenString             // value is its text, unquoted
	tokenNumber             // digits alone
	tokenQuantity           // digits with a unit: a duration or a size
	tokenFlag               // --strict
	tokenSymbol
)

type token struct {
	kind   tokenKind
	offset int
	text   string // as written
	// value is in lower case for words and flags.
	value string
}

// String describes the token in an error message.
func (t token) String() string {
	switch t.kind {
	case tokenEnd:
		return "the end of the query"
	case tokenString:
		return "a string"
	default:
		return fmt.Sprintf("%.40q", t.text)
	}
}

// is reports whether the token is the given symbol or word.
func (t token) is(text string) bool { return t.value == text && t.kind != tokenString }

// Function names such as sum and ip are not among the keywords.
var keywords = map[string]bool{
	"by": true, "without": true, "offset": true, "bool": true, "on": true, "ignoring": true,
	"group_left": true, "group_right": true, "and": true, "or": true, "unless": true,
	"json": true, "logfmt": true, "pattern": true, "regexp": true, "unpack": true, "unwrap": true,
	"line_format": true, "label_format": true, "drop": true, "keep": true, "decolorize": true,
}

// symbols has each symbol before those that it starts with.
var symbols = strings.Fields("|= |~ |> != !~ !> =~ == <= >= = < > | { } ( ) [ ] , + - * / % ^")

const byteOrderMark = "\ufeff"

// tokenize splits a query into tokens, the last of which is tokenEnd.
func tokenize(query string) []token {
	var tokens []token
	rest := strings.TrimPrefix(query, byteOrderMark)
	for rest = skipBlank(rest); rest != ""; rest = skipBlank(rest) {
		t := scanToken(rest)
		t.offset = len(query) - len(rest)
		tokens, rest = append(tokens, t), rest[len(t.text):]
		if t.kind == tokenBad {
			break
		}
	}
	// The end is shown just after the last token, not on a blank line below it.
	end := len(strings.TrimRightFunc(query, unicode.IsSpace))
	return append(tokens, token{kind: tokenEnd, offset: end})
}

// skipBlank removes leading white space and comments.
func skipBlank(s string) string {
	for {
		s = strings.TrimLeftFunc(s, unicode.IsSpace)
		switch {
		case strings.HasPrefix(s, "#"), strings.HasPrefix(s, "//"):
			_, s, _ = strings.Cut(s, "\n")
		case strings.HasPrefix(s, "/*") && strings.Contains(s[2:], "*/"):
			_, s, _ = strings.Cut(s[2:], "*/")
		default:
			return s
		}
	}
}

func scanToken(s string) token {
	first, _ := utf8.DecodeRuneInString(s)
	switch {
	case first == '"' || first == '`':
		return scanString(s)
	case isDigit(first) || first == '.' && startsWith(s[1:], isDigit):
		return scanNumber(s)
	case first == '_' || unicode.IsLetter(first):
		t := word(tokenName, s[:span(s, 0, isNameRune)])
		if keywords[t.value] {
			t.kind = tokenKeyword
		}
		return t
	case strings.HasPrefix(s, "--") && startsWith(s[2:], unicode.IsLetter):
		return word(tokenFlag, s[:span(s, 0, func(c rune) bool { return c == '-' || isNameRune(c) })])
	case strings.HasPrefix(s, "/*"):
		return badToken("this comment is never closed: add */")
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(s, symbol) {
			return token{kind: tokenSymbol, text: symbol, value: symbol}
		}
	}
	return badToken(fmt.Sprintf("unexpected character %q%s", first, characterHint(first)))
}

func characterHint(c rune) string {
	switch c {
	case '\'', '‘', '’', '“', '”':
		return ": write strings in straight double quotes or in backticks"
	case '$':
		return ": a Grafana variable was not replaced by its value"
	case ';':
		return ": a query takes no semicolon"
	case '@':
		return ": LogQL has no @ modifier; use offset, or set the query's time"
	case ':':
		return ": LogQL has no subqueries, and a label name has no colon"
	case '.':
		return ": a label name has _ in place of a dot"
	case '&':
		return `: write "and"`
	}
	return ""
}

func word(kind tokenKind, text string) token {
	return token{kind: kind, text: text, value: strings.ToLower(text)}
}

func badToken(why string) token { return token{kind: tokenBad, value: why} }

func scanString(s string) token {
	quote, end := s[0], 1
	for ; end < len(s) && s[end] != quote; end++ {
		if quote == '"' && s[end] == '\\' {
			end++
		}
	}
	if end >= len(s) {
		return badToken(fmt.Sprintf("this string is never closed: add %c", quote))
	}
	text := s[:end+1]
	value, err := strconv.Unquote(text)
	switch {
	case !utf8.ValidString(text):
		return badToken(`this string is not UTF-8: write other bytes as "\xff"`)
	case err != nil && strings.Contains(text, "\n"):
		return badToken("this string is not closed on its line: only a string in backticks may span lines")
	case err != nil:
		return badToken("this string has an unknown escape: double each backslash, or write the string in backticks, as `\\d+`")
	}
	return token{kind: tokenString, text: text, value: value}
}

func scanNumber(s string) token {
	end := span(s, 0, isDigit)
	if strings.HasPrefix(s[end:], ".") {
		end = span(s, end+1, isDigit)
	}
	if rest := s[end:]; strings.HasPrefix(rest, "e") || strings.HasPrefix(rest, "E") {
		digits := end + 1
		if startsWith(rest[1:], func(c rune) bool { return c == '+' || c == '-' }) {
			digits++
		}
		if startsWith(s[digits:], isDigit) {
			end = span(s, digits, isDigit)
		}
	}
	kind := tokenNumber
	if whole := span(s, end, func(c rune) bool { return c == '.' || isNameRune(c) }); whole > end {
		kind, end = tokenQuantity, whole
	}
	return token{kind: kind, text: s[:end], value: s[:end]}
}

// span returns the end of the run of characters that starts at s[start].
func span(s string, start int, in func(rune) bool) int {
	return len(s) - len(strings.TrimLeftFunc(s[start:], in))
}

func startsWith(s string, in func(rune) bool) bool {
	first, _ := utf8.DecodeRuneInString(s)
	return in(first)
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func isNameRune(c rune) bool { return c == '_' || isDigit(c) || unicode.IsLetter(c) }
