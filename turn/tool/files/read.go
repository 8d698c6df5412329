package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/media"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/turn"
)

type readInput struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func readSpec() turn.ToolSpec {
	return turn.ToolSpec{
		Name:        "read_file",
		Description: "Read a text file with line numbers, view an image or PDF, or list a directory. Paths are absolute or relative to the working directory.",
		Schema: []byte(`{"type":"object","properties":{"path":{"type":"string"},` +
			`"offset":{"type":"integer","description":"First line, from 1"},` +
			`"limit":{"type":"integer","description":"Most lines"}},"required":["path"]}`),
		Concurrent: true,
	}
}

func (l *ledger) prepareRead(_ context.Context, env *turn.Env, in readInput) (turn.Action, error) {
	t, err := locate(env, in.Path)
	if err != nil {
		return turn.Action{}, err
	}
	if in.Offset < 0 || in.Limit < 0 {
		return turn.Action{}, errors.New("offset and limit can't be negative")
	}
	p := pager{first: max(in.Offset, 1), limit: cmp.Or(in.Limit, defaultLines), room: room(env)}
	title := "Read " + code(t.name)
	if in.Limit > 0 {
		title += fmt.Sprintf(" (%s from line %d)", counted(in.Limit, "line"), p.first)
	} else if p.first > 1 {
		title += fmt.Sprintf(" (from line %d)", p.first)
	}
	return turn.Action{
		Title: title, Kind: history.ToolRead,
		Locations: []history.Location{{Path: t.path, Line: in.Offset}},
		Access:    turn.Access{Effect: turn.EffectRead, Target: t.path},
		Run:       func(ctx context.Context) (turn.Result, error) { return l.read(ctx, t, p) },
	}, nil
}

func (l *ledger) read(ctx context.Context, t target, p pager) (turn.Result, error) {
	if err := t.confirm(); err != nil {
		return turn.Result{}, err
	}
	info, err := os.Stat(t.path)
	switch {
	case err == nil && info.IsDir():
		return list(ctx, t, p)
	case err == nil && info.Size() > smallBytes:
		return l.readLarge(ctx, t, p)
	}
	s, err := l.load(ctx, t)
	switch {
	case err != nil:
		return turn.Result{}, err
	case !s.version.exists:
		return turn.Result{}, t.explain(fs.ErrNotExist)
	case s.binary, media.IsPDF(s.onDisk.Raw): // a PDF may be all ASCII
		return describeBinary(ctx, t.name, bytes.NewReader(s.onDisk.Raw), s.info.Size())
	}
	note := s.note(p.room / 4)
	p.room -= len(note)
	result, err := p.page(ctx, strings.NewReader(s.current.Text))
	if err == nil {
		l.see(t, s.version)
		result.Text = note + result.Text
	}
	return result, err
}

func (l *ledger) readLarge(ctx context.Context, t target, p pager) (turn.Result, error) {
	file, info, err := disk.Open(t.path)
	if err != nil {
		return turn.Result{}, t.explain(err)
	}
	defer file.Close()
	content := bufio.NewReaderSize(file, text.SampleBytes)
	head, err := content.Peek(text.SampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return turn.Result{}, err
	}
	encoding, isText := text.Sniff(head)
	if !isText || media.IsPDF(head) {
		return describeBinary(ctx, t.name, content, info.Size())
	}
	_, _ = content.Discard(encoding.Mark) // it is in the buffer
	result, err := p.page(ctx, encoding.Reader(content))
	if err == nil {
		l.see(t, versionOfLarge(info))
	}
	return result, err
}

func list(ctx context.Context, t target, p pager) (turn.Result, error) {
	if err := t.searchable(); err != nil {
		return turn.Result{}, err
	}
	entries, err := os.ReadDir(t.path)
	if err != nil {
		return turn.Result{}, err
	}
	var names strings.Builder
	for _, entry := range entries {
		if !t.env.Readable(filepath.Join(t.path, entry.Name())) {
			continue
		}
		names.WriteString(oneLine(entry.Name()))
		if entry.IsDir() {
			names.WriteByte('/')
		}
		names.WriteByte('\n')
	}
	if names.Len() == 0 {
		return turn.Result{Text: "[The directory is empty.]"}, nil
	}
	p.listing = true
	return p.page(ctx, strings.NewReader(names.String()))
}
