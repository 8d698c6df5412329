package scripted

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// Server serves a model on a loopback port. The end of a request's path picks the format:
// /chat/completions, /responses, /messages or :streamGenerateContent. Answers are always streamed.
type Server struct {
	// URL is the origin, such as "http://127.0.0.1:49152".
	URL string

	server  *http.Server
	running sync.WaitGroup // the accept loop and each connection
}

// Listen starts a server for the model.
func (m *Model) Listen() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("serve the scripted model: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String()}
	quiet := log.New(io.Discard, "", 0) // a scripted panic is no news
	s.server = &http.Server{Handler: http.HandlerFunc(m.serveHTTP), ConnState: s.track, ErrorLog: quiet}
	s.running.Go(func() { _ = s.server.Serve(listener) }) // it ends with Close
	return s, nil
}

func (s *Server) track(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed:
		s.running.Done()
	}
}

// Close cancels the open requests and waits for them.
func (s *Server) Close() {
	_ = s.server.Close()
	s.running.Wait()
}

// format writes one answer in a provider's wire format.
type format interface {
	output
	start()
	finish(turn.Response)
	// fail reports an error in a stream that has begun.
	fail(status int, message string)
}

func formatFor(path string, s *sse) (format, func([]byte) turn.Request) {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return &chat{sse: s}, decodeChat
	case strings.HasSuffix(path, "/responses"):
		return &responses{sse: s}, decodeResponses
	case strings.HasSuffix(path, "/messages"):
		return anthropic{s}, decodeAnthropic
	case strings.HasSuffix(path, ":streamGenerateContent"):
		return gemini{s}, decodeGemini
	}
	return nil, nil
}

func (m *Model) serveHTTP(w http.ResponseWriter, r *http.Request) {
	events := &sse{w: w, buffer: bufio.NewWriterSize(w, 32<<10), id: m.replyIDs.Add(1)}
	wire, decode := formatFor(r.URL.Path, events)
	if wire == nil || r.Method != http.MethodPost {
		refuse(w, http.StatusNotFound, "the scripted model doesn't serve "+r.Method+" "+r.URL.Path, 0)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		refuse(w, http.StatusBadRequest, "read the request: "+err.Error(), 0)
		return
	}
	events.opening = wire.start
	record := Record{r.URL.Path, r.Header, body, func() turn.Request { return decode(body) }}
	p := &player{ctx: r.Context(), model: m, record: record, out: wire}

	err = m.answer(p)
	failure, _ := errors.AsType[*turn.ModelError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return
	case err == nil:
		wire.finish(p.response)
	case p.status == 0: // cut
		events.open()
	case events.opened:
		wire.fail(p.status, failure.Message)
	default:
		refuse(w, p.status, failure.Message, failure.RetryAfter)
	}
	_ = events.buffer.Flush() // an agent may hang up whenever it likes
}

func refuse(w http.ResponseWriter, status int, message string, retryAfter time.Duration) {
	if retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(int64((retryAfter+time.Second-1)/time.Second), 10))
		w.Header().Set("Retry-After-Ms", strconv.FormatInt(retryAfter.Milliseconds(), 10))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, errorBody(status, message))
}

// errorBody has the fields that the clients of all four formats look for.
func errorBody(status int, message string) string {
	return `{"type":"error","error":` + errorObject(status, message) + `}`
}

func errorObject(status int, message string) string {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		kind = "authentication_error"
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	}
	return fmt.Sprintf(`{"type":%q,"code":%d,"message":%s}`, kind, status, quote(message))
}

// sse is a stream of server-sent events. It opens at its first use, so that until then the answer may be an HTTP error.
type sse struct {
	w       http.ResponseWriter
	buffer  *bufio.Writer
	id      int64  // unique among the model's answers
	opening func() // writes the format's first events
	opened  bool
}

func (s *sse) open() {
	if !s.opened {
		s.opened = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.opening()
	}
}

// data writes an event without a name.
func (s *sse) data(data string) {
	s.open()
	_, _ = s.buffer.WriteString("data: " + data + "\n\n")
}

// event writes an event whose data repeats its name as "type". Each of fields begins with a comma.
func (s *sse) event(name, fields string) {
	s.open()
	_, _ = s.buffer.WriteString("event: " + name + "\n")
	s.data(`{"type":"` + name + `"` + fields + "}")
}

// flush leaves a stream unopened if nothing has been said, as a model that is slow to answer does.
func (s *sse) flush() {
	if s.opened && s.buffer.Flush() == nil {
		_ = http.NewResponseController(s.w).Flush()
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string, which can't fail
	return string(quoted)
}

// tokens is a reported usage, with zero for the counts that it lacks.
type tokens struct{ input, output, cacheRead, cacheWrite int }

func countTokens(usage history.Usage) (t tokens, reported bool) {
	value := func(count *int) int {
		if count == nil {
			return 0
		}
		reported = true
		return *count
	}
	t = tokens{value(usage.InputTokens), value(usage.OutputTokens), value(usage.CacheReadTokens), value(usage.CacheWriteTokens)}
	return t, reported
}

// finishWords are a format's words for the ways to stop.
type finishWords struct{ stop, calls, length, refusal string }

func (w finishWords) of(response turn.Response) string {
	switch {
	case response.Finish == turn.FinishLength:
		return w.length
	case response.Finish == turn.FinishRefusal:
		return w.refusal
	case len(history.Message{Blocks: response.Blocks}.Calls()) > 0:
		return w.calls
	}
	return w.stop
}
