package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/history"
)

// follower is the user's side of a run, on any connection: it shows the turn, answers its questions, and reports.
// Call open for the options of the connection, then follow, and report whatever became of those.
type follower struct {
	app    *app
	result *runResult
	stream *jsonLines // nil without --stream-json
	cwd    string
	view   *console.View
	screen *console.Screen
	// conversation is set for chat. canLeave lets Ctrl-D end the watching of a turn outside one.
	conversation, canLeave bool
	// took is how long the last turn was watched, and command is set if it was a slash command.
	took    time.Duration
	command bool
	// unsent is what was typed during a turn, and didn't steer it.
	unsent  []string
	refused refusals
	// detached stands in the user's place if the run has a process of its own.
	detached *detached
	// hooks are the user's, for news of the session with that id.
	hooks     []config.Hook
	sessionID string
}

func (a *app) newFollower() *follower {
	f := &follower{app: a, result: newRunResult()}
	if a.args.On("stream-json") {
		f.stream = &jsonLines{encoder: newEncoder(a.stdout)}
	}
	return f
}

// open takes the terminal, and returns the options of a connection whose session, which works in cwd, is to be shown.
func (f *follower) open(cwd string) client.Options {
	a := f.app
	answer, onScreen := io.Writer(a.stdout), console.IsTerminal(a.stdout)
	switch {
	case f.stream != nil || a.args.On("json"):
		answer, onScreen = io.Discard, false
	case f.wantsOutput():
		answer, onScreen = a.stderr, true
	}
	// What reads a pipe may show it on this terminal as it comes, and if it is a pager, it reads the keyboard too.
	piped := isPipe(a.stdout)
	f.cwd = cwd
	f.screen = console.OpenScreen(console.ScreenOptions{
		Out: a.stderr, Keyboard: a.keyboard(), Cwd: cwd, Interrupt: a.interrupt, CanLeave: f.conversation || f.canLeave,
		SharedOut:      piped && answer == a.stdout || f.stream != nil && (piped || console.IsTerminal(a.stdout)),
		SharedKeyboard: piped,
	})
	a.screen.Store(f.screen)
	f.view = f.screen.NewView(answer, onScreen)

	options := client.Options{Update: f.update, Permission: a.permitter(f.view, &f.refused)}
	if f.detached != nil {
		options.Permission, options.Form = f.detached.Permit, f.detached.Fill
	} else if f.screen.CanAsk() {
		options.Form = func(ctx context.Context, form client.Form) (client.FormAnswer, error) {
			return f.view.Fill(ctx, form, f.screen)
		}
	}
	return options
}

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}

func (f *follower) update(update client.Update) {
	if f.stream != nil {
		f.stream.update(update)
	}
	f.show(update)
}

func (f *follower) show(update client.Update) {
	if f.detached != nil {
		f.detached.Update(update)
	}
	f.view.Update(update)
}

// follow sends the prompt, and shows its turn. The end of ctx cancels that as an editor would, so that it is
// recorded as cancelled.
func (f *follower) follow(ctx context.Context, session *client.Session, prompt string) error {
	content := []client.Content{client.Text(prompt)}
	if f.conversation {
		content = f.screen.Content(prompt)
	}
	if f.detached != nil {
		if err := f.detached.begin(ctx, f.cwd, prompt, session); err != nil {
			return err
		}
	}
	ended, err := f.watch(ctx, func(ctx context.Context) (client.Result, error) { return session.Prompt(ctx, content...) }, session)
	f.command = f.screen.IsCommand(prompt)
	return f.conclude(session, ended, err)
}

// watch shows a turn until wait returns its end, and steers the sessions with what is typed. wait's context ends at
// Ctrl-C, at Ctrl-D if the user can leave, and at the timeout. If the turn was cancelled for one of those, that is the error.
func (f *follower) watch(
	ctx context.Context, wait func(context.Context) (client.Result, error), sessions ...*client.Session,
) (ended client.Result, err error) {
	if limit, _ := f.app.timeout(); limit > 0 { // a bad one was refused at the start
		var stop func()
		ctx, stop = context.WithTimeoutCause(ctx, limit, exitError{fmt.Errorf("the turn timed out after %s", limit), exitStopped})
		defer stop()
	}
	started := time.Now()
	unsent, cause := f.screen.Watch(ctx, func(ctx context.Context) { ended, err = wait(ctx) }, sessions...)
	f.took = max(time.Since(started), 1)
	f.unsent = append(f.unsent, unsent...)
	if ended.StopReason == client.StopCancelled {
		err = cmp.Or(err, cause)
	}
	return ended, err
}

// conclude fills in the result of a turn that has ended. If several things went wrong, the error is that of the first
// in this order, since it sets the exit code: the output, the turn's end, a question, the schema, the verdict.
func (f *follower) conclude(session *client.Session, ended client.Result, err error) error {
	calls, writeErr := f.result.collect(ended, f.view, f.cwd)
	allowTestChanges := f.conversation || f.app.args.On("allow-test-changes")
	verdict := verdictError(f.result, ended.Outcome, &f.refused, modeOf(session), allowTestChanges)
	return cmp.Or(writeErr, stopError(ended.StopReason, err), f.questionError(calls), f.outputError(), verdict)
}

// report prints the result of a run that ended with err, and returns the command's error.
func (f *follower) report(err error) error {
	a, result := f.app, f.result
	result.ExitCode = exitCode(err)
	if err != nil {
		result.Error = err.Error()
	}
	f.sayGoodbye(err)
	a.closeScreen()
	switch {
	case f.stream != nil:
		return errors.Join(err, f.stream.end(result))
	case a.args.On("json"):
		return errors.Join(err, printJSON(a, result))
	case result.Output != nil:
		return errors.Join(err, printJSON(a, result.Output))
	}
	return err
}

// permitter asks on the terminal. Without one it rejects, and notes that.
func (a *app) permitter(view *console.View, refused *refusals) func(context.Context, client.Permission) (string, error) {
	screen := a.screen.Load()
	return func(ctx context.Context, question client.Permission) (string, error) {
		if screen.CanAsk() {
			return view.Permit(ctx, question, screen)
		}
		if console.IsProposal(question) {
			// Whoever runs a script in plan mode wants the plan, so nothing was refused.
			return view.Decide(question, client.RejectOnce, "The plan was not carried out, since there is no terminal to ask on."), nil
		}
		if call := question.ToolCall; call.Name == "" && call.Kind == string(history.ToolOther) {
			// No tool asks, and nothing is to run: the agent offers something beyond the task, as /init does.
			return view.Decide(question, client.RejectOnce, "This was left undone, since there is no terminal to ask on."), nil
		}
		refused.note(question)
		return view.Decide(question, client.RejectOnce, refusalNote(question)), nil
	}
}

// refusalNote names the rules that the user could have saved, since a script needs those.
func refusalNote(question client.Permission) string {
	note := "Refused: this needs permission, and there is no terminal to ask on."
	for _, option := range question.Options {
		if len(option.Rules) > 0 {
			return note + " To allow it: " + strings.Join(option.Rules, ", ")
		}
	}
	return note
}

// keyboard is nil unless a person can both see a question and answer it.
func (a *app) keyboard() *os.File {
	switch {
	case !console.IsTerminal(a.stderr):
		return nil
	case console.IsTerminal(a.stdin):
		return a.stdin
	case len(a.args.Words) == 0 || a.args.Words[len(a.args.Words)-1] != "-":
		return nil
	}
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	keyboard, _ := os.Open(device) // nil if there is none; open until the process ends
	return keyboard
}
