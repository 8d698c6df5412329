package shell

import "strings"

// maxEscapeLength ends a sequence that has no end, as in binary output.
const maxEscapeLength = 4096

// escape is an escape sequence of ECMA-48, as far as it has been read.
type escape struct {
	state  escapeState
	length int
	// numbers are a control sequence's first parameters, and index is the one being read.
	numbers [2]int
	index   int
}

type escapeState int

const (
	outside        escapeState = iota
	afterEscape                // ESC
	inIntermediate             // ESC ( and the like, which end in one more character
	inControl                  // ESC [
	inString                   // ESC ] and the like: titles, links and pictures
)

func (e *escape) open() bool { return e.state != outside }

func (e *escape) begin() { *e = escape{state: afterEscape} }

// continueEscape reports whether r is part of the open sequence. If it isn't, the sequence is dropped.
func (s *screen) continueEscape(r rune) bool {
	e := &s.escape
	e.length++
	switch {
	case r < ' ' || r > '~' && e.state != inString || e.length > maxEscapeLength:
		// This also ends a string as it should: at BEL, or at ESC \.
		e.state = outside
		return false
	case e.state == inString:
	case e.state == inControl && r < '@':
		e.readParameter(r)
	case e.state == inControl:
		e.state = outside
		s.control(r, e.numbers[0], e.numbers[1])
	case e.state == afterEscape && r == '[':
		e.state = inControl
	case e.state == afterEscape && strings.ContainsRune("]PX^_", r):
		e.state = inString
	case r < '0':
		e.state = inIntermediate
	default:
		if e.state == afterEscape && r == 'c' {
			s.clear()
		}
		e.state = outside
	}
	return true
}

func (e *escape) readParameter(r rune) {
	switch {
	case r == ';':
		e.index++
	case '0' <= r && r <= '9' && e.index < len(e.numbers):
		e.numbers[e.index] = min(e.numbers[e.index]*10+int(r-'0'), maxRowLength)
	}
}

// control carries out the sequences that move the cursor or erase. The others change no text.
func (s *screen) control(final rune, first, second int) {
	count := max(first, 1)
	switch final {
	case 'A':
		s.moveTo(s.row-count, s.column)
	case 'B':
		s.moveTo(s.row+count, s.column)
	case 'C':
		s.moveTo(s.row, s.column+count)
	case 'D':
		s.moveTo(s.row, s.column-count)
	case 'E':
		s.moveTo(s.row+count, 0)
	case 'F':
		s.moveTo(s.row-count, 0)
	case 'G':
		s.moveTo(s.row, count-1)
	case 'H', 'f':
		s.moveTo(first-1, second-1)
	case 'J':
		s.eraseScreen(first)
	case 'K':
		s.eraseLine(first)
	}
}

// The parts of a line or a screen that can be erased.
const (
	eraseAfterCursor = iota
	eraseBeforeCursor
	eraseWhole
)

func (s *screen) eraseLine(part int) {
	row := s.rows[s.row]
	switch {
	case part == eraseAfterCursor:
		s.rows[s.row] = row[:min(s.column, len(row))]
	case part == eraseBeforeCursor && s.column+1 < len(row):
		for i := range s.column + 1 {
			row[i] = ' '
		}
	default:
		s.rows[s.row] = row[:0]
	}
}

func (s *screen) eraseScreen(part int) {
	switch part {
	case eraseAfterCursor:
		s.eraseLine(eraseAfterCursor)
		s.rows = s.rows[:s.row+1]
	case eraseWhole:
		s.clear()
	}
}

// clear scrolls the text away, as many terminals do, so that nothing is lost to a program that clears the screen.
func (s *screen) clear() {
	s.moveTo(0, 0)
	s.passAll()
	if len(s.sent) > 0 {
		s.addRow()
		s.scroll()
	}
}
