package acp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

const maxKeyLength = 255

var errRequestCancelled = errors.New("the client cancelled the request")

type promptParams struct {
	sessionParams
	Prompt []contentBlock `json:"prompt"`
	Key    *string        `json:"idempotencyKey"` // v2
}

// submission is one session/prompt request.
type submission struct {
	request *Request
	// inserted is guarded by the view's lock.
	inserted bool
}

func (c *connection) readPrompt(request *Request) (*view, history.Message, error) {
	params, err := decodeSession[promptParams](request)
	if err != nil {
		return nil, history.Message{}, err
	}
	v, err := c.view(params.SessionID)
	if err != nil {
		return nil, history.Message{}, err
	}
	message, err := readPrompt(params.Prompt)
	if err == nil && c.version == 2 && params.Key != nil {
		if message.Key = *params.Key; message.Key == "" || utf8.RuneCountInString(message.Key) > maxKeyLength {
			err = invalidParams("idempotencyKey must have 1 to %d characters", maxKeyLength)
		}
	}
	return v, message, err
}

func (c *connection) prompt(request *Request) error {
	if c.ended() {
		request.abandon()
		return nil
	}
	if err := c.checkLogin(); err != nil {
		return err
	}
	v, message, err := c.readPrompt(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	request.onCancel(func() { cancel(errRequestCancelled) })
	sub := &submission{request: request}
	finished := func(report turn.Report, err error) {
		if errors.Is(err, session.ErrConnectionEnded) {
			request.abandon()
			return
		}
		v.locked(func() { v.dialect.finished(sub, report.Stop, err) })
	}
	v.sendCommands(true)
	v.locked(v.dialect.submitted)
	prompt := session.Prompt{Message: message, Finished: finished}
	if d, ok := v.dialect.(*dialectV2); ok { // v1 has no use for the signal, which costs a write to the store
		prompt.Inserted = func(message history.Message) { v.locked(func() { d.inserted(sub, message) }) }
	}
	if err := v.session.Submit(ctx, prompt); err != nil {
		finished(turn.Report{}, err)
	}
	return nil
}

// stopReason returns the protocol's word for how a turn ended, or nothing if it failed.
func stopReason(stop turn.Stop, err error) string {
	switch {
	case errors.Is(err, turn.ErrCancelled):
		return "cancelled"
	case err != nil:
		return ""
	case stop == turn.StopBlocked:
		return string(turn.StopRefusal)
	}
	return string(stop)
}

func (c *connection) cancel(request *Request) error {
	params, err := decodeSession[sessionParams](request)
	if err != nil {
		return err
	}
	if s, err := c.registry.Get(params.SessionID); err == nil {
		s.Cancel()
	}
	request.Reply(emptyResult) // for a client that sends it as a request
	return nil
}

// steer never starts a turn by itself: on v1 that turn's updates would belong to no prompt.
func (c *connection) steer(request *Request) error {
	v, message, err := c.readPrompt(request)
	if err != nil {
		return err
	}
	if len(message.Blocks) == 0 {
		return session.ErrEmptyPrompt
	}
	injected, err := v.session.Stream().Steer(message)
	switch {
	case err != nil:
		return err
	case injected:
		request.Reply(json.RawMessage(`{"outcome":"injected"}`))
	default:
		request.Reply(json.RawMessage(`{"outcome":"promptRequired","reason":"noRunningTurn"}`))
	}
	return nil
}

type cancelWorkParams struct {
	sessionParams
	ToolCallID string `json:"toolCallId"`
	TerminalID string `json:"terminalId"`
}

func (c *connection) cancelToolCall(request *Request) error {
	return c.cancelWork(request, func(p cancelWorkParams) string { return p.ToolCallID }, func(t turn.Task) string { return t.ID })
}

func (c *connection) cancelTerminal(request *Request) error {
	return c.cancelWork(request, func(p cancelWorkParams) string { return p.TerminalID }, func(t turn.Task) string { return t.Terminal })
}

// cancelWork answers once the cancellation is accepted. The work's own last update confirms it.
func (c *connection) cancelWork(request *Request, wanted func(cancelWorkParams) string, shownAs func(turn.Task) string) error {
	params, err := decodeSession[cancelWorkParams](request)
	if err != nil {
		return err
	}
	s, err := c.registry.Get(params.SessionID)
	if err != nil {
		if s = c.rootOf(params.SessionID); s == nil {
			return err
		}
	}
	id, tasks := wanted(params), s.Stream().Tasks()
	if i := slices.IndexFunc(tasks, func(t turn.Task) bool { return !t.Done && id != "" && shownAs(t) == id }); i >= 0 {
		s.Go(func(ctx context.Context) { _ = s.Stream().Stop(ctx, tasks[i].ID) }) // fails only if it has ended anyway
	} else if !s.Engine().CancelCall(id) {
		return invalidParams("%.40q is unknown, or has ended", id)
	}
	request.Reply(emptyResult)
	return nil
}
