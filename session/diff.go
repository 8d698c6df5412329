package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/markdown"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/session/internal/restore"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// diffBytes bounds the patches in the reply to /diff. Files past that are only named, up to diffNames of them.
	diffBytes = 128 << 10
	diffNames = 200
	// comparedBytes is the size of the largest file whose lines are compared.
	comparedBytes = 4 << 20
)

// diff shows the net effect of the turns that are not undone.
func (s *Session) diff(ctx context.Context, _ string) (turn.Reply, error) {
	events, err := s.stream.log.Outline(ctx, 0)
	if err != nil {
		return turn.Reply{}, err
	}
	var changes []history.FileChange
	var watched []history.Watched
	unwatchedCommands := 0
	for _, t := range history.Turns(events) {
		changes = append(changes, t.Changes...)
		watched = append(watched, t.Watched...)
		unwatchedCommands += len(t.Commands)
	}
	root := s.root()
	var shown, named []string
	room := diffBytes
	for compared := range s.project(ctx).Compare(changes) {
		if ctx.Err() != nil {
			return turn.Reply{}, cancelled(ctx)
		}
		name := filepath.ToSlash(strings.ToValidUTF8(paths.Rebase(compared.Path, root, "."), "\uFFFD"))
		heading := code(name) + " " + whatHappened(compared)
		patch, fits := "", true
		if len(named) < diffNames {
			patch, fits = patchOf(name, compared, room)
		}
		if !fits {
			heading += " Its diff is too long to show here."
		}
		if patch == "" {
			named = append(named, "- "+heading)
			continue
		}
		room -= len(patch)
		shown = append(shown, heading+"\n\n"+markdown.Block("diff", patch))
	}
	opening := fmt.Sprintf("This session has changed %s.", counted(len(shown)+len(named), "file"))
	if len(shown)+len(named) == 0 {
		opening = "This session has changed no file."
	}
	if unwatchedCommands > 0 {
		opening += fmt.Sprintf(" That leaves out %s whose changes are not on record.", counted(unwatchedCommands, "command"))
	}
	reply := sections(opening, sections(shown...), strings.Join(firstOf(named, diffNames), "\n"), jobsOf(watched))
	return turn.Reply{Text: s.engine.Secrets().Redact(reply)}, nil
}

func whatHappened(c restore.Comparison) string {
	before, after := c.Before, c.After
	switch {
	case c.Unknown != nil:
		return fmt.Sprintf("can't be compared whole: %v.", c.Unknown)
	case after.Mode.Type() == fs.ModeSymlink:
		return fmt.Sprintf("is now a link to %s.", code(text.Show(after.Content)))
	case !before.Exists:
		return "is new."
	case !after.Exists:
		return "was deleted."
	case before.Mode != after.Mode && before.Mode.Perm() != 0 && after.Mode != 0:
		return fmt.Sprintf("was changed, and its mode went from %s to %s.", code(before.Mode.String()), code(after.Mode.String()))
	default:
		return "was changed."
	}
}

// patchOf is empty if there are no lines to show, or if they don't fit in room bytes.
func patchOf(name string, c restore.Comparison, room int) (patch string, fits bool) {
	var out strings.Builder
	for _, span := range c.Spans {
		if removed, inserted, err := asText(span.Removed, span.Inserted); err == nil {
			fmt.Fprintf(&out, "@@ at byte %d @@\n%s%s", span.Offset, marked("-", removed), marked("+", inserted))
		}
	}
	before, after, err := asText(c.Before.Content, c.After.Content)
	if err == nil && c.Before.Mode.IsRegular() && c.After.Mode.IsRegular() {
		edits, fits := editsWithin(before, after, room)
		if !fits {
			return "", false
		}
		unified, _ := udiff.ToUnified(label("a/"+name, c.Before), label("b/"+name, c.After), before, edits, udiff.DefaultContextLines) // the edits are before's own
		out.WriteString(unified)
	}
	if out.Len() > room {
		return "", false
	}
	return out.String(), true
}

// editsWithin stops comparing once the changed lines alone are over room bytes.
func editsWithin(before, after string, room int) (edits []udiff.Edit, fits bool) {
	for edit := range text.ChangedLines(before, after) {
		room -= edit.End - edit.Start + len(edit.New)
		if room < 0 {
			return nil, false
		}
		edits = append(edits, edit)
	}
	return edits, true
}

var errNotText = errors.New("it is binary, or too large to compare")

func asText(before, after []byte) (string, string, error) {
	if max(len(before), len(after)) > comparedBytes {
		return "", "", errNotText
	}
	old, wasText := text.Decode(before)
	now, isText := text.Decode(after)
	if !wasText || !isText {
		return "", "", errNotText
	}
	return old.Text, now.Text, nil
}

func label(name string, version restore.Version) string {
	if !version.Exists {
		return "/dev/null"
	}
	return name
}

func marked(mark, lines string) string {
	var out strings.Builder
	for line := range strings.Lines(lines) {
		out.WriteString(mark + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}
