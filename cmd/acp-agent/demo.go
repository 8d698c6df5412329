package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/internal/scripted"
)

const (
	demoPrompt = "The check fails. Find out why and fix it."

	demoProgram = `# Prints the total of a cart whose items are given as QUANTITYxPRICE.
total=0
for item in "$@"; do
	quantity=${item%x*}
	price=${item#*x}
	total=$((total + price))
done
echo "$total"
`
	demoCheck = `status=0
expect() {
	want=$1
	shift
	got=$(sh total.sh "$@")
	if [ "$got" = "$want" ]; then
		echo "ok    $* = $want"
	else
		echo "FAIL  $* = $got, want $want"
		status=1
	fi
}
expect 250 1x250
expect 750 3x250
expect 1100 2x250 6x100
exit $status
`
)

func (a *app) demo(ctx context.Context) error {
	root, err := os.MkdirTemp("", "acp-agent-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	project := filepath.Join(root, "cart")
	if err := errors.Join(
		os.Mkdir(project, 0o700),
		os.WriteFile(filepath.Join(project, "total.sh"), []byte(demoProgram), 0o600),
		os.WriteFile(filepath.Join(project, "check.sh"), []byte(demoCheck), 0o600),
	); err != nil {
		return err
	}
	before := runDemoCheck(ctx, project)
	if _, failed := errors.AsType[*exec.ExitError](before); !failed {
		return errors.Join(errors.New("the demo needs `sh`, and a check that fails at first"), before)
	}

	fmt.Fprintf(a.stdout, "The model in this demo is scripted: it needs no key and no network.\n"+
		"Its HTTP client, the ACP server, the tools and the project in %s are real.\n\n> %s\n\n", project, demoPrompt)
	if err := a.playDemo(ctx, root, project); err != nil {
		return err
	}
	if err := runDemoCheck(ctx, project); err != nil {
		return fmt.Errorf("the check still fails after the turn: %w", err)
	}
	return a.print("\nVerified outside the agent: check.sh failed before the turn, and passes now.\n" +
		"For a real model, run `acp-agent setup`.\n")
}

func runDemoCheck(ctx context.Context, project string) error {
	check := exec.CommandContext(ctx, "sh", "check.sh")
	check.Dir = project
	return check.Run()
}

func (a *app) playDemo(ctx context.Context, root, project string) error {
	var pace time.Duration
	if console.IsTerminal(a.stdout) {
		pace = 25 * time.Millisecond
	}
	provider, err := scripted.New(demoScript(pace)...).Listen()
	if err != nil {
		return err
	}
	defer provider.Close()

	// With no variables there is no home, and so none of the user's settings, skills or memory.
	input := config.Input{Flags: map[string]string{
		"base-url": provider.URL + "/v1", "model": "scripted", "data-dir": filepath.Join(root, "data"),
	}}
	load := func() (*config.Settings, error) { return config.Load(input) }
	settings, err := load()
	if err != nil {
		return err
	}
	h := &headless{server: newServer(settings, load, a.stderr), view: a.newView(a.stdout, a.stdout, project), cwd: project}
	h.permit = func(_ context.Context, question client.Permission) (string, error) {
		return h.view.Decide(question, client.AllowOnce, "An editor would ask you here. The demo says yes."), nil
	}
	ended, err := h.prompt(ctx, demoPrompt)
	_, _, writeErr := h.view.Close()
	return errors.Join(outcome(ended.StopReason, err, false), writeErr)
}

// demoScript says a word at each pace.
func demoScript(pace time.Duration) []scripted.Step {
	answer := func(text string, calls ...scripted.Step) scripted.Step {
		var parts []scripted.Step
		for word := range strings.SplitAfterSeq(text, " ") {
			parts = append(parts, scripted.Pause(pace), scripted.Say(word))
		}
		return scripted.Reply(append(parts, calls...)...)
	}
	check := scripted.Call("run_command", `{"command":"sh check.sh"}`)
	return []scripted.Step{
		answer("I'll run the check to see how it fails.", check),
		answer("It only passes when the quantity is 1. I'll look at where the total is made.",
			scripted.Call("grep", `{"pattern":"quantity"}`), scripted.Call("read_file", `{"path":"total.sh"}`)),
		answer("The loop reads each quantity and never uses it.",
			scripted.Call("edit_file", `{"path":"total.sh","old_text":"total + price","new_text":"total + quantity * price"}`)),
		answer("Now the check again.", check),
		answer("I changed total.sh to multiply each price by its quantity."),
	}
}
