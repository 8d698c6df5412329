package config

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/acpagent/acp-agent/internal/clip"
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
	if meant := nearest(wrong, names); meant != "" {
		return "; did you mean " + meant + "?"
	}
	return ""
}

// nearest returns the name that is a few edits from wrong, or else one that shares a whole part with it, or "".
func nearest(wrong string, names []string) string {
	const longest = 200
	wrong = fold(wrong)
	if len(wrong) > longest {
		return ""
	}
	allowed := max(len(wrong)/3, 1)
	best := ""
	for _, name := range names {
		edits := levenshtein.ComputeDistance(wrong, fold(name))
		if edits == 2 && sameLetters(wrong, fold(name)) {
			edits = 1 // a swap is one slip
		}
		if edits <= allowed {
			best = name
			allowed = edits - 1
		}
	}
	if best != "" || len(wrong) < 3 {
		return best
	}
	for _, name := range names {
		if strings.Contains(fold(name), wrong) || strings.Contains(wrong, fold(name)) {
			return name
		}
	}
	return ""
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(strings.SplitSeq(a, "")), slices.Sorted(strings.SplitSeq(b, "")))
}

// shown cuts a wrong name that is longer than any right one, since it may be a key, and escapes what can't be printed.
func shown(name string) string {
	const longest, kept = 24, 6
	if len(name) > longest {
		name = clip.Head(name, kept) + "…"
	}
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}
