package rpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
)

const (
	readBufferBytes = 8 << 10
	// byteOrderMark is not taken from internal/text, which would link its tables of encodings into every client.
	byteOrderMark = "\uFEFF"
)

// lineReader splits input into lines. It keeps nothing but its small buffer
// between lines, and never keeps more than limit bytes of one.
type lineReader struct {
	in    *bufio.Reader
	limit int
	err   error // sticky: a terminal reports the end of input only once
}

// next returns the next line that isn't blank, valid until the following call.
// Of an oversized line it returns only the head.
func (s *lineReader) next() (line []byte, oversized bool, err error) {
	for s.err == nil {
		// A read of stdin keeps its processor until the runtime notices, which can take milliseconds.
		// What the last line has set going would wait there, so it goes first.
		if s.in.Buffered() == 0 {
			runtime.Gosched()
		}
		line, oversized = s.read()
		if s.err != nil && !errors.Is(s.err, io.EOF) {
			break
		}
		line = bytes.Trim(bytes.TrimPrefix(line, []byte(byteOrderMark)), " \t\r\n")
		if len(line) > 0 || oversized {
			return line, oversized, nil
		}
	}
	return nil, false, s.err
}

func (s *lineReader) read() (line []byte, oversized bool) {
	// Pieces are joined once: growing one slice would keep a long line several times over.
	var pieces [][]byte
	for size := 0; ; {
		piece, err := s.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if !more {
			s.err = err
			piece = bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r"))
		}
		if !oversized {
			size += len(piece)
			oversized = size > s.limit
		}
		switch {
		case pieces == nil && !more:
			return piece, oversized
		case pieces == nil || !oversized:
			pieces = append(pieces, bytes.Clone(piece))
		case len(pieces) > 1:
			pieces = [][]byte{pieces[0]}
		}
		if !more {
			return bytes.Join(pieces, nil), oversized
		}
	}
}
