package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/session/internal/restore"
	"github.com/acpagent/acp-agent/turn"
)

// turnsOffered is how many of the latest turns /rewind lists. An earlier one can still be named by its number.
const turnsOffered = 50

func (s *Session) undo(ctx context.Context, _ string) (turn.Reply, error) {
	events, err := s.stream.log.Outline(ctx, 1)
	if err != nil {
		return turn.Reply{}, err
	}
	last, ok := history.LastTurn(events)
	if !ok {
		return turn.Reply{}, errors.New("there is nothing to undo")
	}
	return s.takeBack(ctx, []history.Turn{last}, "/undo")
}

func (s *Session) rewind(ctx context.Context, argument string) (turn.Reply, error) {
	events, err := s.stream.log.Outline(ctx, 0)
	if err != nil {
		return turn.Reply{}, err
	}
	turns := history.Turns(events)
	if len(turns) == 0 {
		return turn.Reply{}, errors.New("there is no turn to go back to")
	}
	if argument == "" {
		choices := listTurns(turns)
		answer, err := s.client.Ask(ctx, turn.Question{Text: "Go back to before which turn?", Choices: choices})
		switch {
		case errors.Is(err, turn.ErrDeclined):
			return turn.Reply{Text: "Nothing was taken back."}, nil
		case err != nil:
			return turn.Reply{Text: strings.Join(choices, "\n") + "\n\n`/rewind N` returns the files and the conversation to before turn N."}, nil
		}
		argument, _, _ = strings.Cut(strings.TrimSpace(answer), ". ")
	}
	number, err := strconv.Atoi(argument)
	if err != nil || number < 1 || number > len(turns) {
		return turn.Reply{}, fmt.Errorf("there is no turn %s; give a number from 1 to %d, or none for a list", code(argument), len(turns))
	}
	return s.takeBack(ctx, turns[number-1:], fmt.Sprintf("/rewind %d", number))
}

func listTurns(turns []history.Turn) []string {
	var lines []string
	for i := max(len(turns)-turnsOffered, 0); i < len(turns); i++ {
		line := fmt.Sprintf("%d. %s", i+1, clip.Line(turns[i].Prompt, titleBytes))
		if changed := countFiles(turns[i].Changes); changed > 0 {
			line += fmt.Sprintf(" (%s changed)", counted(changed, "file"))
		}
		lines = append(lines, line)
	}
	return lines
}

func countFiles(changes []history.FileChange) int {
	files := make(map[string]bool)
	for _, change := range changes {
		if !change.IsDir() {
			files[change.Path] = true
		}
	}
	return len(files)
}

// takeBack undoes turns, which are the latest. command is how to ask for it again.
func (s *Session) takeBack(ctx context.Context, turns []history.Turn, command string) (turn.Reply, error) {
	report := s.newMoveReport(restore.Backward)
	if err := s.stopSubagents(ctx, turns, report); err != nil {
		return turn.Reply{}, err
	}
	past, err := s.stream.log.Outline(ctx, len(turns)) // afresh, with all that subagents did until they stopped
	if err != nil {
		return turn.Reply{}, err
	}
	all := history.Turns(past)
	turns = all[max(len(all)-len(turns), 0):]
	var events []history.Event
	for _, t := range slices.Backward(turns) {
		if !report.add(s.move(ctx, t.Changes, restore.Backward)) {
			return report.unfinished(ctx, command)
		}
		events = append(events, history.Event{Undo: t.Run})
	}
	for _, t := range turns {
		s.stream.shelve(t.Run)
	}
	return s.concludeMove(ctx, events, report.finished(turns))
}

// stopSubagents ends those that still work for the turns, since undo could never reach their later edits.
func (s *Session) stopSubagents(ctx context.Context, turns []history.Turn, report *moveReport) error {
	atWork := func(task turn.Task) bool {
		return task.Subagent != "" && !task.Done && slices.ContainsFunc(turns, func(t history.Turn) bool { return t.Run == task.Turn })
	}
	for {
		tasks := s.stream.Tasks() // afresh, since one may start another before it stops
		i := slices.IndexFunc(tasks, atWork)
		if i < 0 {
			return nil
		}
		if err := s.stream.Stop(ctx, tasks[i].ID); err != nil {
			return fmt.Errorf("nothing was undone, since %s has not stopped: %w", tasks[i].ID, err)
		}
		report.stopped = append(report.stopped, fmt.Sprintf("- Stopped %s: %s", tasks[i].ID, code(tasks[i].Title)))
	}
}

func (s *Session) redo(ctx context.Context, _ string) (turn.Reply, error) {
	past, err := s.stream.log.Outline(ctx, 1)
	if err != nil {
		return turn.Reply{}, err
	}
	turns := history.LastRewound(past)
	if len(turns) == 0 {
		return turn.Reply{}, errors.New("there is nothing to redo")
	}
	report := s.newMoveReport(restore.Forward)
	var events []history.Event
	for _, t := range turns {
		if !report.add(s.move(ctx, t.Changes, restore.Forward)) {
			return report.unfinished(ctx, "/redo")
		}
		events = append(events, history.Event{Redo: t.Run})
	}
	for _, t := range turns {
		s.stream.unshelve(t.Run)
	}
	return s.concludeMove(ctx, events, report.finished(turns))
}

// concludeMove comes after all files have moved. Moving them is idempotent, so
// if a write fails or the process dies before this, the same command finishes the job.
func (s *Session) concludeMove(ctx context.Context, events []history.Event, text string) (turn.Reply, error) {
	if err := s.stream.log.Stage(events...); err != nil {
		return turn.Reply{}, err
	}
	s.client.Show(ctx, turn.Update{Context: new(s.engine.Context())})
	return turn.Reply{Text: text}, nil
}

// root returns the working directory as changes name it, with links resolved.
func (s *Session) root() string {
	root, _ := paths.Resolve("", s.workspace.Cwd) // it resolved when the session opened
	return root
}

func (s *Session) move(ctx context.Context, changes []history.FileChange, way restore.Direction) []restore.Outcome {
	defer s.engine.AfterUndo(changes)
	return s.project(ctx).Move(ctx, changes, way)
}

func (s *Session) project(ctx context.Context) restore.Project {
	var project restore.Project
	project.Events = sync.OnceValue(func() []history.Event {
		events, _ := s.stream.log.Outline(ctx, 0) // without them, a file with unsaved text is only left alone
		return events
	})
	project.Kept = func(ref string) ([]byte, error) { return s.engine.Kept(context.WithoutCancel(ctx), ref) }
	// An editor that opened the project through a link knows its files by that path.
	root := s.root()
	buffers := s.client.Buffers("")
	if buffers.Read != nil {
		project.Editor.Read = func(ctx context.Context, path string) (string, error) {
			return buffers.Read(ctx, paths.Rebase(path, root, s.workspace.Cwd))
		}
	}
	if buffers.Write != nil {
		project.Editor.Write = func(ctx context.Context, path, text string) error {
			return buffers.Write(ctx, paths.Rebase(path, root, s.workspace.Cwd), text)
		}
	}
	return project
}
