package acp

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"github.com/sourcegraph/jsonrpc2"
)

const maxInFlight = 4096

// A Request is a request or a notification from the client.
//
// Only the first call of Reply or Fail counts. Both may be called from any
// goroutine, never block, and do nothing for a notification.
type Request struct {
	Method string
	// Params holds the bytes that the client sent, or nil if it sent none.
	// The handler may keep them.
	Params json.RawMessage

	link      *link
	id        json.RawMessage // as sent; nil in a notification
	surrogate uint64          // the id that jsonrpc2 knows

	mu        sync.Mutex
	settled   bool
	cancelled bool
	onCancels []func()
}

// Reply answers with result. An empty result is sent as {}, and one that isn't
// JSON as error -32603.
func (r *Request) Reply(result json.RawMessage) {
	if len(result) == 0 {
		result = json.RawMessage("{}")
	}
	result, err := compactJSON(result)
	if err != nil {
		r.Fail(&Error{Code: codeInternal, Message: "the agent's result is not valid JSON: " + err.Error()})
		return
	}
	r.settle(&jsonrpc2.Response{Result: &result})
}

// Fail answers with err. A nil err is sent as error -32603.
func (r *Request) Fail(err *Error) {
	if err == nil {
		err = &Error{Code: codeInternal, Message: "internal error"}
	}
	r.settle(&jsonrpc2.Response{Error: wireError(err)})
}

// abandon says that r will get no reply, so the connection's end doesn't wait for one.
func (r *Request) abandon() { r.settle(nil) }

func (r *Request) isNotification() bool { return r.id == nil }

func (r *Request) hasNullID() bool { return string(r.id) == "null" }

// onCancel runs f once if $/cancel_request names r while it is unanswered: at
// once if that has happened, and else on the read loop, so f must not block.
func (r *Request) onCancel(f func()) {
	r.mu.Lock()
	now := r.cancelled && !r.settled
	if !r.cancelled && !r.settled {
		r.onCancels = append(r.onCancels, f)
	}
	r.mu.Unlock()
	if now {
		f()
	}
}

func (r *Request) cancelByPeer() {
	r.mu.Lock()
	callbacks := r.onCancels
	r.cancelled, r.onCancels = true, nil
	r.mu.Unlock()
	for _, f := range callbacks {
		f()
	}
}

// settle holds the lock while it queues the response, so that the loser of a
// race to answer also returns with the answer ahead of whatever it sends next.
func (r *Request) settle(response *jsonrpc2.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settled || r.isNotification() {
		return
	}
	r.settled, r.onCancels = true, nil
	if response != nil {
		response.ID = jsonrpc2.ID{Num: r.surrogate}
		// It fails only after the connection has closed, when there is nobody to tell.
		_ = r.link.conn.SendResponse(context.Background(), response)
	}
	r.link.inFlight.remove(r)
}

// requestTable holds the client's unanswered requests by surrogate id, so a
// client that reuses an id still gets one answer for each request.
type requestTable struct {
	mu       sync.Mutex
	requests map[uint64]*Request
	emptied  chan struct{} // nil unless awaited
}

// add reports whether there was room for r.
func (t *requestTable) add(r *Request) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.requests) >= maxInFlight {
		return false
	}
	t.requests[r.surrogate] = r
	return true
}

func (t *requestTable) remove(r *Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.requests, r.surrogate)
	if len(t.requests) == 0 && t.emptied != nil {
		close(t.emptied)
		t.emptied = nil
	}
}

func (t *requestTable) rawID(surrogate uint64) json.RawMessage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests[surrogate].id
}

func (t *requestTable) withID(id json.RawMessage) []*Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*Request
	for _, r := range t.requests {
		if bytes.Equal(r.id, id) {
			found = append(found, r)
		}
	}
	return found
}

// empty returns a channel that is closed when no request is unanswered.
func (t *requestTable) empty() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	emptied := make(chan struct{})
	if len(t.requests) == 0 {
		close(emptied)
	} else {
		t.emptied = emptied
	}
	return emptied
}
