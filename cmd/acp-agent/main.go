// Command acp-agent is a coding agent for editors that speak the Agent Client Protocol.
// Without arguments it serves the protocol on stdio, or on a terminal holds a conversation;
// `acp-agent --help` lists the rest.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/logqueue"
)

const programName = "acp-agent"

// version is set for a release with -ldflags "-X main.version=...".
var version = "0.3.0"

// The exit codes.
const (
	exitFailure      = 1
	exitUsage        = 2 // a bad command line or setting, or no key
	exitStopped      = 3 // a turn hit a limit or was refused
	exitNotAllowed   = 4 // a turn needed permission, and there was no terminal to ask on
	exitCheckFailed  = 5
	exitChangedTests = 6 // the check passed, but not with the tests as they were
	exitInterrupted  = 130
)

var errInterrupted = console.ErrInterrupted

// exitError is an error with an exit code other than [exitFailure].
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

// app is one invocation.
type app struct {
	stdin, stdout, stderr *os.File
	args                  config.Args
	// settingFlags are the flags of all settings, which the commands share.
	settingFlags *pflag.FlagSet
	// queue stands before stderr in a server, and is nil in other commands.
	queue *logqueue.Writer
	// screen stands before stderr once a turn is being shown, and conversing is set while Ctrl-C is for it alone.
	screen     atomic.Pointer[console.Screen]
	conversing atomic.Bool
	// interrupt does what a signal does.
	interrupt func()
	// retainByDefault is what retain_history is if nothing sets it.
	retainByDefault bool
}

func main() {
	paceCollector(isDetached(os.Args[1:]))
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Stdout = os.Stderr // so that no library's stray print reaches the protocol
	err := a.execute(os.Args[1:])
	if err != nil {
		a.notef("%v", err)
	}
	if a.queue != nil {
		a.queue.Flush(time.Second)
	}
	os.Exit(exitCode(err))
}

func exitCode(err error) int {
	coded, hasCode := errors.AsType[exitError](err)
	switch {
	case err == nil:
		return 0
	case hasCode:
		return coded.code
	case errors.Is(err, errInterrupted), errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	return exitFailure
}

// interruptible returns a context that a signal ends. If the process is still there
// after a grace period, as when stderr is blocked, it exits with code.
func (a *app) interruptible(code int) context.Context {
	const grace = 8 * time.Second
	ctx, cancel := context.WithCancelCause(context.Background())
	a.interrupt = func() { cancel(errInterrupted) }
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case received := <-signals:
				if received == os.Interrupt && a.conversing.Load() {
					go a.screen.Load().Interrupt() // a terminal that is stuck must not hold up the next signal
				} else {
					a.interrupt()
				}
			}
		}
		time.Sleep(grace)
		if screen := a.screen.Load(); screen != nil {
			screen.Restore()
		}
		os.Exit(code)
	}()
	return ctx
}

// closeScreen gives the terminal back, if a screen has it.
func (a *app) closeScreen() {
	if screen := a.screen.Load(); screen != nil {
		screen.Close()
	}
}

// survivePipes makes a write to a closed stdout or stderr an error, not the end of the process.
// Ignoring the signal would do that too, but child processes would inherit it.
func survivePipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// load reads the settings afresh. Beside an error, it returns those that could be read.
func (a *app) load() (*config.Settings, error) {
	settings, err := config.Load(config.Input{
		Flags: a.args.Flags, Earlier: a.args.Earlier, Environ: os.Environ(), RetainByDefault: a.retainByDefault,
	})
	settings.TrustProject = a.args.On("trust-project")
	if err := errors.Join(a.args.Err, err); err != nil {
		return settings, exitError{err, exitUsage}
	}
	return settings, nil
}

// log is where logs and notes go.
func (a *app) log() io.Writer {
	if a.queue != nil {
		return a.queue
	}
	return aboveScreen{a}
}

// aboveScreen writes to stderr, and keeps clear of the screen whenever there is one.
type aboveScreen struct{ *app }

func (a aboveScreen) Write(text []byte) (int, error) {
	if screen := a.screen.Load(); screen != nil {
		return screen.Write(text)
	}
	return a.stderr.Write(text)
}

// notef tells the user something on stderr.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.log(), programName+": "+console.Safe(fmt.Sprintf(format, args...)))
}

// print writes a command's result.
func (a *app) print(text string) error {
	a.closeScreen()
	_, err := a.stdout.WriteString(text)
	return err
}

// option returns a flag's value, or fallback.
func (a *app) option(name, fallback string) string { return cmp.Or(a.args.Flags[name], fallback) }
