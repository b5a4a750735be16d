// Package spelling finds the word that someone probably meant to type.
package spelling

import "strings"

// maxWordBytes keeps the search quick: nobody mistypes a longer name.
const maxWordBytes = 64

// Nearest returns the candidate that is the fewest edits from word, whatever
// its letter case, and reports false if none is close. Of equals the first wins.
func Nearest(word string, candidates []string) (string, bool) {
	if len(word) > maxWordBytes {
		return "", false
	}
	word = strings.ToLower(word)
	best, limit := "", max(1, len(word)/3)+1
	for _, candidate := range candidates {
		if d := distance(word, strings.ToLower(candidate)); d < limit {
			best, limit = candidate, d
		}
	}
	return best, best != ""
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
