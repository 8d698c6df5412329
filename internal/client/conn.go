// Package client is the editor's side of the Agent Client Protocol, versions 1
// and 2, over any reader and writer.
//
// One goroutine reads, and delivers each update before it looks at the next
// line. So when a call returns, every update that preceded its response has been seen.
package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
)

// ErrDisconnected fails every call that the agent had not answered when its output ended.
var ErrDisconnected = errors.New("the connection to the agent has ended")

// Error is a JSON-RPC error.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

const (
	codeMethodNotFound = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeCancelled      = -32800
)

// Options are a connection's callbacks. Any may be nil.
//
// Update, Observe, Settled and Fault hold up the connection, so they must not call the
// agent. The others each run in a goroutine of their own, and must return when
// their context ends: the agent has withdrawn the request or gone, or the turn was cancelled.
type Options struct {
	// Update receives every session update, in order.
	Update func(Update)
	// Permission returns the id of the chosen option, or "" for a cancelled question.
	Permission func(context.Context, Permission) (string, error)
	// Elicit answers a form.
	Elicit func(context.Context, Elicitation) (ElicitationAnswer, error)
	// ReadFile and WriteFile serve the editor's buffers.
	ReadFile  func(context.Context, FileRequest) (string, error)
	WriteFile func(context.Context, FileRequest) error
	// Observe sees each line, which it may keep, before it is sent or acted on. It is called concurrently.
	Observe func(sent bool, line []byte)
	// Settled is called after each of the agent's lines has been acted on.
	Settled func()
	// Fault is told of a line that is not JSON-RPC. The line is otherwise ignored.
	Fault func(error)
}

// Conn is a connection to an agent. Its methods may be called concurrently.
type Conn struct {
	options Options
	w       io.Writer
	// writing is a lock. It is a channel because a synctest bubble doesn't count a wait for a mutex as blocked.
	writing  chan struct{}
	handlers sync.WaitGroup
	done     chan struct{}

	mu       sync.Mutex
	version  int
	nextID   int
	calls    map[int]*Call
	turns    map[string][]*Turn  // by session: inserted, and waiting for the idle state
	requests map[string]*request // the agent's open requests, by raw id
	err      error
}

// New starts reading from r. The caller ends the connection by ending r, and then waits for [Conn.Done].
func New(r io.Reader, w io.Writer, options Options) *Conn {
	c := &Conn{
		options:  options,
		w:        w,
		writing:  make(chan struct{}, 1),
		done:     make(chan struct{}),
		calls:    map[int]*Call{},
		turns:    map[string][]*Turn{},
		requests: map[string]*request{},
	}
	go c.read(r)
	return c
}

// Done is closed once the agent's output has ended, and every call and callback has finished.
func (c *Conn) Done() <-chan struct{} { return c.done }

// message is any JSON-RPC message.
type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// SendLine writes the line as it is, and a newline.
func (c *Conn) SendLine(line []byte) error {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	if c.options.Observe != nil {
		c.options.Observe(true, line)
	}
	if _, err := c.w.Write(append(line[:len(line):len(line)], '\n')); err != nil {
		return fmt.Errorf("%w: %w", ErrDisconnected, err)
	}
	return nil
}

func (c *Conn) send(m message, params any) (err error) {
	if params != nil {
		if m.Params, err = json.Marshal(params); err != nil {
			return fmt.Errorf("encode the parameters of %s: %w", m.Method, err)
		}
	}
	m.JSONRPC = "2.0"
	line, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return c.SendLine(line)
}

func (c *Conn) read(r io.Reader) {
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil { // what came with it is a message cut short
			c.end(err)
			return
		}
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		if c.options.Observe != nil {
			c.options.Observe(false, line)
		}
		if err := c.dispatch(line); err != nil && c.options.Fault != nil {
			c.options.Fault(fmt.Errorf("the agent wrote a bad line (%w): %.200q", err, line))
		}
		if c.options.Settled != nil {
			c.options.Settled()
		}
	}
}

func (c *Conn) dispatch(line []byte) error {
	var m message
	if err := json.Unmarshal(line, &m); err != nil {
		return err
	}
	switch {
	case m.JSONRPC != "2.0":
		return errors.New("not JSON-RPC 2.0")
	case m.Method == "":
		if (m.Result == nil) == (m.Error == nil) {
			return errors.New("a response needs either a result or an error")
		}
		if id, err := strconv.Atoi(string(m.ID)); err == nil {
			c.settle(id, m.Result, m.failure())
		}
	case m.ID != nil:
		c.accept(m)
	case m.Method == "session/update":
		return c.deliver(m.Params)
	case m.Method == "$/cancel_request":
		return c.withdraw(m.Params)
	}
	return nil
}

func (m message) failure() error {
	if m.Error == nil {
		return nil
	}
	return m.Error
}

func (c *Conn) deliver(params json.RawMessage) error {
	update, err := parseUpdate(params)
	if err != nil {
		return err
	}
	if c.options.Update != nil {
		c.options.Update(update)
	}
	if update.Kind == "state_update" && update.State == "idle" {
		c.finishTurns(update)
	}
	return nil
}

func (c *Conn) end(cause error) {
	err := ErrDisconnected
	if !errors.Is(cause, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrDisconnected, cause)
	}
	c.mu.Lock()
	calls, turns := c.calls, c.turns
	c.calls, c.turns, c.err = nil, nil, err
	for _, r := range c.requests {
		r.cancel(err)
	}
	c.mu.Unlock()

	for _, call := range calls {
		call.finish(nil, err)
	}
	for _, waiting := range turns {
		for _, turn := range waiting {
			turn.finish("", err)
		}
	}
	c.handlers.Wait()
	close(c.done)
}
