package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A state is named by the offset of its row in the table. The first row is not used, which frees two names.
const (
	unknown   = 0 // the transition has not been worked out
	maybe     = 1 // the line may match
	rowSize   = 256
	lineStart = rowSize

	maxStates = 1024
)

// dfa rules out lines at one table lookup a byte, and builds its table as it goes. It may
// let through a line that doesn't match: one that isn't ASCII, or needs too many states.
type dfa struct {
	program *syntax.Prog
	table   []uint32
	states  []state
	names   map[string]uint32
	visited []bool
}

type state struct {
	// threads are the instructions that the matches begun so far have come to.
	threads []uint32
	// previous stands for the last byte: -1 for none, 'a' in a word, else a space.
	previous rune
}

func newDFA(program *syntax.Prog) *dfa {
	return &dfa{
		program: program,
		table:   make([]uint32, 2*rowSize),
		states:  []state{{}, {previous: -1}},
		names:   make(map[string]uint32),
		visited: make([]bool, len(program.Inst)),
	}
}

// candidate returns an offset in the first line of data that may match, or -1.
func (d *dfa) candidate(data []byte) int {
	current := uint32(lineStart)
	for i := 0; ; i++ {
		var n int
		n, current = run(d.table, current, data[i:])
		i += n
		if i == len(data) {
			break
		}
		current = d.next(current, data[i])
		if current == maybe {
			return i
		}
	}
	if current != lineStart && d.next(current, '\n') == maybe {
		return len(data) - 1
	}
	return -1
}

// run follows known transitions as far as they go.
func run(table []uint32, current uint32, data []byte) (int, uint32) {
	for i, b := range data {
		next := table[current+uint32(b)]
		if next < lineStart {
			return i, current
		}
		current = next
	}
	return len(data), current
}

func (d *dfa) next(current uint32, b byte) uint32 {
	slot := current + uint32(b)
	if d.table[slot] == unknown {
		next := d.transition(d.states[current/rowSize], b)
		d.table[slot] = next
	}
	return d.table[slot]
}

func (d *dfa) transition(from state, b byte) uint32 {
	if b >= utf8.RuneSelf {
		return maybe
	}
	if b == '\n' || b == '\r' {
		if _, matched := d.step(from, -1); matched {
			return maybe
		}
	}
	if b == '\n' {
		return lineStart
	}
	threads, matched := d.step(from, rune(b))
	if matched {
		return maybe
	}
	to := state{threads: threads, previous: ' '}
	if syntax.IsWordChar(rune(b)) {
		to.previous = 'a'
	}
	return d.name(to)
}

// step moves a state's threads, and a new one, over r, which is -1 at the end
// of the line. It reports instead if a match ends before r.
func (d *dfa) step(from state, r rune) (threads []uint32, matched bool) {
	clear(d.visited)
	holds := syntax.EmptyOpContext(from.previous, r)
	pending := append(slices.Clone(from.threads), uint32(d.program.Start))
	for len(pending) > 0 {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if d.visited[pc] {
			continue
		}
		d.visited[pc] = true
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if inst.MatchRune(r) {
				threads = append(threads, inst.Out)
			}
		}
	}
	slices.Sort(threads)
	return slices.Compact(threads), false
}

func (d *dfa) name(s state) uint32 {
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	if name, ok := d.names[string(key)]; ok {
		return name
	}
	if len(d.states) == maxStates {
		return maybe
	}
	name := uint32(len(d.table))
	d.names[string(key)] = name
	d.states = append(d.states, s)
	d.table = append(d.table, make([]uint32, rowSize)...)
	return name
}
