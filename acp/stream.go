package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/sourcegraph/jsonrpc2"
)

const cancelMethod = "$/cancel_request"

// An objectStream is jsonrpc2's view of a link: its stream, handler and logger.
//
// The library's own codec closes the connection on a bad line, mangles unusual
// ids and re-encodes params. So the library is given only stubs, and its hooks
// carry the real bytes: OnRecv runs after ReadObject and before the message is
// delivered, and OnSend runs just before WriteObject, under the same lock.
type objectStream struct {
	link    *link
	handler Handler
	lines   lineReader
	stopped chan struct{} // closed when the read loop has ended

	// handling is held during Handle, so that none runs beside or after teardown.
	handling sync.Mutex

	// These belong to the read loop.
	incoming   envelope
	method     string
	surrogates uint64

	outgoing frame // guarded by the library's send lock
}

// ReadObject gives the library a stub of the next message that is fit to deliver.
func (s *objectStream) ReadObject(v any) error {
	l := s.link
	<-l.started
	for l.ctx.Err() == nil {
		s.incoming = envelope{} // an idle connection doesn't keep its last message
		line, oversized, err := s.lines.next()
		if errors.Is(err, io.EOF) {
			l.end(errInputEnded)
		} else if err != nil {
			l.end(&readError{err})
		} else if stub := s.accept(line, oversized); stub != nil {
			return json.Unmarshal(stub, v)
		}
	}
	// The library refuses to send once reading has failed, and replies are still due.
	<-l.conn.DisconnectNotify()
	close(s.stopped)
	return io.EOF
}

// accept returns the stub for line, or nil if it has refused or dropped it.
func (s *objectStream) accept(line []byte, oversized bool) []byte {
	if oversized {
		return s.acceptOversized(line)
	}
	var problem *Error
	e := &s.incoming
	if *e, problem = splitEnvelope(line); problem != nil {
		s.refuse(problem)
		return nil
	}
	// JavaScript clients drop a result that is undefined, which leaves only the id.
	if e.isResponse() || e.Method == nil && s.link.calls.awaits(e.callID()) {
		return s.responseStub()
	}
	if s.method, problem = e.method(); problem != nil {
		if !e.isNotification() {
			s.refuse(problem)
		}
		return nil
	}
	if e.isNotification() {
		return []byte(`{"method":""}`)
	}
	s.surrogates++
	return fmt.Appendf(nil, `{"method":"","id":%d}`, s.surrogates)
}

func (s *objectStream) acceptOversized(head []byte) []byte {
	problem := invalidRequest("the message is over the limit of " + formatSize(s.lines.limit))
	s.incoming = splitHead(head)
	if s.incoming.isResponse() {
		s.incoming.Error = encodeError(wireError(problem))
		return s.responseStub()
	}
	if s.incoming.Method == nil {
		s.incoming.ID = nil // it may be one of ours
	}
	s.refuse(problem)
	return nil
}

func (s *objectStream) responseStub() []byte {
	id := s.incoming.callID()
	if id == 0 {
		return nil
	}
	return fmt.Appendf(nil, `{"result":null,"id":%d}`, id)
}

// refuse answers the incoming message without involving the handler.
func (s *objectStream) refuse(problem *Error) {
	id := json.RawMessage("null")
	if s.incoming.hasValidID() {
		id = s.incoming.ID
	}
	s.link.out.put(&frame{id: id, member: "error", text: encodeError(wireError(problem))})
}

// onRecv fills in the stub that ReadObject gave out.
func (s *objectStream) onRecv(request *jsonrpc2.Request, response *jsonrpc2.Response) {
	params, result, failure := s.incoming.Params, s.incoming.Result, s.incoming.Error
	switch {
	case response == nil:
		request.Method, request.Params = s.method, &params
	case failure != nil && string(failure) != "null":
		e := readPeerError(failure)
		response.Error = &jsonrpc2.Error{Code: int64(e.Code), Message: e.Message, Data: &e.Data}
	case result != nil:
		response.Result = &result
	}
}

// Handle passes a request or notification to the link's handler.
func (s *objectStream) Handle(_ context.Context, _ *jsonrpc2.Conn, in *jsonrpc2.Request) {
	l := s.link
	s.handling.Lock()
	defer s.handling.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	request := &Request{Method: in.Method, Params: *in.Params, link: l, id: s.incoming.ID, surrogate: in.ID.Num}
	defer containPanic(request)
	switch {
	case in.Notif && in.Method == cancelMethod:
		s.cancel(request.Params)
	case in.Notif || l.inFlight.add(request):
		s.handler.Handle(l.ctx, request)
	default:
		s.refuse(&Error{Code: codeInternal, Message: fmt.Sprintf("too many requests in flight: the limit is %d", maxInFlight)})
	}
}

// awaitHandler returns once the Handle in progress, if any, has.
func (s *objectStream) awaitHandler() {
	s.handling.Lock()
	defer s.handling.Unlock()
}

func (s *objectStream) cancel(params json.RawMessage) {
	var named struct {
		RequestID json.RawMessage `json:"requestId"`
	}
	if json.Unmarshal(params, &named) != nil {
		return
	}
	for _, request := range s.link.inFlight.withID(named.RequestID) {
		request.cancelByPeer()
	}
}

func containPanic(request *Request) {
	if value := recover(); value != nil {
		slog.Error("handler panicked", "method", oneLine(request.Method), "panic", value, "stack", string(debug.Stack()))
		request.Fail(&Error{Code: codeInternal, Message: fmt.Sprintf("internal error: %v", value)})
	}
}

// carry takes f through the library to onSend untouched.
func carry(f *frame) jsonrpc2.CallOption { return jsonrpc2.ExtraField("frame", f) }

// onSend captures the message that WriteObject is about to be given in an opaque form.
func (s *objectStream) onSend(request *jsonrpc2.Request, response *jsonrpc2.Response) {
	switch {
	case request != nil:
		s.outgoing = *request.ExtraFields[0].Value.(*frame)
		request.ExtraFields = nil // the library keeps a call until it is answered
		if !request.Notif {
			s.outgoing.id = strconv.AppendUint(nil, request.ID.Num, 10)
		}
	case response.Error != nil:
		s.outgoing = frame{id: s.link.inFlight.rawID(response.ID.Num), member: "error", text: encodeError(response.Error)}
	default:
		s.outgoing = frame{id: s.link.inFlight.rawID(response.ID.Num), member: "result", text: *response.Result}
	}
}

// WriteObject queues the message that onSend captured.
func (s *objectStream) WriteObject(any) error {
	s.link.out.put(&s.outgoing)
	s.outgoing = frame{}
	return nil
}

// Close does nothing: the link closes the transport, after it has flushed.
func (s *objectStream) Close() error { return nil }

// Printf drops the library's notes, which are about late answers to withdrawn calls.
func (s *objectStream) Printf(string, ...any) {}

func encodeError(e *jsonrpc2.Error) []byte {
	encoded, _ := json.Marshal(e) // wireError has checked the data, and nothing else can fail
	return encoded
}
