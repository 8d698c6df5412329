package jsonio

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Scanner walks a JSON text of an expected shape without allocating. It is a fast path: it gives up
// on anything unusual, and where [Scanner.OK] holds it has read what encoding/json would have.
type Scanner struct {
	rest   []byte
	gaveUp bool
}

// Scan starts at the beginning of data.
func Scan(data []byte) Scanner { return Scanner{rest: data} }

// OK reports whether the whole text was read as expected.
func (s *Scanner) OK() bool {
	s.peek()
	return !s.gaveUp && len(s.rest) == 0
}

// GiveUp ends the scan.
func (s *Scanner) GiveUp() { s.rest, s.gaveUp = nil, true }

// Members yields the keys of an object. The caller must read or skip each value.
// It gives up on a key that repeats, or that encoding/json might match to another spelling.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var seen [16][]byte
		for n := 0; s.next('{', '}', n); n++ {
			key := s.key(seen[:n])
			if s.gaveUp || n == len(seen) || !yield(key) {
				s.GiveUp()
				return
			}
			seen[n] = key
		}
	}
}

// Only yields once, for the element of an array that must have exactly one.
func (s *Scanner) Only() iter.Seq[int] {
	return func(yield func(int) bool) {
		if s.expect("["); yield(0) {
			s.expect("]")
		}
	}
}

// Null reads a null.
func (s *Scanner) Null() { s.expect("null") }

// Text reads a string, or a null as the empty string. The result may alias the input.
func (s *Scanner) Text() []byte {
	if s.peek() == 'n' {
		s.Null()
		return nil
	}
	quoted, verbatim := s.quoted()
	if s.gaveUp {
		return nil
	}
	if verbatim {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	if json.Unmarshal(quoted, &text) != nil {
		s.GiveUp()
	}
	return []byte(text)
}

// Index reads a whole number that isn't negative.
func (s *Scanner) Index() int {
	n, err := strconv.Atoi(string(s.integer()))
	if err != nil {
		s.GiveUp()
	}
	return n
}

// Skip reads any value.
func (s *Scanner) Skip() { s.skip(0) }

func (s *Scanner) skip(depth int) {
	const maxDepth = 32
	switch c := s.peek(); {
	case depth > maxDepth:
		s.GiveUp()
	case c == '"':
		s.quoted()
	case c == '{':
		for n := 0; s.next('{', '}', n); n++ {
			s.quoted()
			s.expect(":")
			s.skip(depth + 1)
		}
	case c == '[':
		for n := 0; s.next('[', ']', n); n++ {
			s.skip(depth + 1)
		}
	case c == 't':
		s.expect("true")
	case c == 'f':
		s.expect("false")
	case c == 'n':
		s.Null()
	default:
		s.integer()
	}
}

// next moves to the nth entry of an object or array, and reports whether there is one.
func (s *Scanner) next(opening, closing byte, n int) bool {
	if n == 0 && !s.take(opening) {
		s.GiveUp()
	}
	if s.take(closing) {
		return false
	}
	if n > 0 && !s.take(',') {
		s.GiveUp()
	}
	return !s.gaveUp
}

func (s *Scanner) key(seen [][]byte) []byte {
	quoted, _ := s.quoted()
	if !s.take(':') {
		s.GiveUp()
		return nil
	}
	key := quoted[1 : len(quoted)-1]
	for _, c := range key {
		if c >= 'A' && c <= '\\' || c >= utf8.RuneSelf {
			s.GiveUp()
		}
	}
	for _, earlier := range seen {
		if bytes.Equal(key, earlier) {
			s.GiveUp()
		}
	}
	return key
}

// quoted reads a string with its quotes, and reports whether its bytes are its value.
func (s *Scanner) quoted() (quoted []byte, verbatim bool) {
	if s.peek() != '"' {
		s.GiveUp()
		return nil, false
	}
	data, escaped, wide := s.rest, false, false
	for i := 1; i < len(data); i++ {
		if i += plainRun(data[i:]); i == len(data) || data[i] < ' ' {
			break
		}
		switch data[i] {
		case '"':
			quoted, s.rest = data[:i+1], data[i+1:]
			if escaped && !json.Valid(quoted) {
				s.GiveUp()
			}
			return quoted, !escaped && (!wide || utf8.Valid(quoted))
		case '\\':
			escaped = true
			i++
		default:
			wide = true
		}
	}
	s.GiveUp()
	return nil, false
}

func (s *Scanner) integer() []byte {
	s.peek()
	n := 0
	for n < len(s.rest) && s.rest[n] >= '0' && s.rest[n] <= '9' {
		n++
	}
	if n == 0 || n > 1 && s.rest[0] == '0' {
		s.GiveUp()
		return nil
	}
	digits := s.rest[:n]
	s.rest = s.rest[n:]
	return digits
}

func (s *Scanner) expect(token string) {
	if s.peek(); len(s.rest) < len(token) || string(s.rest[:len(token)]) != token {
		s.GiveUp()
		return
	}
	s.rest = s.rest[len(token):]
}

func (s *Scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// peek skips white space and returns the next byte, or zero at the end.
func (s *Scanner) peek() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		if c := s.rest[0]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// Is reports whether text is one JSON value that starts with opening, such as '{'.
func Is(opening byte, text string) bool {
	if trimmed := strings.TrimSpace(text); trimmed == "" || trimmed[0] != opening {
		return false
	}
	data := []byte(text)
	s := Scan(data)
	s.Skip()
	return (s.OK() || json.Valid(data)) && utf8.Valid(data)
}

// Loose is a value whose type differs between providers: a string as it is,
// null as the empty string, and anything else as its JSON text.
type Loose string

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = Loose(data)
	return nil
}
