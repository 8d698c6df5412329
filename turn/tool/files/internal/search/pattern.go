package search

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
)

const (
	// maxSteps bounds a pattern once its counts are written out, as \w{1000} is to a thousand steps.
	maxSteps = 100_000
	// quickWork is the most bytes of a line, times steps, that are matched without heeding a cancellation.
	quickWork = 1 << 26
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
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	if len(program.Inst) > maxSteps {
		return nil, fmt.Errorf("with its counts written out, the pattern is over the limit of %d steps", maxSteps)
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	return &Pattern{regexp: compiled, program: program, needles: needlesOf(tree)}, nil
}

// matches reports whether line does. Once ctx has ended, neither its answer nor that of find means anything.
func (p *Pattern) matches(ctx context.Context, line []byte) bool {
	if p.isQuick(line) {
		return p.regexp.Match(line)
	}
	return p.regexp.MatchReader(cancellableRunes{ctx, bytes.NewReader(line)})
}

// find returns where the first match starts, in a line that has one.
func (p *Pattern) find(ctx context.Context, line []byte) int {
	if p.isQuick(line) {
		return p.regexp.FindIndex(line)[0]
	}
	if place := p.regexp.FindReaderIndex(cancellableRunes{ctx, bytes.NewReader(line)}); place != nil {
		return place[0]
	}
	return 0
}

func (p *Pattern) isQuick(line []byte) bool { return len(line) <= quickWork/len(p.program.Inst) }

type cancellableRunes struct {
	ctx    context.Context
	source io.RuneReader
}

func (c cancellableRunes) ReadRune() (rune, int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return c.source.ReadRune()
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
func (m *matcher) lines(ctx context.Context, chunk []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := range m.found {
			m.found[i] = -1
		}
		for from := 0; from < len(chunk) && ctx.Err() == nil; {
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
			if m.matches(ctx, line) && !yield(start, line) {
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
