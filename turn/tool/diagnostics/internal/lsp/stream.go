package lsp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/acpagent/acp-agent/internal/jsonshape"
)

const (
	maxMessageBytes = 16 << 20
	// maxHeaderLines leaves room for a banner that a wrapper script prints before the first message.
	maxHeaderLines = 200
	maxHeaderBytes = 16 << 10
)

var messageLimit = jsonshape.Limit{Items: 1_000_000, Depth: 1000}

// stream frames messages with Content-Length headers. It reads them itself,
// since the library's codec puts no bound on a header or a body.
type stream struct {
	server io.ReadWriteCloser
	reader *bufio.Reader
	// failed is told why the server's output could not be understood.
	failed func(error)
}

func newStream(server io.ReadWriteCloser, failed func(error)) *stream {
	return &stream{server: server, reader: bufio.NewReaderSize(server, maxHeaderBytes), failed: failed}
}

func (s *stream) Close() error { return s.server.Close() }

func (s *stream) WriteObject(message any) error {
	return jsonrpc2.VSCodeObjectCodec{}.WriteObject(s.server, message)
}

func (s *stream) ReadObject(message any) error {
	body, err := readFrame(s.reader)
	if err == nil {
		err = decode(body, message)
	}
	if errors.Is(err, errNotLSP) || errors.Is(err, errTooLarge) {
		s.failed(err)
	}
	return err
}

func decode(body []byte, message any) error {
	if err := messageLimit.Check(body); err != nil {
		return fmt.Errorf("%w: it %w", errTooLarge, err)
	}
	if json.Unmarshal(body, message) != nil {
		return errNotLSP
	}
	return nil
}

var (
	errNotLSP   = errors.New("it sent something other than the Language Server Protocol")
	errTooLarge = errors.New("it sent too large a message")
)

// readFrame returns the body of the next message.
func readFrame(r *bufio.Reader) ([]byte, error) {
	length := 0
	for range maxHeaderLines {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return nil, errNotLSP
		}
		if err != nil {
			return nil, err
		}
		name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(":"))
		switch {
		case bytes.EqualFold(name, []byte("Content-Length")):
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
			if err != nil || length <= 0 {
				return nil, errNotLSP
			}
		case len(name) == 0 && length > maxMessageBytes:
			return nil, fmt.Errorf("%w: the limit is %d MiB", errTooLarge, maxMessageBytes>>20)
		case len(name) == 0 && length > 0:
			body := make([]byte, length)
			_, err := io.ReadFull(r, body)
			return body, err
		}
	}
	return nil, errNotLSP
}
