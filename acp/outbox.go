package acp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	admitBytes    = 1 << 20  // producers wait above this much unwritten output
	overflowBytes = 64 << 20 // replies don't wait, so this much ends the connection
	mergeBytes    = 32 << 10 // a merged message stays below this size
	messageEnd    = "}\n"
)

var errOverflow = errors.New("the client isn't reading: more than 64 MiB of output is waiting")

// queueBuffers lends out queue memory, so that an idle connection holds none.
var queueBuffers = sync.Pool{New: func() any { return new([]byte) }}

// A frame is an outgoing message in pieces that are already JSON.
type frame struct {
	id     []byte // nil in a notification
	method string // empty in a response; needs no escaping
	member string // "params", "result" or "error"

	// The member's value is prefix+text+suffix. It is left out if that is empty.
	prefix, text, suffix []byte
	mergeable            bool
}

// appendTo appends f as a line, and reports where in it the value starts.
func (f *frame) appendTo(b []byte) (_ []byte, valueAt int) {
	b = append(b, `{"jsonrpc":"2.0"`...)
	if f.id != nil {
		b = append(append(b, `,"id":`...), f.id...)
	}
	if f.method != "" {
		b = append(append(append(b, `,"method":"`...), f.method...), '"')
	}
	if len(f.prefix)+len(f.text)+len(f.suffix) > 0 {
		b = append(append(append(b, `,"`...), f.member...), `":`...)
	}
	return f.appendText(append(b, f.prefix...)), len(b)
}

func (f *frame) appendText(b []byte) []byte {
	return append(append(append(b, f.text...), f.suffix...), messageEnd...)
}

// mergeTail locates the last waiting message, if it can take more text.
type mergeTail struct {
	method                          string
	start, prefixAt, textAt, suffix int // three offsets and a length
}

// An outbox is the one ordered queue of a connection's output. Its writer
// sends all that is waiting in one Write, and never waits for more.
type outbox struct {
	wake   chan struct{} // tells the writer to look again
	failed chan struct{} // closed once err is set

	mu      sync.Mutex
	waiting *[]byte // nil if nothing is
	tail    mergeTail
	queued  int           // bytes waiting or being written
	room    chan struct{} // closed after the next write; nil unless awaited
	closed  bool
	err     error
}

// put queues f. It never blocks, and drops f once the outbox has closed or failed.
func (o *outbox) put(f *frame) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queued > overflowBytes {
		o.failLocked(errOverflow)
	}
	if o.closed || o.err != nil {
		return
	}
	if o.waiting == nil {
		o.waiting = queueBuffers.Get().(*[]byte)
		o.signal()
	}
	b := *o.waiting
	before := len(b)
	if o.mergesLocked(f) {
		b = f.appendText(b[:before-o.tail.suffix-len(messageEnd)])
	} else {
		var at int
		b, at = f.appendTo(b)
		o.tail = mergeTail{}
		if f.mergeable {
			o.tail = mergeTail{f.method, before, at, at + len(f.prefix), len(f.suffix)}
		}
	}
	*o.waiting = b
	o.queued += len(b) - before
}

func (o *outbox) mergesLocked(f *frame) bool {
	if !f.mergeable || o.tail == (mergeTail{}) {
		return false
	}
	b, tail := *o.waiting, o.tail
	end := len(b) - len(messageEnd)
	return tail.method == f.method &&
		len(b)-tail.start+len(f.text) < mergeBytes &&
		bytes.Equal(b[tail.prefixAt:tail.textAt], f.prefix) &&
		bytes.Equal(b[end-tail.suffix:end], f.suffix)
}

// full returns nil if there is room, and else a channel that says when to ask again.
func (o *outbox) full() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queued <= admitBytes {
		return nil
	}
	if o.room == nil {
		o.room = make(chan struct{})
	}
	return o.room
}

// writeTo writes until the outbox is closed and empty, or has failed.
func (o *outbox) writeTo(w io.Writer) {
	for {
		batch, done := o.take()
		switch {
		case batch != nil:
			_, err := w.Write(*batch)
			o.wrote(batch, err)
		case done:
			return
		default:
			<-o.wake
		}
	}
}

func (o *outbox) take() (batch *[]byte, done bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	batch, o.waiting, o.tail = o.waiting, nil, mergeTail{}
	return batch, o.closed || o.err != nil
}

func (o *outbox) wrote(batch *[]byte, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil {
		o.failLocked(fmt.Errorf("writing to the client: %w", err))
		return
	}
	o.queued -= len(*batch)
	if o.room != nil {
		close(o.room)
		o.room = nil
	}
	if cap(*batch) <= 2*admitBytes {
		*batch = (*batch)[:0]
		queueBuffers.Put(batch)
	}
}

// close refuses further messages. Those already queued are still written.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.signal()
}

func (o *outbox) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

func (o *outbox) failLocked(err error) {
	if o.err == nil {
		o.err, o.waiting = err, nil
		close(o.failed)
		o.signal()
	}
}

func (o *outbox) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}
