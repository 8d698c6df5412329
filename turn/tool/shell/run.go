package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/process"
	"github.com/acpagent/acp-agent/internal/sandbox"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/internal/arguments"
)

// maxTimeoutSeconds is some thirty years, and keeps a larger number from overflowing.
const maxTimeoutSeconds = 1e9

type runTool struct {
	options  Extension
	commands *commands
}

type runInput struct {
	Command        string  `json:"command"`
	TimeoutSeconds float64 `json:"timeout_s"`
	Background     bool    `json:"background"`
	OutsideSandbox bool    `json:"outside_sandbox"`
}

func (t runTool) Spec() turn.ToolSpec {
	name, _ := interpreter()
	return turn.ToolSpec{
		Name:        "run_command",
		Description: "Run a " + name + " command in the working directory. Each call is a new shell with no stdin or terminal.",
		Schema: json.RawMessage(`{"type":"object","properties":{"command":{"type":"string"},` +
			fmt.Sprintf(`"timeout_s":{"type":"number","description":"Default %g; none in the background"},`, t.options.Timeout.Seconds()) +
			`"background":{"type":"boolean","description":"For servers and long work. You are told when it ends; don't poll"},` +
			`"outside_sandbox":{"type":"boolean","description":"Only if the sandbox blocked it. Asks the user"}},"required":["command"]}`),
	}
}

func (t runTool) Prepare(_ context.Context, env *turn.Env, raw json.RawMessage) (turn.Action, error) {
	input, err := arguments.Decode[runInput](raw)
	if err != nil {
		return turn.Action{}, err
	}
	if err := input.check(); err != nil {
		return turn.Action{}, err
	}
	policy, reason := t.confinement(env, input)
	return turn.Action{
		Title:  input.Command,
		Kind:   history.ToolExecute,
		Access: turn.Access{Effect: turn.EffectExecute, Target: input.Command, Sandboxed: policy != nil, Reason: reason},
		Run:    func(ctx context.Context) (turn.Result, error) { return t.run(ctx, env, input, policy) },
	}, nil
}

func (in runInput) check() error {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return errors.New("command is required")
	case strings.ContainsRune(in.Command, 0):
		return errors.New("the command has a NUL in it")
	case in.TimeoutSeconds < 0:
		return errors.New("timeout_s must be positive")
	}
	return nil
}

// confinement returns the command's sandbox, or why it gets none in a mode that would give it one.
func (t runTool) confinement(env *turn.Env, input runInput) (policy *sandbox.Policy, reason string) {
	if env.Mode() != turn.ModeAuto {
		return nil, ""
	}
	policy = &sandbox.Policy{Roots: env.Roots(), Hidden: t.options.Hidden, ReadOnly: t.options.ReadOnly}
	if err := policy.Check(); err != nil {
		return nil, fmt.Sprintf("Commands ask because the sandbox is not available: %v.", err)
	}
	if input.OutsideSandbox {
		return nil, "The model wants to run this outside the sandbox, with your network and all your files."
	}
	return policy, ""
}

func (t runTool) run(ctx context.Context, env *turn.Env, input runInput, policy *sandbox.Policy) (turn.Result, error) {
	name, args := interpreter()
	dir := env.Cwd()
	if policy != nil {
		dir = policy.Roots[0] // a link to it may lie in a directory that the sandbox covers
	}
	spec := process.Spec{
		Path: name, Args: append(args, input.Command),
		Dir: dir, Env: environment(env.Cwd(), t.options.Secrets), Sandbox: policy,
	}
	command, err := t.commands.start(spec, env.Terminal(), env.ResultBytes())
	if err != nil {
		return turn.Result{}, err
	}
	c := &call{
		command: command, commands: t.commands, env: env, text: input.Command, sandboxed: policy != nil,
		timeout: time.Duration(min(input.TimeoutSeconds, maxTimeoutSeconds) * float64(time.Second)),
	}
	if input.Background {
		return c.background()
	}
	if c.timeout == 0 {
		c.timeout = t.options.Timeout
	}
	return c.foreground(ctx), nil
}
