package rules

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// dialect is the kind of shell that runs commands.
type dialect int

const (
	posix   dialect = iota
	foreign         // cmd or PowerShell, which are not parsed
)

// parseCommandPattern returns the words of a run rule, or none if the rule is for exactly one line.
func parseCommandPattern(pattern string, deny bool, shell dialect) ([]word, error) {
	if shell == foreign {
		return plainWords(strings.Fields(pattern)), nil
	}
	words := simpleWords(pattern)
	if words == nil {
		if parseScript(pattern).opaque {
			return nil, errors.New("it must be one command, or else a whole line with no wildcard or expansion")
		}
		return nil, nil
	}
	if strings.Contains(words[0].text, "=") || !deny && slices.ContainsFunc(words, func(w word) bool { return w.expands }) {
		return nil, errors.New("a rule can't cover an assignment or allow an expansion; quote what is meant literally")
	}
	return words, nil
}

// simpleWords returns the words of pattern if it has nothing else.
func simpleWords(pattern string) []word {
	source := ": " + pattern // so that a keyword such as "time" is read as a word
	file, err := parseShell(source)
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 {
		return nil
	}
	call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || int(call.End().Offset()) != len(source) || len(call.Args) < 2 {
		return nil
	}
	return readWords(source, call.Args[1:])
}

func (r *rule) hasWildcard() bool {
	return slices.ContainsFunc(r.words, func(w word) bool { return len(w.parts) > 1 })
}

// allows matches word for word. A word that is guarded must be spelt out in the rule.
func (r *rule) allows(words []word, guarded []bool) bool {
	return matchWords(r.words, len(words),
		func(want word, i int) bool {
			return matchParts(want.parts, words[i].text) && (want.literal() || !guarded[i])
		},
		func(word, int) bool { return false })
}

// denies matches a program by its name alone, and passes over flags that the rule doesn't
// mention: "git push *" is found in "git -C dir push", and "rm -r *" in "rm dir -r".
func (r *rule) denies(words []word) bool {
	if len(r.words) == 0 {
		return false
	}
	pattern := r.words
	if !pattern[0].anyWords() {
		if !matchStars(program(pattern), program(words)) {
			return false
		}
		pattern, words = pattern[1:], words[1:]
	}
	return matchWords(pattern, len(words),
		func(want word, i int) bool { return matchParts(want.parts, words[i].text) },
		func(want word, i int) bool { return want.flag() || words[i].flag() || i > 0 && words[i-1].flag() })
}

// matchWords reports whether pattern consumes count words. While looking for
// want, word i can be taken as it, or be skipped. It never backtracks.
func matchWords(pattern []word, count int, takes, skips func(want word, i int) bool) bool {
	if len(pattern) == 0 {
		return count == 0
	}
	reached := make([]bool, count+1) // reached[i]: the pattern so far can end before word i
	reached[0] = true
	for _, want := range pattern {
		next := make([]bool, count+1)
		for i := range count + 1 {
			if want.anyWords() {
				next[i] = reached[i] || i > 0 && next[i-1] && takes(want, i-1)
			} else if reached[i] && i < count {
				next[i+1] = takes(want, i)
				reached[i+1] = reached[i+1] || skips(want, i)
			}
		}
		reached = next
	}
	return reached[count]
}
