package mcp

import (
	"bytes"
	"fmt"
	"io"

	"github.com/acpagent/acp-agent/internal/jsonshape"
)

const maxMessageBytes = 32 << 20

// messageLimit admits the longest list of tools, at a hundred items each.
var messageLimit = jsonshape.Limit{Items: 100 * maxListed, Depth: 1000}

func overLimit(err error) error { return fmt.Errorf("it sent a message that %w", err) }

// limitedBody holds an HTTP body to [messageLimit]: all of it, or each event if it is a stream.
type limitedBody struct {
	io.ReadCloser
	isStream bool
	counter  jsonshape.Counter
	// inLine is set once the current line has more than its ending. An empty line ends an event.
	inLine bool
}

func newLimitedBody(body io.ReadCloser, isStream bool) *limitedBody {
	return &limitedBody{ReadCloser: body, isStream: isStream, counter: jsonshape.Counter{Limit: messageLimit}}
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	for line := range bytes.Lines(p[:n]) {
		if err := b.counter.Add(line); err != nil {
			return 0, overLimit(err)
		}
		b.inLine = b.inLine || len(bytes.TrimRight(line, "\r\n")) > 0
		if line[len(line)-1] != '\n' {
			break
		}
		if b.isStream && !b.inLine {
			b.counter = jsonshape.Counter{Limit: messageLimit}
		}
		b.inLine = false
	}
	return n, err
}
