package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/history"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// project is a directory with a recorder on it.
type project struct {
	t        testing.TB
	dir      string
	options  Options
	recorder *Recorder
}

func tempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return dir
}

// newProject takes names and contents in turns.
func newProject(t testing.TB, options Options, files ...string) *project {
	p := &project{t: t, dir: tempDir(t), options: options}
	for i := 0; i < len(files); i += 2 {
		p.write(files[i], files[i+1])
	}
	p.options.Roots = append(p.options.Roots, p.dir)
	p.options.Session = "session"
	p.open()
	return p
}

func (p *project) open() {
	p.recorder = New(p.options)
	p.t.Cleanup(p.recorder.Close)
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, content string) {
	require.NoError(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(content), 0o644))
}

func (p *project) remove(name string) { require.NoError(p.t, os.RemoveAll(p.path(name))) }

func (p *project) begin(into *Changes) *Command {
	command, err := p.recorder.Begin(context.Background(), "turn", func(changes Changes) error {
		into.Files = append(into.Files, changes.Files...)
		into.Diffs = append(into.Diffs, changes.Diffs...)
		return nil
	})
	require.NoError(p.t, err)
	return command
}

func (p *project) end(command *Command) []history.HeadMove {
	moves, err := command.End(context.Background())
	require.NoError(p.t, err)
	return moves
}

// run watches work as it would a command.
func (p *project) run(work func()) (changes Changes) {
	command := p.begin(&changes)
	work()
	p.end(command)
	return changes
}

// summary gives each change as +name, -name or ~name, with a slash for a directory and a ! if it is irreversible.
func (p *project) summary(changes Changes) string {
	var words []string
	for _, change := range changes.Files {
		word := "~"
		if change.Created {
			word = "+"
		} else if change.Deleted {
			word = "-"
		}
		name, err := filepath.Rel(p.dir, change.Path)
		require.NoError(p.t, err)
		word += filepath.ToSlash(name)
		if change.IsDir() {
			word += "/"
		}
		if change.Irreversible != "" {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
