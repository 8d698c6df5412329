package search

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
)

// Pattern is a regular expression that is matched against one line at a time, less its ending.
//
// Package regexp has the last word on a line, but is too slow to see them all. Two filters
// go before it: a scan for the literals that a match must contain, and then a DFA.
type Pattern struct {
	regexp  *regexp.Regexp
	program *syntax.Prog
	needles []needle
}

// Compile parses an expression in the syntax of package regexp.
func Compile(expression string) (*Pattern, error) {
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	return &Pattern{regexp: compiled, program: program, needles: needlesOf(tree)}, nil
}

// matcher is one goroutine's use of a pattern.
type matcher struct {
	*Pattern
	dfa *dfa
	// found holds where each needle is next in the chunk, as far as that is known.
	found []int
}

func newMatcher(pattern *Pattern) *matcher {
	return &matcher{Pattern: pattern, dfa: newDFA(pattern.program), found: make([]int, len(pattern.needles))}
}

// lines yields the offset and content of each line in chunk that matches.
func (m *matcher) lines(chunk []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := range m.found {
			m.found[i] = -1
		}
		for from := 0; from < len(chunk); {
			at := m.candidate(chunk, from)
			if at < 0 {
				return
			}
			start := from + bytes.LastIndexByte(chunk[from:at], '\n') + 1
			end := len(chunk)
			if i := bytes.IndexByte(chunk[at:], '\n'); i >= 0 {
				end = at + i
			}
			from = end + 1
			if len(m.needles) > 0 && m.dfa.candidate(chunk[start:min(from, len(chunk))]) < 0 {
				continue
			}
			line := bytes.TrimSuffix(chunk[start:end], []byte{'\r'})
			if m.regexp.Match(line) && !yield(start, line) {
				return
			}
		}
	}
}

// candidate returns an offset in the next line that may match, or -1. A line starts at from.
func (m *matcher) candidate(chunk []byte, from int) int {
	if len(m.needles) == 0 {
		if i := m.dfa.candidate(chunk[from:]); i >= 0 {
			return from + i
		}
		return -1
	}
	first := len(chunk)
	for i := range m.needles {
		if m.found[i] < from {
			m.found[i] = from + m.needles[i].index(chunk[from:])
		}
		first = min(first, m.found[i])
	}
	if first == len(chunk) {
		return -1
	}
	return first
}
