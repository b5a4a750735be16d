package intake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/stage"
)

const (
	unknownLevel   = "unknown"
	severityNumber = "severity_number"
)

// levelNames are the fields that can hold a level, best first.
var levelNames = []string{
	"level", "LEVEL", "Level", "log.level", "severity", "SEVERITY", "Severity", "SeverityText",
	"lvl", "LVL", "Lvl", "severity_text", "Severity_Text", "SEVERITY_TEXT",
}

// severityLevels are OpenTelemetry's levels, each with four severity numbers.
var severityLevels = [...]string{"trace", "debug", "info", "warn", "error", "fatal"}

// mayNameLevel rules out most names by their first letter and their length.
func mayNameLevel(name string) bool {
	const lengths = 1<<3 | 1<<5 | 1<<8 | 1<<9 | 1<<12 | 1<<13
	return uint64(lengths)>>len(name)&1 != 0 && (name[0]|0x20 == 'l' || name[0]|0x20 == 's')
}

// knownLevel returns the level that a value spells in any letter case, or "".
func knownLevel(value string) string {
	var lower [len("information")]byte
	if len(value) > len(lower) {
		return ""
	}
	for i := range len(value) {
		lower[i] = value[i] | 0x20
	}
	switch string(lower[:len(value)]) {
	case "trace", "trc":
		return "trace"
	case "debug", "dbg":
		return "debug"
	case "info", "inf", "information":
		return "info"
	case "warn", "wrn", "warning":
		return "warn"
	case "error", "err":
		return "error"
	case "critical":
		return "critical"
	case "fatal":
		return "fatal"
	}
	return ""
}

// levelClues is what a set of fields says of the level.
type levelClues struct {
	given  string // detected_level itself
	value  string // of the field with the best level name
	rank   int    // that name's place in levelNames
	number string // severity_number
}

func (c *levelClues) noteName(name, value string) {
	if mayNameLevel(name) {
		c.noteRank(slices.Index(levelNames, name), value)
	}
}

func (c *levelClues) noteRank(rank int, value string) {
	if rank >= 0 && (c.value == "" || rank < c.rank) {
		c.value, c.rank = value, rank
	}
}

// or fills in from the clues of fields that are less specific.
func (c levelClues) or(other levelClues) levelClues {
	c.given, c.number = cmp.Or(c.given, other.given), cmp.Or(c.number, other.number)
	if other.value != "" {
		c.noteRank(other.rank, other.value)
	}
	return c
}

// level returns the level of an entry with this metadata, or "" if its line must tell.
func (c *levelClues) level(ofStream string) string {
	switch {
	case c.given != "":
		return cmp.Or(knownLevel(c.given), c.given)
	case ofStream != "":
		return ofStream
	case c.value != "":
		return cmp.Or(knownLevel(c.value), c.value)
	case c.number == "":
		return ""
	}
	if n, err := strconv.Atoi(c.number); err == nil && n >= 1 && n <= 24 {
		return severityLevels[(n-1)/4]
	}
	return unknownLevel
}

// A levelFinder reads a level from a line.
type levelFinder struct {
	json   stage.JSONScanner
	logfmt stage.LogfmtScanner
}

func (f *levelFinder) inLine(line string) string {
	var value string
	if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "{") && strings.HasSuffix(trimmed, "}") {
		value = f.inJSON(trimmed)
	} else if mayHoldLevelKey(line) {
		value = f.inLogfmt(line)
	}
	if level := knownLevel(value); level != "" {
		return level
	}
	return levelWord(line)
}

// inJSON returns the first string with a level name, at the top or one object down.
func (f *levelFinder) inJSON(line string) string {
	s := &f.json
	for s.Reset(line); s.Next(); {
		if s.Kind() == stage.JSONString && mayNameLevel(s.Key()) && slices.Contains(levelNames, s.Key()) {
			return s.Value()
		}
		if s.Depth() > 0 {
			s.Skip()
		}
	}
	return ""
}

// mayHoldLevelKey looks before each = for the last letters of a level name.
func mayHoldLevelKey(line string) bool {
	for {
		i := strings.IndexByte(line, '=')
		if i < 0 {
			return false
		}
		if i >= 2 {
			switch [2]byte{line[i-2] | 0x20, line[i-1] | 0x20} {
			case [2]byte{'e', 'l'}, [2]byte{'v', 'l'}, [2]byte{'t', 'y'}, [2]byte{'x', 't'}:
				return true
			}
		}
		line = line[i+1:]
	}
}

// inLogfmt returns the value with the best level name, in any letter case.
func (f *levelFinder) inLogfmt(line string) string {
	var best levelClues
	s := &f.logfmt
	for s.Reset(line); s.Next(); {
		if key := s.Key(); mayNameLevel(key) && s.Value() != "" {
			rank := slices.IndexFunc(levelNames, func(name string) bool { return strings.EqualFold(name, key) })
			if best.noteRank(rank, s.Value()); rank == 0 {
				break
			}
		}
	}
	return best.value
}

const wordOpeners = " \t\n[({\"'=|"

var (
	opensWord  = byteClass(wordOpeners)
	closesWord = byteClass(wordOpeners + "])}:,!")
	levelWords = []string{"trace", "debug", "info", "warn", "warning", "error", "err", "critical", "fatal"}

	// Bit i of wordBits[n][c] says that c is letter n of levelWords[i], in
	// either case. Three look-ups and no branch then rule out nearly every place.
	wordBits = func() (bits [3][256]uint16) {
		for i, word := range levelWords {
			for n := range bits {
				bits[n][word[n]] |= 1 << i
				bits[n][word[n]&^0x20] |= 1 << i
			}
		}
		return bits
	}()
)

// levelWord returns the level of the earliest word in a line that names one.
func levelWord(line string) string {
	var first, second uint16 // the words whose first one and two letters have just been seen
	for i := range len(line) {
		c := line[i]
		if second&wordBits[2][c] != 0 && (i == 2 || opensWord[line[i-3]]) {
			if level := levelWordAt(line[i-2:]); level != "" {
				return level
			}
		}
		first, second = wordBits[0][c], first&wordBits[1][c]
	}
	return unknownLevel
}

func levelWordAt(text string) string {
	for _, word := range levelWords {
		if len(text) < len(word) || text[0]|0x20 != word[0] || !strings.EqualFold(text[:len(word)], word) {
			continue
		}
		if rest := text[len(word):]; rest == "" || closesWord[rest[0]] && !assignsNothing(rest) {
			return knownLevel(word)
		}
	}
	return ""
}

// assignsNothing spots the rest of err=nil, which says that there was no error.
func assignsNothing(rest string) bool {
	for _, nothing := range [...]string{"=nil", "=<nil>", "=null"} {
		if after, ok := strings.CutPrefix(rest, nothing); ok && (after == "" || closesWord[after[0]]) {
			return true
		}
	}
	return false
}
