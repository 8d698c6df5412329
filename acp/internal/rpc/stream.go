package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/internal/stack"
)

// An objectStream is jsonrpc2's view of a [Conn]: its stream, handler and logger.
//
// The library's own codec closes the connection on a bad line, mangles unusual
// ids and re-encodes params. So the library is given only stubs, and its hooks
// carry the real bytes: OnRecv runs after ReadObject and before the message is
// delivered, and OnSend runs just before WriteObject, under the same lock.
type objectStream struct {
	conn    *Conn
	lines   lineReader
	handle  func(*Request)
	started chan struct{} // closed once handle is set
	stopped chan struct{} // closed when the read loop has ended

	// handling is locked during handle, so that none runs beside or after teardown.
	handling sync.Mutex

	// These belong to the read loop.
	incoming envelope
	method   string

	outgoing frame // guarded by the library's send lock
}

// The stubs of the peer's messages. A request's real id comes back with its response.
const (
	notificationStub = `{"method":""}`
	requestStub      = `{"method":"","id":1}`
)

// ReadObject gives the library a stub of the next message that is fit to deliver.
func (s *objectStream) ReadObject(v any) error {
	c := s.conn
	<-s.started
	stack.Grow() // the handlers run here too
	for c.ctx.Err() == nil {
		s.incoming = envelope{} // an idle connection doesn't keep its last message
		line, oversized, err := s.lines.next()
		stub := ""
		switch {
		case errors.Is(err, io.EOF):
			c.end(ErrInputEnded)
		case err != nil:
			c.end(&readError{peer: c.peer(), err: err})
		case oversized:
			stub = s.acceptOversized(line)
		default:
			stub = s.accept(line)
		}
		if stub != "" {
			return json.Unmarshal([]byte(stub), v)
		}
	}
	// The library refuses to send once reading has failed, and replies are still due.
	<-c.engine.DisconnectNotify()
	close(s.stopped)
	return io.EOF
}

// accept returns the stub for line, or nothing if it has refused or dropped it.
func (s *objectStream) accept(line []byte) string {
	var problem *wire.Error
	e := &s.incoming
	if *e, problem = splitEnvelope(line); problem != nil {
		s.report(line, problem)
		s.refuse(problem)
		return ""
	}
	// JavaScript drops a result that is undefined, which leaves only the id.
	if e.isResponse() || e.Method == nil && s.answeredCall() != nil {
		s.report(line, e.checkResponse())
		return s.responseStub()
	}
	s.method, problem = e.method()
	s.report(line, problem)
	switch {
	case problem == nil && e.isNotification():
		return notificationStub
	case problem == nil:
		return requestStub
	case !e.isNotification():
		s.refuse(problem)
	}
	return ""
}

func (s *objectStream) acceptOversized(head []byte) string {
	problem := wire.InvalidRequest("the message is over the limit of %s", formatSize(s.lines.limit))
	s.report(head, problem)
	s.incoming = splitHead(head)
	if s.incoming.isResponse() {
		s.incoming.Error = wire.Encode(problem)
		return s.responseStub()
	}
	if s.incoming.Method == nil {
		s.incoming.ID = nil // it may be one of ours
	}
	s.refuse(problem)
	return ""
}

// formatSize spells a limit the way its documentation does.
func formatSize(n int) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}

// answeredCall returns the open call whose id the incoming message has, or nil.
func (s *objectStream) answeredCall() *Call {
	if id, ok := s.incoming.callID(); ok {
		return s.conn.call(id)
	}
	return nil
}

func (s *objectStream) responseStub() string {
	if call := s.answeredCall(); call != nil {
		return fmt.Sprintf(`{"result":null,"id":%d}`, engineID(call.ID))
	}
	return ""
}

func (s *objectStream) report(line []byte, problem *wire.Error) {
	if badLine := s.conn.options.BadLine; badLine != nil && problem != nil {
		badLine(line, problem)
	}
}

// refuse answers the incoming message without involving the handler.
func (s *objectStream) refuse(problem *wire.Error) {
	id := json.RawMessage("null")
	if s.incoming.hasValidID() {
		id = s.incoming.ID
	}
	if s.conn.options.Client && (s.incoming.Method == nil || !s.incoming.hasValidID()) {
		return
	}
	s.conn.out.put(&frame{id: id, member: "error", text: encodeError(sendable(problem))})
}

// onRecv finishes the call that the library has matched a response to.
func (s *objectStream) onRecv(request *jsonrpc2.Request, response *jsonrpc2.Response) {
	if request == nil || response == nil {
		return
	}
	call := s.answeredCall()
	failure := s.incoming.failure()
	switch {
	case call == nil: // it has just been abandoned
	case failure != nil:
		call.finish(nil, failure)
	case s.incoming.Result == nil:
		call.finish(json.RawMessage("null"), nil)
	default:
		call.finish(s.incoming.Result, nil)
	}
}

// Handle passes the request or notification that a stub stands for to the connection's handler.
func (s *objectStream) Handle(context.Context, *jsonrpc2.Conn, *jsonrpc2.Request) {
	c := s.conn
	s.handling.Lock()
	defer s.handling.Unlock()
	request := &Request{Method: s.method, Params: s.incoming.Params, conn: c, id: s.incoming.ID, ctx: c.ctx}
	switch {
	case c.ctx.Err() != nil:
	case request.IsNotification() && request.Method == wire.MethodCancelRequest:
		c.cancelRequest(request.Params)
	case request.IsNotification() || c.admitRequest(request):
		s.handle(request)
	default:
		s.refuse(wire.Errorf(wire.CodeInternal, "too many requests in flight: the limit is %d", maxInFlight))
	}
}

// awaitHandler returns once the Handle in progress, if any, has.
func (s *objectStream) awaitHandler() {
	s.handling.Lock()
	defer s.handling.Unlock()
}

// carry takes f through the library to onSend untouched.
func carry(f *frame) jsonrpc2.CallOption { return jsonrpc2.ExtraField("frame", f) }

// onSend captures the message that WriteObject is about to be given in an opaque form.
func (s *objectStream) onSend(request *jsonrpc2.Request, response *jsonrpc2.Response) {
	switch {
	case request != nil:
		s.outgoing = *request.ExtraFields[0].Value.(*frame)
		request.ExtraFields = nil // the library keeps a call until it is answered
	case response.Error != nil:
		s.outgoing = frame{id: *response.Meta, member: "error", text: encodeError(response.Error)}
	default:
		s.outgoing = frame{id: *response.Meta, member: "result", text: *response.Result}
	}
}

// WriteObject queues the message that onSend captured.
func (s *objectStream) WriteObject(any) error {
	s.conn.out.put(&s.outgoing)
	s.outgoing = frame{}
	return nil
}

// Close does nothing: the connection closes the transport, after it has flushed.
func (s *objectStream) Close() error { return nil }

// Printf drops the library's notes, which are about late answers to withdrawn calls.
func (s *objectStream) Printf(string, ...any) {}

func encodeError(e *jsonrpc2.Error) []byte {
	encoded, _ := json.Marshal(e) // sendable has checked the data, and nothing else can fail
	return encoded
}
