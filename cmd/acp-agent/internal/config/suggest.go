package config

import (
	"strings"
	"unicode"
)

// fold makes equal the names that differ only in letter case, width and separators.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= '！' && r <= '～' { // the full-width forms of an East Asian keyboard
			r -= '！' - '!'
		}
		if r == '-' || r == '_' || r == '.' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Suggest returns "; did you mean NAME?" for the name that wrong is likely a slip for, or "".
func Suggest(wrong string, names []string) string {
	wrong = fold(wrong)
	best, fewest := "", 1+max(len(wrong)/3, 1)
	for _, name := range names {
		if edits := distance(wrong, fold(name)); edits < fewest {
			best, fewest = name, edits
		}
	}
	for _, name := range names {
		if best == "" && len(wrong) > 2 && (strings.Contains(fold(name), wrong) || strings.Contains(wrong, fold(name))) {
			best = name
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
