// Package hooks runs the commands of the user's config file as hooks of a session.
package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/markdown"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/internal/toolname"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/workspace"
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
	Answer    *string         `json:"answer,omitempty"`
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
	// approved has the ids of the sessions in which the user has let it run for want of a sandbox.
	approved *sync.Map
	// unvouched tells the user once that it may no longer leave the sandbox.
	unvouched *sync.Once
}

// New returns a hook that runs the command. The session's secrets are kept out of its environment, the results that it is shown, and its answer.
func New(spec config.Hook) turn.Hook {
	h := hook{spec, new(sync.Map), new(sync.Once)}
	switch spec.Event {
	case config.BeforePrompt:
		return turn.Hook{BeforePrompt: func(ctx context.Context, run *turn.Run, prompt history.Message) (turn.Verdict, error) {
			return h.consult(ctx, run, input{Prompt: new(prompt.Text())})
		}}
	case config.BeforeStop:
		return turn.Hook{BeforeStop: func(ctx context.Context, run *turn.Run, answer string) (turn.Verdict, error) {
			return h.consult(ctx, run, input{Answer: &answer})
		}}
	case config.Notify:
		return turn.Hook{} // it is about a whole run: see [Notify]
	case config.BeforeTool:
		return turn.Hook{BeforeTool: func(ctx context.Context, run *turn.Run, call history.ToolCall) (turn.Verdict, error) {
			return h.aboutCall(ctx, run, call, nil)
		}, MayWrite: h.matches}
	default:
		return turn.Hook{AfterTool: func(ctx context.Context, run *turn.Run, call history.ToolCall, r turn.Result) (turn.Verdict, error) {
			return h.aboutCall(ctx, run, call, &result{run.Secrets().Redact(r.Text), r.Failed})
		}, MayWrite: h.matches}
	}
}

func (h hook) aboutCall(ctx context.Context, run *turn.Run, call history.ToolCall, outcome *result) (turn.Verdict, error) {
	if call.Name == "apply_patch" && !h.matches(call.Name) {
		return h.aboutPatch(ctx, run, call, outcome)
	}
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
	return slices.ContainsFunc(toolname.Patterns(cmp.Or(h.Tool, "*")), func(pattern string) bool { return toolname.Covers(pattern, tool) })
}

func (h hook) consult(ctx context.Context, run *turn.Run, in input) (turn.Verdict, error) {
	in.Event = h.Event
	in.SessionID = run.SessionID()
	in.RunID = run.ID()
	in.Origin = run.Origin()
	in.Cwd = run.Cwd()
	// Unescaped, so that a plain grep finds && and >.
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(in); err != nil {
		return turn.Verdict{}, err
	}
	name := h.Event + " " + markdown.Line(run.Secrets().Redact(h.Command), 60)
	command, err := h.confined(ctx, run) // the timeout doesn't run while the user decides
	if err != nil {
		return turn.Verdict{}, fmt.Errorf("%s: %w", name, err)
	}
	timeout := cmp.Or(h.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took more than its timeout of %v", timeout))
	defer cancel()

	out, err := execute(ctx, run, command, line.String())
	if len(out.blocked) > 0 {
		run.Warn(ctx, "The sandbox kept the hook %s from %s. To run it with all your rights, %s.", name, out.blocked[0].Text, remedy)
	}
	var verdict turn.Verdict
	if err == nil {
		verdict, err = out.verdict()
	}
	if err != nil && command.Confinement == workspace.Sandboxed && len(out.blocked) == 0 {
		return verdict, fmt.Errorf("%s: %w (it ran in the sandbox; if it needs more, %s)", name, err, remedy)
	}
	if err != nil {
		return verdict, fmt.Errorf("%s: %w", name, err)
	}
	return verdict, nil
}

// verdict reads a command's answer. What can't be understood is an error, so that a broken guard lets nothing through.
func (o output) verdict() (turn.Verdict, error) {
	stdout := strings.TrimSpace(text.TrimBOM(o.stdout))
	stderr := strings.TrimSpace(o.stderr)
	switch {
	case o.exit.Signal != "":
		return turn.Verdict{}, errors.New("it was ended by " + o.exit.Signal)
	case o.exit.Code == exitBlock:
		return turn.Verdict{Block: cmp.Or(stderr, stdout, "a hook blocked this, and gave no reason")}, nil
	case o.exit.Code != 0:
		return turn.Verdict{}, errors.New(strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", o.exit.Code, clip.Line(stderr, 500)), ": "))
	case !strings.HasPrefix(stdout, "{"):
		return turn.Verdict{Context: stdout}, nil
	case strings.HasSuffix(stdout, cutNote):
		return turn.Verdict{}, fmt.Errorf(`its output starts with "{", and is over the limit of %d KB`, maxOutput/1000)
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
