package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/detach"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/hooks"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/workspace"
)

const (
	// detachedCommand is the whole command line of a detached run's process.
	detachedCommand = "detached-run"
	maxDetachedRuns = 32
)

func isDetached(arguments []string) bool { return slices.Equal(arguments, []string{detachedCommand}) }

// order is what a detached run is to do. With its starter's flags and environment, it has the same rights.
type order struct {
	Flags   map[string]string
	Earlier map[string][]string
	Prompt  string
	// Fork is set for /detach.
	Fork *fork
}

// fork is the conversation that a detached run goes on with, and what its editor had added.
type fork struct {
	Of     string
	Events []history.Event
	Added  client.Setup
}

// start returns the id of the run's session, once that has its copy of the project.
func (o order) start(ctx context.Context) (string, error) {
	encoded, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	receipt, err := detach.Start(ctx, detachedCommand, encoded)
	if err == nil && receipt.Error != "" {
		err = exitError{errors.New(receipt.Error), receipt.ExitCode}
	}
	return receipt.SessionID, err
}

// runDetached is `run --detach`.
func (a *app) runDetached(ctx context.Context) error {
	var receipt detach.Receipt
	prompt, err := a.readPrompt(ctx)
	if err == nil {
		receipt.SessionID, err = order{Flags: a.args.Flags, Earlier: a.args.Earlier, Prompt: prompt}.start(ctx)
	}
	switch {
	case err != nil:
		return a.newFollower().report(err)
	case a.args.On("json") || a.args.On("stream-json"):
		return printJSON(a, receipt)
	case console.IsTerminal(a.stderr):
		defer a.notef("it goes on alone. To follow it: `acp-agent attach %.8[1]s`. To stop it: `acp-agent sessions stop %.8[1]s`", receipt.SessionID)
	}
	return a.print(receipt.SessionID + "\n")
}

// handOver is /detach.
func (a *app) handOver(ctx context.Context, h session.Handover) (string, error) {
	o := order{Flags: maps.Clone(a.args.Flags), Earlier: maps.Clone(a.args.Earlier), Prompt: h.Prompt}
	// --trust-project was given for the files as they were then, and the run reads them anew.
	for _, flag := range []string{"resume", "continue", "mode", "model", "effort", "check", "cwd", "trust-project"} {
		delete(o.Flags, flag)
		delete(o.Earlier, flag)
	}
	for flag, value := range map[string]string{
		"mode": string(h.Settings.Mode), "cwd": h.Workspace.Cwd, "check": cmp.Or(h.Check, "off"), "model": h.Settings.Model, "effort": h.Settings.Effort,
	} {
		if value != "" && value != turn.DefaultEffort {
			o.Flags[flag] = value
		}
	}
	// The fork is named after its prompt, or a list of threads would have two that look the same.
	events := slices.DeleteFunc(slices.Clone(h.Events), func(e history.Event) bool { return e.Title != "" })
	if !a.retainByDefault {
		dropAllButDenials(events)
	}
	o.Fork = &fork{Of: h.Workspace.SessionID, Events: events, Added: addedTo(h.Workspace)}
	id, err := o.start(ctx)
	if err != nil {
		return "", fmt.Errorf("nothing was detached: %w", err)
	}
	return fmt.Sprintf("That goes on as session `%.8[1]s`, in a private copy of the project as it is saved now. You can close the editor.\n\n"+
		"To follow it, open its thread, or run `acp-agent attach %.8[1]s`. When it has ended, `/apply %.8[1]s` merges its work.", id), nil
}

// dropAllButDenials is for an editor's session that began in a terminal. Of the guards that it had there, only the deny
// rules hold in the editor (see [guardsOf]), so the run must not get back the allow rules and the budgets.
func dropAllButDenials(events []history.Event) {
	for i, event := range events {
		if event.Guards != nil {
			events[i].Guards = &history.Guards{Deny: event.Guards.Deny}
		}
	}
}

// addedTo returns what the editor has added to a session.
func addedTo(w turn.Workspace) client.Setup {
	added := client.Setup{AdditionalDirectories: w.Dirs, SystemPrompt: w.SystemPrompt, ReplacePrompt: w.ReplacePrompt}
	for _, server := range w.MCPServers {
		added.MCPServers = append(added.MCPServers, client.MCPServer{
			Name: server.Name, Command: server.Command, Args: server.Args, Env: byName(server.Env),
			URL: server.URL, Headers: byName(server.Headers), SSE: server.Transport == "sse",
		})
	}
	return added
}

func byName(variables []turn.Variable) map[string]string {
	values := make(map[string]string)
	for _, variable := range variables {
		values[variable.Name] = variable.Value
	}
	return values
}

// detached is what a run has in place of a terminal.
type detached struct {
	*detach.Hub
	// fork is nil once the run has begun.
	fork *fork
	// answer gives the starter its receipt. Only the first call counts.
	answer func(detach.Receipt)
}

// workDetached is the process of a detached run. It is `run --isolated`, with a hub in the user's place.
func (a *app) workDetached(ctx context.Context) error {
	survivePipes()
	defer a.closeScreen()
	var o order
	if err := json.NewDecoder(a.stdin).Decode(&o); err != nil || o.Flags == nil {
		return usageErrorf("this command is for `acp-agent run --detach` to start")
	}
	o.Flags["isolated"] = "true"
	o.Flags["json"] = "true"
	delete(o.Flags, "stream-json")
	a.args = config.Args{Flags: o.Flags, Earlier: o.Earlier, Words: []string{o.Prompt}}

	starter := a.stdout
	a.stdout = a.stderr // which leads nowhere
	var once sync.Once
	answer := func(receipt detach.Receipt) {
		once.Do(func() {
			_ = json.NewEncoder(starter).Encode(receipt) // the run goes on even if its starter has gone
			_ = starter.Close()
		})
	}
	f := a.newFollower()
	var notifying sync.WaitGroup
	defer notifying.Wait()
	asked := func(question string) {
		notifying.Go(func() { f.notify(ctx, hooks.News{State: string(detach.Waiting), Message: question}) })
	}
	f.detached = &detached{Hub: &detach.Hub{Stop: a.interrupt, Asked: asked}, fork: o.Fork, answer: answer}
	err := f.report(a.runTurn(ctx, f))
	answer(detach.Receipt{Error: cmp.Or(f.result.Error, "the run ended before it began"), ExitCode: exitCode(err)})
	return errors.Join(err, f.publish(ctx, err))
}

// prepare refuses a run that can't be had before anything is copied, and stores its fork.
func (d *detached) prepare(ctx context.Context, h *headless) (err error) {
	if err := detach.Available(ctx); err != nil {
		return err
	}
	d.Runs = detach.In(h.server.started.DataDir)
	if d.Runs.Alive() >= maxDetachedRuns {
		return fmt.Errorf("%d runs are detached, which is the limit; `acp-agent sessions` lists them", maxDetachedRuns)
	}
	h.replay = true // for the followers
	if d.fork != nil {
		h.added = d.fork.Added
		original := history.Info{ID: d.fork.Of, Cwd: h.cwd}
		h.sessionID, err = storeFork(ctx, h.server.Store, h.server.Recording, original, d.fork.Events)
	}
	return err
}

// abandon erases the fork of a run that never began, since its starter is told that nothing was detached.
func (d *detached) abandon(ctx context.Context, h *headless) {
	if d.fork == nil || h.sessionID == "" {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if h.server.Store.Delete(ctx, h.sessionID) == nil { // the starter is told the first failure, which says more
		_ = workspace.Forget(ctx, h.server.Recording.Dir, h.sessionID)
	}
}

// begin lets the starter go.
func (d *detached) begin(ctx context.Context, cwd, prompt string, sessions ...*client.Session) error {
	if err := d.Begin(ctx, cwd, prompt, sessions...); err != nil {
		return err
	}
	d.fork = nil
	d.answer(detach.Receipt{SessionID: sessions[0].ID})
	return nil
}

// publish tells the followers, if the run is detached, and then the notify hooks, how it ended.
func (f *follower) publish(ctx context.Context, runErr error) (err error) {
	verdict := f.ending(runErr)
	if f.detached != nil {
		if f.result.merged != "" {
			f.detached.Note(f.result.merged)
		}
		ending := detach.Ending{Verdict: verdict, Took: f.took, SessionID: f.result.SessionID, Applied: f.result.Applied}
		ending.Result, err = json.Marshal(f.result)
		err = errors.Join(err, f.detached.End(ending))
	}
	if f.took > 0 {
		f.notify(context.WithoutCancel(ctx), hooks.News{State: string(detach.Ended), Message: verdict, ExitCode: &f.result.ExitCode})
	}
	return err
}

func (f *follower) notify(ctx context.Context, news hooks.News) {
	news.SessionID, news.Cwd = f.sessionID, f.cwd
	if err := hooks.Notify(ctx, f.hooks, news); err != nil {
		f.app.notef("%v", err)
	}
}
