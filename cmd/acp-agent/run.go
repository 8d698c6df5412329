package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/turn"
)

const maxPromptSize = 16 << 20

// runResult is the output of `run --json`.
type runResult struct {
	SessionID string `json:"session_id,omitempty"`
	// Retained is set if the session can be resumed.
	Retained   bool   `json:"retained"`
	StopReason string `json:"stop_reason,omitempty"`
	// Text is the last of Messages.
	Text      string    `json:"text"`
	Messages  []string  `json:"messages"`
	ToolCalls []runCall `json:"tool_calls"`
	Error     string    `json:"error,omitempty"`
	ExitCode  int       `json:"exit_code"`
}

type runCall struct {
	Title  string          `json:"title"`
	Kind   string          `json:"kind"`
	Status string          `json:"status"`
	Input  json.RawMessage `json:"input,omitempty"`
}

func (a *app) run(ctx context.Context) error {
	result := runResult{Messages: []string{}, ToolCalls: []runCall{}}
	err := a.runTurn(ctx, &result)
	if !a.args.On("json") {
		if result.Retained && console.IsTerminal(a.stderr) {
			a.notef("to go on: acp-agent run --resume %.8s PROMPT", result.SessionID)
		}
		return err
	}
	result.ExitCode = exitCode(err)
	if err != nil {
		result.Error = err.Error()
	}
	return errors.Join(err, printJSON(a, result))
}

func (a *app) runTurn(ctx context.Context, result *runResult) error {
	if id, resuming := a.args.Flags["resume"]; resuming {
		if id == "" {
			return usageErrorf("--resume needs a session's id")
		}
		a.args.Flags["retain-history"] = "true"
	}
	settings, err := a.load()
	if err != nil {
		return err
	}
	h := &headless{server: newServer(settings, a.load, a.stderr)}
	defer h.server.close()
	text, err := a.readPrompt(ctx)
	if err != nil {
		return err
	}
	agent, err := h.server.configure()
	if err != nil {
		return err
	}
	if err := a.place(ctx, h); err != nil {
		return err
	}
	h.overrides = map[string]string{"mode": string(agent.Mode), "model": agent.Model.Info().ID(), "effort": cmp.Or(agent.Effort, turn.DefaultEffort)}
	maps.DeleteFunc(h.overrides, func(flag, _ string) bool { return a.args.Flags[flag] == "" })

	answer := io.Writer(a.stdout)
	if a.args.On("json") {
		answer = io.Discard
	}
	var refused atomic.Bool
	h.view = a.newView(answer, a.stderr, h.cwd)
	h.permit = a.permitter(h.view, &refused)
	ended, err := h.prompt(ctx, text)
	result.StopReason = ended.StopReason
	result.SessionID = h.sessionID
	result.Retained = settings.RetainHistory && h.sessionID != ""
	return cmp.Or(result.collect(h.view), outcome(result.StopReason, err, refused.Load()))
}

// readPrompt joins the arguments, and the text on stdin if the last is "-".
func (a *app) readPrompt(ctx context.Context) (string, error) {
	words := a.args.Words
	piped := ""
	if last := len(words) - 1; last >= 0 && words[last] == "-" {
		var err error
		if piped, err = readAll(ctx, a.stdin); err != nil {
			return "", err
		}
		words = words[:last]
	} else if last >= 0 && isRedirected(a.stdin) {
		// To read it unasked would hang wherever a caller leaves a pipe open.
		a.notef(`stdin is not read. To add it to the prompt, end the command with "-".`)
	}
	text := strings.TrimSpace(strings.Join(words, " ") + "\n\n" + strings.TrimPrefix(piped, "\ufeff"))
	if text == "" {
		return "", usageErrorf(`run needs a prompt: acp-agent run "Fix the failing test", or "-" for the text on stdin`)
	}
	return text, nil
}

// isRedirected reports whether input comes from a pipe, or from a file that has something in it.
func isRedirected(input *os.File) bool {
	info, err := input.Stat()
	return err == nil && (info.Mode()&os.ModeNamedPipe != 0 || info.Mode().IsRegular() && info.Size() > 0)
}

// readAll leaves its read to end with the process if ctx ends first.
func readAll(ctx context.Context, r io.Reader) (string, error) {
	var text strings.Builder
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(&text, io.LimitReader(r, maxPromptSize+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if text.Len() > maxPromptSize {
			err = usageErrorf("the prompt on stdin is over 16 MiB; name a file for the agent to read instead")
		}
		return text.String(), err
	}
}

// place decides on the session and its directory.
func (a *app) place(ctx context.Context, h *headless) (err error) {
	dir := "."
	if prefix := a.args.Flags["resume"]; prefix != "" {
		info, err := findSession(ctx, h.server.store, prefix)
		if err != nil {
			return err
		}
		h.sessionID = info.ID
		dir = info.Cwd
	}
	if h.cwd, err = filepath.Abs(a.option("cwd", dir)); err != nil {
		return err
	}
	if info, err := os.Stat(h.cwd); err != nil || !info.IsDir() {
		return usageErrorf("%s is not a directory; name one with --cwd", h.cwd)
	}
	return nil
}

// permitter asks on the terminal. Without one it rejects, and sets refused.
func (a *app) permitter(view *console.View, refused *atomic.Bool) func(context.Context, client.Permission) (string, error) {
	keyboard := a.keyboard()
	prompter := console.NewPrompter(keyboard, a.stderr)
	return func(ctx context.Context, question client.Permission) (string, error) {
		if keyboard != nil {
			return view.Permit(ctx, question, prompter)
		}
		refused.Store(true)
		return view.Decide(question, client.RejectOnce, "Refused: this needs permission, and there is no terminal to ask on."), nil
	}
}

// keyboard is nil unless a person can both see a question and answer it.
func (a *app) keyboard() *os.File {
	switch {
	case !console.IsTerminal(a.stderr):
		return nil
	case console.IsTerminal(a.stdin):
		return a.stdin
	case a.args.Words[len(a.args.Words)-1] != "-":
		return nil
	}
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	keyboard, _ := os.Open(device) // nil if there is none; open until the process ends
	return keyboard
}

func (r *runResult) collect(view *console.View) error {
	messages, calls, err := view.Close()
	for _, message := range messages {
		r.Messages = append(r.Messages, message)
		r.Text = message
	}
	for _, call := range calls {
		r.ToolCalls = append(r.ToolCalls, runCall{Title: call.Title, Kind: call.Kind, Status: call.Status, Input: call.Input})
	}
	return err
}

// outcome is nil only for a turn that did all that the model meant to, or that the user let it.
func outcome(stopReason string, err error, refused bool) error {
	failure, fromAgent := errors.AsType[*client.Error](err)
	switch {
	case fromAgent && failure.Code == client.CodeAuthRequired:
		return usageErrorf("%w\nCheck the key with `acp-agent doctor`, or replace it with `acp-agent setup`.", err)
	case err != nil:
		return err
	case stopReason == client.StopCancelled:
		return errInterrupted
	case stopReason != client.StopEndTurn:
		return exitError{fmt.Errorf("the turn stopped before it was finished: %s", stopReason), exitStopped}
	case refused:
		return exitError{errors.New("a call was refused for lack of a terminal; " +
			"allow it with --mode accept-edits, --mode auto, or an allow rule in the config file"), exitNotAllowed}
	}
	return nil
}

func printJSON[T any](a *app, value T) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	if console.IsTerminal(a.stdout) {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}
