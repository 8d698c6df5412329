package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/patch"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/shell/internal/network"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// maxTimeoutSeconds is some thirty years, and keeps a larger number from overflowing.
const maxTimeoutSeconds = 1e9

type runTool struct {
	options  Extension
	commands *commands
}

type runInput struct {
	Command        string   `json:"command"`
	Cwd            string   `json:"cwd,omitempty"`
	TimeoutSeconds float64  `json:"timeout_s,omitempty"`
	Background     bool     `json:"background,omitempty" jsonschema:"For servers and long work"`
	TTY            bool     `json:"tty,omitempty" jsonschema:"Starts a job that takes input, as a REPL"`
	OutsideSandbox bool     `json:"outside_sandbox,omitempty" jsonschema:"Only if the sandbox blocked it"`
	Credentials    []string `json:"credentials,omitempty"`
}

// launch is a call of run_command that has been checked.
type launch struct {
	runInput
	dir string // as the command sees it, with its links resolved
	// line is the command as the user and the rules see it: after a cd, if it runs in another directory.
	line        string
	timeout     time.Duration
	confinement workspace.Confinement
	// granted are the credentials that it gets in the sandbox, and hosts those that they are for.
	granted, hosts []string
	showsNoSecrets bool
}

func (t runTool) tool(shell string) turn.Tool {
	description := fmt.Sprintf("Run a %s command. Each call is a new shell with no stdin. Unless a job, it times out after %g s by default.",
		shell, t.options.Timeout.Seconds())
	return turn.NewTool(turn.ToolSpec{Name: "run_command", Description: description, Kind: history.ToolExecute}, t.prepare)
}

// prepare checks a call, and decides where its command runs and how it is confined.
func (t runTool) prepare(ctx context.Context, env *turn.Env, input runInput) (turn.Action, error) {
	if err := checkCommand(input.Command); err != nil {
		return turn.Action{}, err
	}
	timeout, err := timeoutOf(input.TimeoutSeconds)
	if err != nil {
		return turn.Action{}, err
	}
	project := env.Project()
	l := launch{runInput: input, line: input.Command, timeout: timeout, confinement: workspace.Unconfined}
	access := turn.Access{Effect: turn.EffectExecute}
	if mode := env.Mode(); mode == turn.ModeAuto || env.Unasked() && mode != turn.ModeUnrestricted {
		switch err := project.CanConfine(); {
		case err != nil && env.Unasked() && !input.OutsideSandbox:
			return turn.Action{}, fmt.Errorf("the sandbox is not available: %w", err)
		case err != nil:
			access.Reason = fmt.Sprintf("Commands ask because the sandbox is not available: %v.", err)
		case input.OutsideSandbox:
			access.Outside = true
			access.Reason = "The model wants to run this outside the sandbox, with your network and all your files."
		default:
			l.confinement = workspace.Sandboxed
			access.Sandboxed = true
		}
	}

	l.dir, err = project.Resolve(cmp.Or(input.Cwd, "."))
	if err != nil {
		return turn.Action{}, fmt.Errorf("cwd: %w", err)
	}
	if root := project.Roots()[0]; l.dir != root {
		if err := checkDirectory(l.dir); err != nil {
			return turn.Action{}, err
		}
		if access.Sandboxed {
			l.dir = project.Name(l.dir)
		}
		l.line, err = inDirectory(paths.Rebase(project.ProgramPath(l.dir), project.ProgramPath(root), "."), input.Command)
		if err != nil {
			return turn.Action{}, err
		}
	}

	access.Target = l.line
	action := turn.Action{Title: l.line, Access: access}
	if access.Sandboxed {
		if err := askForCredentials(project, &l, &action); err != nil {
			return turn.Action{}, err
		}
	}
	if t.options.FreeLooking {
		considerLooking(ctx, env, &l, &action)
	}
	if l.confinement == workspace.Unconfined {
		project.Expect(l.confinement)
	}
	action.Run = func(ctx context.Context) (turn.Result, error) { return t.run(ctx, env, l) }
	return action, nil
}

func checkCommand(command string) error {
	switch {
	case strings.TrimSpace(command) == "":
		return errors.New("command is required")
	case len(command) > maxCommandBytes():
		return fmt.Errorf("the command has %d bytes, and the limit is %d; write it to a file and run that", len(command), maxCommandBytes())
	case strings.ContainsRune(command, 0):
		return errors.New("the command has a NUL in it")
	case patch.WouldRun(command):
		return errors.New("nothing ran: the shell would take this patch for a script. Send the patch alone to the tool apply_patch, or use edit_file")
	}
	return nil
}

func timeoutOf(seconds float64) (time.Duration, error) {
	if seconds < 0 {
		return 0, errors.New("timeout_s must be positive")
	}
	return time.Duration(min(seconds, maxTimeoutSeconds) * float64(time.Second)), nil
}

func checkDirectory(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cwd: %s doesn't exist", dir)
	case err != nil:
		return fmt.Errorf("cwd: %w", err)
	case !info.IsDir():
		return fmt.Errorf("cwd: %s is not a directory", dir)
	}
	return nil
}

// run starts a command that has been approved, and follows it for as long as its call does.
func (t runTool) run(ctx context.Context, env *turn.Env, l launch) (turn.Result, error) {
	project := env.Project()
	name := interpreter()
	// The user knows a project that was opened through a link by that name.
	pwd := paths.Rebase(project.ProgramPath(l.dir), project.Name(project.Roots()[0]), project.Cwd())
	script := l.Command
	if !l.TTY { // where Ctrl-C is a key like any other
		script = endingAtInterrupt(script)
	}
	shell := workspace.Command{
		Path: name, Args: interpreterArguments(name, script), Dir: l.dir, Env: append(unattended(), "PWD="+pwd),
		Terminal: l.TTY, Confinement: l.confinement, Credentials: l.granted, ShowsNoSecrets: l.showsNoSecrets,
	}
	c := &call{commands: t.commands, env: env, title: clip.Line(l.line, titleBytes), timeout: l.timeout}
	var link *network.Link
	var err error
	if l.confinement == workspace.Sandboxed && t.options.Network {
		link, err = t.commands.network().Connect(ctx, network.Caller{Env: env, Title: c.title, Hosts: l.hosts, Pause: c.clock.pause})
		if err != nil {
			return turn.Result{}, err
		}
		shell.Env = append(shell.Env, link.Variables()...)
	}
	c.command, err = t.commands.start(ctx, env, shell, link)
	if err != nil {
		return turn.Result{}, err
	}
	if !l.TTY && !l.Background {
		c.timeout = cmp.Or(c.timeout, t.options.Timeout)
		began := time.Now()
		result := c.foreground(ctx)
		result.Waited = time.Since(began) >= shortestWait && pauses(l.Command)
		return result, nil
	}

	// The call of a command on a terminal lasts until that ends or seems to wait for input. It follows the command
	// from before the job starts, or a quick one's output would go to the inbox.
	var next <-chan struct{}
	if l.TTY {
		next = c.follow(env.Conversation())
	}
	id, err := c.startJob()
	if err != nil {
		return turn.Result{}, err
	}
	started := fmt.Sprintf("Started %s.", id)
	if !l.TTY {
		return turn.Result{Text: started}, nil
	}
	c.awaitReply(ctx, env.Conversation(), next)
	result := c.newsResult(env, id)
	if c.running() {
		result.Text = lines(started, result.Text)
	}
	return result, nil
}
