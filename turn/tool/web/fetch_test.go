package web_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/rules"
	"github.com/acpagent/acp-agent/turn/tool/web"
)

type browser struct {
	*acptest.Session
	editor *acptest.Editor
	model  *acptest.Model
}

func newBrowser(t *testing.T, answer acptest.Answer) browser {
	saved, err := rules.New(rules.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	model := acptest.NewModel()
	agent := &turn.Agent{Model: model, Tools: []turn.Tool{web.Fetch{}}, Rules: saved, Limits: turn.Limits{ResultBytes: 3000}}
	editor := acptest.Connect(t, &acp.Server{Agent: agent}, &acptest.Options{Permission: answer})
	return browser{editor.NewSession(t.TempDir()), editor, model}
}

// fetch returns the result as the model gets it.
func (b browser) fetch(url string, offset int) *history.ToolResult {
	b.model.Add(acptest.Call("fetch_url", fmt.Sprintf(`{"url":%q,"offset":%d}`, url, offset)), acptest.Say("Done."))
	b.Prompt("Fetch it")
	requests := b.model.Requests()
	messages := requests[len(requests)-1].Messages
	return messages[len(messages)-1].Blocks[0].Result
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func page(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func TestTheSpecIsSmall(t *testing.T) {
	spec := web.Fetch{}.Spec()
	encoded, err := json.Marshal(map[string]any{"name": spec.Name, "description": spec.Description, "parameters": spec.Schema})
	require.NoError(t, err)
	assert.LessOrEqual(t, len(encoded), 330)
}

func TestAlwaysAllowCoversOneHostAndPort(t *testing.T) {
	first, second := serve(t, page("text/html", "<h1>One</h1>")), serve(t, page("text/plain", "two"))
	b := newBrowser(t, acptest.AllowAlways)
	assert.Equal(t, "# One", b.fetch(first, 0).Text)
	assert.Equal(t, "# One", b.fetch(first+"/more", 0).Text)
	require.Len(t, b.Questions(), 1)
	assert.Contains(t, b.Questions()[0].JSON, "fetch("+strings.TrimPrefix(first, "http://")+")")
	assert.Equal(t, "two", b.fetch(second, 0).Text)
	assert.Len(t, b.Questions(), 2)
}

func TestARedirectToAnotherHostAsksAgain(t *testing.T) {
	var visits atomic.Int32
	other := serve(t, func(w http.ResponseWriter, _ *http.Request) { visits.Add(1); _, _ = io.WriteString(w, "arrived") })
	start := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, map[string]string{"/": "/near", "/near": other, "/loop": "/loop", "/ftp": "ftp://" + r.Host}[r.URL.Path], http.StatusFound)
	})
	b := newBrowser(t, acptest.AllowOnce)
	b.editor.Answer(acptest.AllowOnce, acptest.RejectOnce)
	assert.Contains(t, b.fetch(start, 0).Text, "rejected")
	assert.Zero(t, visits.Load())
	require.Len(t, b.Questions(), 2)
	assert.Contains(t, b.Questions()[1].JSON, other)

	assert.Equal(t, "[Redirected to "+other+"]\n\narrived", b.fetch(start, 0).Text)
	assert.Contains(t, b.fetch(start+"/loop", 0).Text, "10 redirects")
	assert.Contains(t, b.fetch(start+"/ftp", 0).Text, "must start with http")
}

func TestALongPageIsReadWholeByOffset(t *testing.T) {
	body := strings.Repeat("línea número uno\n", 300) + strings.Repeat("é", 2000)
	address := serve(t, page("text/plain", body))
	b := newBrowser(t, acptest.AllowOnce)
	read := ""
	for len(read) < len(body) {
		result := b.fetch(address, len(read))
		require.False(t, result.Failed, result.Text)
		part, note, more := strings.Cut(result.Text, "\n[Bytes ")
		if read += part; more {
			require.Contains(t, note, fmt.Sprintf("offset=%d.", len(read)))
		}
	}
	assert.Equal(t, body, read)
	assert.Contains(t, b.fetch(address, len(body)).Text, "past the end")
	assert.Contains(t, b.fetch(address, -1).Text, "negative")
}

func TestAnEndlessBodyIsCutOff(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := strings.Repeat("x", 64<<10); ; {
			if _, err := io.WriteString(w, chunk); err != nil {
				return
			}
		}
	})
	assert.Equal(t, "xx\n[The rest was not downloaded: the limit is 5 MiB.]", newBrowser(t, acptest.AllowOnce).fetch(address, 5<<20-2).Text)
}

func TestErrorsAndBinariesAreDescribed(t *testing.T) {
	b := newBrowser(t, acptest.AllowOnce)
	missing := b.fetch(serve(t, http.NotFound), 0)
	assert.True(t, missing.Failed)
	assert.Contains(t, missing.Text, "HTTP 404 Not Found\n\n404 page not found")
	assert.Equal(t, "[Not text, so not shown: application/pdf, 4 bytes]", b.fetch(serve(t, page("application/pdf", "%PDF")), 0).Text)
}

func TestCancellingEndsTheRequest(t *testing.T) {
	arrived, ended := make(chan struct{}), make(chan struct{})
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) { close(arrived); <-r.Context().Done(); close(ended) })
	b := newBrowser(t, acptest.AllowOnce)
	b.model.Add(acptest.Call("fetch_url", fmt.Sprintf(`{"url":%q}`, address)))
	running := b.Start("Fetch it")
	<-arrived
	b.Cancel()
	assert.Equal(t, "cancelled", running.Wait())
	<-ended
}
