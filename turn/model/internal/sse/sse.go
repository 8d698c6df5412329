// Package sse reads server-sent events.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const maxEventSize = 64 << 20

// ErrTooLarge reports an event that no model would send.
var ErrTooLarge = errors.New("an event of the stream is larger than 64 MiB")

// Event is one event that has data.
type Event struct {
	// Data is valid until the next call of [Reader.Next].
	Data []byte
	// IsError is set for an event named "error". Other names only repeat what the data says.
	IsError bool
}

// Reader splits a stream into events.
type Reader struct {
	lines   *bufio.Scanner
	limit   int
	data    []byte
	started bool
	afterCR bool
}

// NewReader returns a reader of stream.
func NewReader(stream io.Reader) *Reader { return newReader(stream, maxEventSize) }

func newReader(stream io.Reader, limit int) *Reader {
	r := &Reader{lines: bufio.NewScanner(stream), limit: limit}
	r.lines.Buffer(make([]byte, 16<<10), limit)
	r.lines.Split(r.splitLine)
	return r
}

// Next returns the next event, or [io.EOF] at the end.
// Unlike a browser, it delivers a last event that lacks its blank line.
func (r *Reader) Next() (Event, error) {
	r.data = r.data[:0]
	isError := false
	for r.lines.Scan() {
		line := r.lines.Bytes()
		if !r.started {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
			r.started = true
		}
		if len(line) == 0 {
			if len(r.data) > 1 {
				return Event{Data: r.data[:len(r.data)-1], IsError: isError}, nil
			}
			r.data = r.data[:0]
			isError = false
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			isError = string(value) == "error"
		case "error": // older llama.cpp servers use this in place of "data"
			isError = true
			fallthrough
		case "data":
			if len(r.data)+len(value) > r.limit {
				return Event{}, ErrTooLarge
			}
			r.data = append(append(r.data, value...), '\n')
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Event{}, ErrTooLarge
	case err != nil:
		return Event{}, err
	case len(r.data) > 1:
		return Event{Data: r.data[:len(r.data)-1], IsError: isError}, nil
	}
	return Event{}, io.EOF
}

// splitLine ends a line at CR, LF or CRLF, without waiting to see what follows a CR.
func (r *Reader) splitLine(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	if r.afterCR && len(data) > 0 && data[0] == '\n' {
		advance = 1
		data = data[1:]
	}
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		end = len(data)
	}
	if cr := bytes.IndexByte(data[:end], '\r'); cr >= 0 {
		end = cr
	}
	switch {
	case end < len(data):
		r.afterCR = data[end] == '\r'
		return advance + end + 1, data[:end], nil
	case atEOF && len(data) > 0:
		return advance + end, data, nil
	}
	return 0, nil, nil
}
