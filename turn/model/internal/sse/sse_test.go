package sse

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readAll returns the data of each event, with "!" before that of an error.
func readAll(t *testing.T, stream io.Reader) []string {
	var events []string
	for reader := NewReader(stream); ; {
		event, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return events
		}
		require.NoError(t, err)
		if event.IsError {
			event.Data = append([]byte("!"), event.Data...)
		}
		events = append(events, string(event.Data))
	}
}

func TestEveryLegalFramingIsRead(t *testing.T) {
	for stream, want := range map[string][]string{
		"data: a\n\ndata: b\n\n":                      {"a", "b"},
		"data: a\r\ndata: b\r\n\r\ndata: c\r\n\r\n":   {"a\nb", "c"},
		"data: a\r\rdata: b\r\r":                      {"a", "b"},
		": ping\n\ndata:[DONE]\n\n":                   {"[DONE]"},
		"\uFEFFdata:  a\n\n":                          {" a"},
		"data:\n\ndata\n\nid: 1\nretry: 2\n\ndata: a": {"a"},
		"event: error\ndata: a\n\ndata: b\n":          {"!a", "b"},
		"event: error\n\ndata: a\n\nerror: b\n\n":     {"a", "!b"},
	} {
		assert.Equal(t, want, readAll(t, strings.NewReader(stream)), "%q", stream)
		assert.Equal(t, want, readAll(t, iotest.OneByteReader(strings.NewReader(stream))), "%q byte by byte", stream)
	}
}

func TestALongLineIsReadWhole(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	assert.Equal(t, []string{long}, readAll(t, strings.NewReader("data: "+long+"\n\n")))
}

func TestAnEndlessLineOrEventIsRefused(t *testing.T) {
	const limit = 32 << 10
	for _, piece := range []string{"x", "data: x\n"} {
		_, err := newReader(strings.NewReader(strings.Repeat(piece, limit+1)), limit).Next()
		assert.ErrorIs(t, err, ErrTooLarge, piece)
	}
}

func TestABrokenConnectionDeliversNoHalfEvent(t *testing.T) {
	_, err := NewReader(io.MultiReader(strings.NewReader("data: a"), iotest.ErrReader(io.ErrUnexpectedEOF))).Next()
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func FuzzReader(f *testing.F) {
	f.Add("event: error\r\ndata: a\rdata: b\n\n: c\ndata:d")
	f.Fuzz(func(t *testing.T, stream string) {
		want := readAll(t, strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)))
		require.Equal(t, want, readAll(t, strings.NewReader(stream)))
		require.Equal(t, want, readAll(t, iotest.OneByteReader(strings.NewReader(stream))))
	})
}
