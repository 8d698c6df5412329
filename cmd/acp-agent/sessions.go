package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/detach"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/report"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/sqlite"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// archive is the stored sessions, for the commands that look after them.
type archive struct {
	*app
	store history.Store
	// recording has what is kept for undo beside the store.
	recording turn.Recording
	expiry    expiry
	runs      detach.Runs
}

// onArchive completes a command that works on the stored sessions, whether or not retain_history is set.
func (a *app) onArchive(action func(archive, context.Context) error, cmd *cobra.Command) *cobra.Command {
	cmd.RunE = a.action(func(ctx context.Context) error {
		settings, err := a.load()
		if err != nil {
			return err
		}
		store, err := newStore(settings)
		if err != nil {
			return err
		}
		err = action(archive{a, store, storedRecording(settings), expiryOf(settings), detach.In(settings.DataDir)}, ctx)
		return errors.Join(err, store.Close())
	})
	a.addSettings(cmd, "data-dir", "store")
	return cmd
}

func (a *app) sessionsCommand() *cobra.Command {
	sessions := a.onArchive(archive.list, &cobra.Command{
		Use:   "sessions [ACTION] [flags]",
		Short: "list, show, search, export, fork, delete or prune stored sessions",
		Long: `Works on the stored sessions, and without an action
lists them. The start of an ID will do if no other shares it.

The exit code is 1 if a session is unknown, open or damaged, a search finds nothing,
or work can't be applied.`,
		Args: onlySubcommands,
	})
	add := func(action func(archive, context.Context) error, use string, words cobra.PositionalArgs, short string) *cobra.Command {
		cmd := a.onArchive(action, &cobra.Command{Use: use + " [flags]", Short: short, Args: words})
		sessions.AddCommand(cmd)
		return cmd
	}
	list := add(archive.list, "list", noWords, "list them, newest first")
	search := add(archive.search, "search TEXT", someWords("the text to find"),
		"find TEXT, in any letter case, in messages, commands, diffs and output")
	add(archive.show, "show ID", oneWord("session's id"), "print the conversation, with a line for each tool call")
	export := add(archive.export, "export ID", oneWord("session's id"),
		"print all of it as Markdown, or the whole log as JSON Lines")
	add(archive.fork, "fork ID", oneWord("session's id"), "store a copy that can go on by itself, and print its id")
	add(archive.diff, "diff ID", oneWord("session's id"), "print the work in its private copy, as a patch")
	add(archive.apply, "apply ID", oneWord("session's id"), "merge that work into the project, all or nothing")
	add(archive.stop, "stop ID", oneWord("session's id"), "stop its detached run, and keep the work")
	add(archive.delete, "delete ID...", someWords("a session's id"), "erase sessions, unless they are open in an agent")
	prune := add(archive.prune, "prune --older-than AGE", noWords, "erase the sessions that were not used for AGE")

	for _, cmd := range []*cobra.Command{sessions, list, search} {
		a.addFlag(cmd, "json", "", "print an array of sessions")
	}
	for _, cmd := range []*cobra.Command{sessions, list, search, prune} {
		a.addFlag(cmd, "cwd", "DIR", "only the sessions of that directory")
	}
	a.addFlag(export, "format", "FORMAT", "markdown (default) or jsonl", "markdown", "jsonl")
	a.addFlag(prune, "older-than", "AGE", "such as 30d, 2w or 12h")
	a.addFlag(prune, "dry-run", "", "only list what would be erased")
	return sessions
}

func (a *app) runsCommand() *cobra.Command {
	cmd := a.onArchive(archive.printRuns, &cobra.Command{
		Use:   "runs SESSION [flags]",
		Short: "show the model calls of a stored session",
		Long: `Shows each run of a stored session, and each model call that it made, with its
tokens and cost. It holds no conversation content. The start of the session's id
will do; "acp-agent sessions" lists them.`,
		Args: oneWord("session's id"),
	})
	a.addFlag(cmd, "json", "", "print an array of runs, oldest first, with their receipts and evidence")
	return cmd
}

// selected is the sessions of --cwd, or all.
func (a archive) selected(ctx context.Context) (_ []history.Info, err error) {
	cwd := a.option("cwd", "")
	if cwd != "" {
		if cwd, err = filepath.Abs(cwd); err != nil {
			return nil, err
		}
	}
	return listSessions(ctx, a.store, cwd)
}

func (a archive) list(ctx context.Context) error {
	a.store = usedSessions{a.store, a.runs}
	infos, err := a.selected(ctx)
	if err != nil {
		return err
	}
	workspace.CloseLeftCopies(ctx, a.recording.Dir)
	rows := []report.Session{}
	for _, info := range infos {
		rows = append(rows, a.row(ctx, info, ""))
	}
	if len(rows) == 0 {
		a.notef("no stored sessions. An editor's are kept only with `--retain-history`.")
	}
	return a.printRows(rows)
}

func (a archive) row(ctx context.Context, info history.Info, match string) report.Session {
	current, _ := a.store.Stat(ctx, info.ID) // one that has just gone is not open
	row := report.Session{Info: info, Open: current.Held, Match: match, State: string(detach.Ended)}
	row.Unapplied = !row.Open && workspace.HasCopy(a.recording.Dir, info.ID) // an open one has its copy even without work
	// A run that has ended says nothing of a session that has gone on since.
	const slack = 2 * time.Second
	if run, known := a.runs.Status(info.ID); known && (run.State != detach.Ended || info.Updated.Before(run.Changed.Add(slack))) {
		row.State, row.Detached = string(run.State), run.Summary()
	} else if current.Held {
		events, _ := a.store.Read(ctx, info.ID) // one that can't be read has no turn that is known to run
		if slices.ContainsFunc(history.Runs(events, true), func(run history.Run) bool { return run.Status == history.RunRunning }) {
			row.State = string(detach.Running)
		}
	}
	return row
}

func (a archive) printRows(rows []report.Session) error {
	switch {
	case a.args.On("json"):
		return printJSON(a.app, rows)
	case len(rows) == 0:
		return nil
	}
	return a.print(report.Sessions(rows))
}

func (a archive) search(ctx context.Context) error {
	infos, err := a.selected(ctx)
	if err != nil {
		return err
	}
	text := strings.Join(a.args.Words, " ")
	var lacking map[string]bool
	if local, ok := a.store.(*sqlite.Store); ok {
		lacking, err = local.Without(ctx, func() func([]byte) bool { return report.MayHave(ctx, text) })
		if err != nil {
			return err
		}
	}
	rows := []report.Session{}
	var problems []error
	for _, info := range infos {
		if lacking[info.ID] {
			continue
		}
		events, err := a.store.Read(ctx, info.ID)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		problems = append(problems, err, damage(info, events))
		if excerpt, found := report.Search(events, text); found {
			rows = append(rows, a.row(ctx, info, excerpt))
		}
	}
	if len(rows) == 0 {
		problems = append(problems, fmt.Errorf("none of the %d stored sessions has that text", len(infos)))
	}
	return errors.Join(a.printRows(rows), errors.Join(problems...))
}

// damage reports the records that were left out of what was shown.
func damage(info history.Info, events []history.Event) error {
	damaged := 0
	for _, event := range events {
		if event.Damaged {
			damaged++
		}
	}
	if damaged == 0 {
		return nil
	}
	return fmt.Errorf("session %s is damaged: %d of its %d records can't be read, and were left out", info.ID, damaged, len(events))
}

// withSession prints what can be read of the one session that the arguments name.
func (a archive) withSession(ctx context.Context, write func(history.Info, []history.Event) error) error {
	info, err := findSession(ctx, a.store, a.args.Words[0])
	if err != nil {
		return err
	}
	events, err := a.store.Read(ctx, info.ID)
	if err != nil {
		return err
	}
	events = slices.DeleteFunc(events, func(e history.Event) bool { return e.Checkpoint != nil }) // they only repeat others
	if info.Held {
		a.notef("the session is open in an agent, so more may follow")
	}
	return errors.Join(write(info, events), damage(info, events))
}

func (a archive) show(ctx context.Context) error {
	return a.withSession(ctx, func(info history.Info, events []history.Event) error {
		if !info.Held {
			events = append(events, history.CutOff(events)...)
		}
		return a.print(console.Safe(report.Markdown(info, events, false)))
	})
}

func (a archive) export(ctx context.Context) error {
	switch strings.ToLower(a.option("format", "markdown")) {
	case "markdown", "md":
		return a.withSession(ctx, func(info history.Info, events []history.Event) error {
			text := report.Markdown(info, events, true)
			if console.IsTerminal(a.stdout) {
				text = console.Safe(text)
			}
			return a.print(text)
		})
	case "jsonl":
		return a.withSession(ctx, a.exportLog)
	}
	return usageErrorf("`--format` must be markdown or jsonl")
}

// exportLog writes the session's description and then its events, but not the key to its digests.
func (a archive) exportLog(info history.Info, events []history.Event) error {
	out := bufio.NewWriter(a.stdout)
	encoder := newEncoder(out)
	err := encoder.Encode(info)
	for _, event := range events {
		if err == nil && event.DigestKey == nil {
			err = encoder.Encode(event)
		}
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func (a archive) printRuns(ctx context.Context) error {
	return a.withSession(ctx, func(info history.Info, events []history.Event) error {
		runs := history.Runs(events, info.Held)
		if a.args.On("json") {
			return printJSON(a.app, runs)
		}
		return a.print(report.Runs(runs))
	})
}
