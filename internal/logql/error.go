package logql

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An Error says where a query is wrong. Parse wraps it in fault.Invalid.
type Error struct {
	// Line and Column count from 1, Column in characters.
	Line, Column int
	// Message says what is wrong and, where it can, how to put it right.
	Message string
	// Excerpt is two lines: the query around the place, and a caret under it.
	Excerpt string
}

func (e *Error) Error() string {
	return fmt.Sprintf("parse error at line %d, col %d: %s\n%s", e.Line, e.Column, e.Message, e.Excerpt)
}

// excerptReach is how many characters an excerpt shows on each side of the place.
const excerptReach = 50

func newError(query string, offset int, message string) *Error {
	lineStart := strings.LastIndexByte(query[:offset], '\n') + 1
	before := query[lineStart:offset]
	after, _, _ := strings.Cut(query[offset:], "\n")
	e := &Error{
		Line:    strings.Count(query[:offset], "\n") + 1,
		Column:  utf8.RuneCountInString(before) + 1,
		Message: printable(message),
	}
	if e.Column > excerptReach+1 {
		before = "..." + string([]rune(before)[e.Column-1-excerptReach:])
	}
	if utf8.RuneCountInString(after) > excerptReach {
		after = fmt.Sprintf("%.*s...", excerptReach, after)
	}
	e.Excerpt = "  " + strings.TrimRight(printable(before+after), " ") + "\n  " + strings.Repeat(" ", utf8.RuneCountInString(before)) + "^"
	return e
}

// printable makes a query's text safe to show on a terminal, character for character.
func printable(s string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case unicode.IsSpace(c):
			return ' '
		case !unicode.IsPrint(c):
			return utf8.RuneError
		}
		return c
	}, s)
}
