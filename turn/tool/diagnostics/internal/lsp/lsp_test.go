package lsp

import (
	"bufio"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The conversation with a server is tested in package diagnostics.

func TestReadFrame(t *testing.T) {
	for input, want := range map[string]error{
		"Content-Length: 2\r\n\r\n{}": nil,
		"Now using node 20\n\ncontent-length:2\nContent-Type: application/json\n\n{}": nil,
		"Content-Length: 99999999999\r\n\r\n{}":                                       errTooLarge,
		"Content-Length: -2\r\n\r\n{}":                                                errNotLSP,
		strings.Repeat("x", 2*maxHeaderBytes):                                         errNotLSP,
		strings.Repeat("usage\n", 2*maxHeaderLines):                                   errNotLSP,
	} {
		body, err := readFrame(bufio.NewReaderSize(strings.NewReader(input), maxHeaderBytes))
		require.ErrorIs(t, err, want)
		if want == nil {
			assert.Equal(t, "{}", string(body))
		}
	}
}

func TestAPathSurvivesItsURI(t *testing.T) {
	path := filepath.Join(t.TempDir(), "[slug] #1 100%", "é+ü.ts")

	assert.Equal(t, path, toPath(toURI(path)))
	assert.Equal(t, path, toPath(strings.ReplaceAll(toURI(path), "+", "%2B")), "servers escape in their own ways")
	assert.Empty(t, toPath("jar:file:///lib.jar!/A.class"))
}

func TestAReportOnAnOlderTextIsDropped(t *testing.T) {
	r := newReports()
	r.expect(toPath("file:///a"), 2)
	r.receive("textDocument/publishDiagnostics", []byte(`{"uri":"file:///a","version":1,"diagnostics":[{"message":"stale"}]}`))

	assert.True(t, r.activity().reportDue)
	assert.Empty(t, r.conclude())
}

func FuzzReports(f *testing.F) {
	f.Add("Content-Length: 66\r\n\r\n" + `{"uri":"file:///a","diagnostics":[{"severity":1,"message":"a\nb"}]}`)
	f.Fuzz(func(t *testing.T, input string) {
		body, err := readFrame(bufio.NewReader(strings.NewReader(input)))
		if err != nil {
			body = []byte(input)
		}
		r := newReports()
		for _, method := range []string{"textDocument/publishDiagnostics", "$/progress", "experimental/serverStatus"} {
			r.receive(method, body)
		}
		for _, found := range r.conclude() {
			for _, e := range found {
				require.NotContains(t, e.Message, "\n")
			}
		}
	})
}
