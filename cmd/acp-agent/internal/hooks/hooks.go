// Package hooks runs the commands of the user's config file as hooks of a session.
package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

const (
	defaultTimeout = 30 * time.Second
	// exitBlock is the status with which a command blocks, giving its reason on stderr.
	exitBlock = 2
)

// input is what a command reads on stdin.
type input struct {
	Event     string          `json:"event"`
	SessionID string          `json:"session_id"`
	RunID     string          `json:"run_id"`
	Origin    history.Origin  `json:"origin"`
	Cwd       string          `json:"cwd"`
	Prompt    *string         `json:"prompt,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	Result    *result         `json:"result,omitempty"`
}

type result struct {
	Text   string `json:"text"`
	Failed bool   `json:"failed"`
}

type hook struct {
	config.Hook
	secrets []string
}

// New returns a hook that runs the command. Neither its environment nor its input and answer hold any of secrets.
func New(spec config.Hook, secrets []string) turn.Hook {
	h := hook{spec, secrets}
	switch spec.Event {
	case config.BeforePrompt:
		return turn.Hook{BeforePrompt: func(ctx context.Context, run *turn.Run, prompt history.Message) (turn.Verdict, error) {
			return h.consult(ctx, run, input{Prompt: new(prompt.Text())})
		}}
	case config.BeforeTool:
		return turn.Hook{BeforeTool: func(ctx context.Context, run *turn.Run, call history.ToolCall) (turn.Verdict, error) {
			return h.aboutCall(ctx, run, call, nil)
		}}
	default:
		return turn.Hook{AfterTool: func(ctx context.Context, run *turn.Run, call history.ToolCall, r turn.Result) (turn.Verdict, error) {
			return h.aboutCall(ctx, run, call, &result{h.redact(r.Text), r.Failed})
		}}
	}
}

func (h hook) aboutCall(ctx context.Context, run *turn.Run, call history.ToolCall, outcome *result) (turn.Verdict, error) {
	if !h.matches(call.Name) {
		return turn.Verdict{}, nil
	}
	arguments := json.RawMessage(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	if !json.Valid(arguments) {
		arguments, _ = json.Marshal(call.Arguments) // a string, which can't fail
	}
	return h.consult(ctx, run, input{Tool: call.Name, Input: arguments, Result: outcome})
}

func (h hook) matches(tool string) bool {
	for pattern := range strings.SplitSeq(cmp.Or(h.Tool, "*"), "|") {
		if ok, _ := path.Match(strings.ToLower(strings.TrimSpace(pattern)), strings.ToLower(tool)); ok {
			return true
		}
	}
	return false
}

func (h hook) consult(ctx context.Context, run *turn.Run, in input) (turn.Verdict, error) {
	in.Event, in.SessionID, in.RunID, in.Origin, in.Cwd = h.Event, run.SessionID(), run.ID(), run.Origin(), run.Cwd()
	// Unescaped, so that a plain grep finds && and >.
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(in); err != nil {
		return turn.Verdict{}, err
	}
	timeout := cmp.Or(h.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took more than its timeout of %v", timeout))
	defer cancel()

	out, err := execute(ctx, h.Command, in.Cwd, line.String(), h.secrets)
	var verdict turn.Verdict
	if err == nil {
		out.stdout, out.stderr = h.redact(out.stdout), h.redact(out.stderr)
		verdict, err = out.verdict()
	}
	if err != nil {
		return verdict, fmt.Errorf("%s `%s`: %w", h.Event, clip.Line(h.redact(h.Command), 60), err)
	}
	return verdict, nil
}

func (h hook) redact(text string) string {
	for _, secret := range h.secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

// verdict reads a command's answer. What can't be understood is an error, so that a broken guard lets nothing through.
func (o output) verdict() (turn.Verdict, error) {
	stdout, stderr := strings.TrimSpace(strings.TrimPrefix(o.stdout, "\ufeff")), strings.TrimSpace(o.stderr)
	switch {
	case o.exit.Signal != "":
		return turn.Verdict{}, errors.New("it was ended by " + o.exit.Signal)
	case o.exit.Code == exitBlock:
		return turn.Verdict{Block: cmp.Or(stderr, stdout, "a hook blocked this, and gave no reason")}, nil
	case o.exit.Code != 0:
		return turn.Verdict{}, errors.New(strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", o.exit.Code, clip.Line(stderr, 500)), ": "))
	case !strings.HasPrefix(stdout, "{"):
		return turn.Verdict{Context: stdout}, nil
	}
	var answer struct {
		Block   string `json:"block"`
		Context string `json:"context"`
	}
	decoder := json.NewDecoder(strings.NewReader(stdout))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&answer); err != nil || decoder.InputOffset() != int64(len(stdout)) {
		return turn.Verdict{}, errors.New(`its output starts with "{", but is not one object with the strings "block" and "context"`)
	}
	return turn.Verdict(answer), nil
}
