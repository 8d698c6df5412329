package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/acpagent/acp-agent/turn"
)

// The texts are pointers, so that a call that forgot one doesn't erase anything.
type (
	writeInput struct {
		Path    string  `json:"path"`
		Content *string `json:"content"`
	}
	editInput struct {
		Path       string  `json:"path"`
		OldText    string  `json:"old_text"`
		NewText    *string `json:"new_text"`
		ReplaceAll bool    `json:"replace_all"`
	}
)

func writeSpec() turn.ToolSpec {
	return turn.ToolSpec{
		Name:        "write_file",
		Description: "Create a file and its directories, or replace all of a file that you have read. Prefer edit_file for changes.",
		Schema:      []byte(`{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}`),
	}
}

func editSpec() turn.ToolSpec {
	return turn.ToolSpec{
		Name: "edit_file",
		Description: "Replace old_text in a file. It must match exactly, without line numbers, and only once unless replace_all is set. " +
			"Line endings and encoding are kept.",
		Schema: []byte(`{"type":"object","properties":{"path":{"type":"string"},"old_text":{"type":"string"},` +
			`"new_text":{"type":"string"},"replace_all":{"type":"boolean"}},"required":["path","old_text","new_text"]}`),
	}
}

func (l *ledger) prepareWrite(ctx context.Context, env *turn.Env, in writeInput) (turn.Action, error) {
	t, err := locate(env, in.Path)
	switch {
	case err != nil:
		return turn.Action{}, err
	case in.Content == nil:
		return turn.Action{}, errors.New("content is required")
	case os.IsPathSeparator(in.Path[len(in.Path)-1]):
		return turn.Action{}, fmt.Errorf("%s names a directory; give the path of a file", in.Path)
	}
	return l.prepareChange(ctx, t, "Write", func(s snapshot) ([]byte, string, error) {
		size := counted(strings.Count(strings.TrimSuffix(*in.Content, "\n"), "\n")+min(len(*in.Content), 1), "line")
		if !s.version.exists {
			return []byte(*in.Content), fmt.Sprintf("Created %s (%s).", t.name, size), nil
		}
		if _, read := l.lastSeen(t); !read && s.current.Text != "" {
			return nil, "", fmt.Errorf("%s exists, and you have not read it. Read it first, or use edit_file", t.name)
		}
		if err := checkMasks(s.current.Text, *in.Content); err != nil {
			return nil, "", err
		}
		written, err := s.current.Rewrite(ctx, *in.Content)
		return written.Raw, fmt.Sprintf("Wrote %s (%s).", t.name, size), err
	})
}

func (l *ledger) prepareEdit(ctx context.Context, env *turn.Env, in editInput) (turn.Action, error) {
	t, err := locate(env, in.Path)
	switch {
	case err != nil:
		return turn.Action{}, err
	case in.OldText == "":
		return turn.Action{}, errors.New("old_text is required and can't be empty; to create a file or fill an empty one, use write_file")
	case in.NewText == nil:
		return turn.Action{}, errors.New("new_text is required; to delete old_text, make it an empty string")
	case in.OldText == *in.NewText:
		return turn.Action{}, errors.New("old_text and new_text are the same")
	}
	return l.prepareChange(ctx, t, "Edit", func(s snapshot) ([]byte, string, error) {
		if !s.version.exists {
			return nil, "", t.explain(fs.ErrNotExist)
		}
		edited, err := s.current.Replace(ctx, in.OldText, *in.NewText, in.ReplaceAll)
		return edited.Raw, fmt.Sprintf("Edited %s (%s).", t.name, counted(edited.Count, "replacement")), err
	})
}
