package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
)

// commandsNamed is how many of a turn's commands the reply to /undo lists.
const commandsNamed = 5

func (s *Session) undo(ctx context.Context, _ string) (turn.Reply, error) {
	last, ok := history.LastTurn(s.stream.Events())
	if !ok {
		return turn.Reply{}, errors.New("there is nothing to undo")
	}
	stopped, err := s.stopSubagents(ctx, last.Run)
	if err != nil {
		return turn.Reply{}, err
	}
	last, _ = history.LastTurn(s.stream.Events()) // with all that they did until they stopped
	s.stream.shelve(last.Run)
	lines := slices.Concat([]string{fmt.Sprintf("Undid “%s”.\n", clip.Line(last.Prompt, titleBytes))}, stopped, s.moveFiles(ctx, last, backward))
	if len(last.Commands) > 0 {
		lines = append(lines, "\nThat turn ran commands, whose effects were not undone:\n")
		for _, command := range last.Commands[:min(len(last.Commands), commandsNamed)] {
			lines = append(lines, "- "+code(command))
		}
		if more := len(last.Commands) - commandsNamed; more > 0 {
			lines = append(lines, fmt.Sprintf("- and %d more", more))
		}
	}
	return s.concludeMove(ctx, history.Event{Undo: last.Run}, lines)
}

// stopSubagents ends those that still work for a turn, since undo could never reach their later edits.
func (s *Session) stopSubagents(ctx context.Context, turnID string) (lines []string, err error) {
	for {
		tasks := s.stream.Tasks() // afresh, since one may start another before it stops
		i := slices.IndexFunc(tasks, func(t turn.Task) bool { return t.Turn == turnID && t.Subagent != "" && !t.Done })
		if i < 0 {
			return lines, nil
		}
		if err := s.stream.Stop(ctx, tasks[i].ID); err != nil {
			return nil, fmt.Errorf("nothing was undone, since %s has not stopped: %w", tasks[i].ID, err)
		}
		lines = append(lines, fmt.Sprintf("- Stopped %s: %s", tasks[i].ID, code(tasks[i].Title)))
	}
}

func (s *Session) redo(ctx context.Context, _ string) (turn.Reply, error) {
	undone, ok := history.LastUndone(s.stream.Events())
	if !ok {
		return turn.Reply{}, errors.New("there is nothing to redo")
	}
	s.stream.unshelve(undone.Run)
	lines := append([]string{fmt.Sprintf("Redid “%s”.\n", clip.Line(undone.Prompt, titleBytes))}, s.moveFiles(ctx, undone, forward)...)
	if len(undone.Commands) > 0 {
		lines = append(lines, "\nThat turn's commands were not run again.")
	}
	return s.concludeMove(ctx, history.Event{Redo: undone.Run}, lines)
}

// concludeMove comes after the files have moved. Moving them is idempotent, so
// if the process dies in between, the same command finishes the job.
func (s *Session) concludeMove(ctx context.Context, event history.Event, lines []string) (turn.Reply, error) {
	if err := s.stream.log.Stage(event); err != nil {
		return turn.Reply{}, err
	}
	s.client.Show(ctx, turn.Update{Context: new(s.engine.Context())})
	return turn.Reply{Text: strings.TrimSpace(strings.Join(lines, "\n"))}, nil
}

// moveFiles moves each of a turn's files, and returns a line on each.
func (s *Session) moveFiles(ctx context.Context, t history.Turn, way direction) []string {
	var files []fileHistory
	for _, change := range t.Changes {
		if i := slices.IndexFunc(files, func(f fileHistory) bool { return f[0].Path == change.Path }); i >= 0 {
			files[i] = files[i].with(change)
		} else {
			files = append(files, fileHistory{change})
		}
	}
	if way == backward {
		slices.Reverse(files) // so that a new directory is empty by the time its first file goes
	}
	lines := make([]string, len(files))
	root, _ := paths.Resolve("", s.workspace.Cwd) // it resolved when the session opened
	for i, file := range files {
		name := code(paths.Rebase(file[0].Path, root, "."))
		editor := editorFile{s.client.Buffers(""), paths.Rebase(file[0].Path, root, s.workspace.Cwd)}
		switch err := file.move(ctx, way, editor, s.stream.Events()); {
		case err != nil:
			lines[i] = fmt.Sprintf("- Left %s alone: %v.", name, err)
		case way == backward && file[0].Created:
			lines[i] = "- Removed " + name
		default:
			lines[i] = "- Restored " + name
		}
	}
	return lines
}
