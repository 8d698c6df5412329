package files_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

// saveHook makes the scripted editor act like another: afterSave runs between its write and its answer.
type saveHook struct {
	acptest.Server
	io.Reader
	io.Writer
	writing   atomic.Bool
	afterSave func()
}

func (h *saveHook) Serve(ctx context.Context, r io.Reader, w io.Writer) error {
	h.Reader, h.Writer = r, w
	return h.Server.Serve(ctx, h, h)
}

func (h *saveHook) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("fs/write_text_file")) {
		h.writing.Store(true)
	}
	return h.Writer.Write(data)
}

func (h *saveHook) Read(data []byte) (int, error) {
	n, err := h.Reader.Read(data)
	if h.writing.Swap(false) {
		h.afterSave()
	}
	return n, err
}

// withBuffer opens a project whose file "a" is open in the editor.
func withBuffer(t *testing.T, onDisk, inEditor string, afterSave func(path string)) *project {
	t.Helper()
	dir := tempDir(t)
	path := put(t, filepath.Join(dir, "a"), onDisk)
	s := setup{dir: dir, options: acptest.Options{Buffers: map[string]string{path: inEditor}}}
	if afterSave != nil {
		s.wrap = func(server acptest.Server) acptest.Server {
			return &saveHook{Server: server, afterSave: func() { afterSave(path) }}
		}
	}
	return open(t, s)
}

func (p *project) buffer() string { return p.editor.Buffers()[p.path("a")] }

func (p *project) requests(method string) (count int) {
	for _, line := range p.editor.Wire() {
		if strings.Contains(line.Text, `"method":"`+method+`"`) {
			count++
		}
	}
	return count
}

func TestUnsavedTextIsReadEditedAndKeptByUndo(t *testing.T) {
	p := withBuffer(t, "saved\n", "unsaved one\n", nil)
	assert.Regexp(t, `unsaved text.*\n1\tunsaved one\n`, p.read("a"))
	p.ok("edit_file", edit("a", "one", "two"))
	assert.Equal(t, "unsaved two\n", p.buffer())
	p.session.Prompt("/undo")
	assert.Equal(t, "unsaved one\n", p.get("a"))
}

func TestAnEditIsWrittenOnceThroughTheEditor(t *testing.T) {
	p := withBuffer(t, "one\n", "one\n", nil)
	before, err := os.Stat(p.path("a"))
	require.NoError(t, err)
	p.ok("edit_file", edit("a", "one", "two"))
	after, err := os.Stat(p.path("a"))
	require.NoError(t, err)
	assert.Equal(t, 1, p.requests("fs/write_text_file"))
	assert.Equal(t, "two\n", p.get("a"))
	assert.True(t, os.SameFile(before, after), "the agent replaced the file as well")
}

func TestAFileThatTheEditorDoesNotKnowIsCreatedThroughItOnlyInTheProject(t *testing.T) {
	p := withBuffer(t, "", "", nil)
	outside := filepath.Join(tempDir(t), "x.txt")
	p.ok("write_file", write("new/x.txt", "in\n"))
	p.ok("write_file", write(outside, "out\n"))
	assert.Equal(t, map[string]string{p.path("a"): "", p.path("new/x.txt"): "in\n"}, p.editor.Buffers())
	assert.Equal(t, "out\n", get(t, outside))
}

func TestAHugeFileNeverGoesThroughTheEditorButALargeOneDoes(t *testing.T) {
	p := withBuffer(t, "", "", nil)
	p.put("huge", "one\n"+strings.Repeat("padding\n", 140_000))
	p.read("huge")
	p.ok("edit_file", edit("huge", "one", "two"))
	assert.Zero(t, p.requests("fs/read_text_file")+p.requests("fs/write_text_file"))

	p.put("large", "one\n"+strings.Repeat("padding\n", 25_000))
	p.ok("edit_file", edit("large", "one", "two"))
	assert.Equal(t, 1, p.requests("fs/write_text_file"))
	for _, line := range p.editor.Wire() {
		if strings.Contains(line.Text, `"method":"session/`) {
			assert.Less(t, len(line.Text), 64<<10)
		}
	}
}

func TestAShellEditIsSeenThoughTheEditorIsStale(t *testing.T) {
	p := withBuffer(t, "one\n", "one\n", nil)
	p.read("a")
	p.put("a", "one\nshell\n")
	assert.Contains(t, p.fails("write_file", write("a", "two\n")), "changed since you read it")
	assert.Regexp(t, `older version.*\n1\tone\n2\tshell\n`, p.read("a"))
	p.ok("edit_file", edit("a", "one", "two"))
	assert.Equal(t, "two\nshell\n", p.buffer())
}

func TestAShellEditUnderUnsavedTextWaitsForTheUser(t *testing.T) {
	p := withBuffer(t, "one\n", "one\ntyped\n", nil)
	p.read("a")
	p.put("a", "one\nshell\n")
	assert.Contains(t, p.read("a"), "-shell\n+typed\n")
	assert.Contains(t, p.fails("edit_file", edit("a", "one", "two")), "save or reload")
	assert.Equal(t, "one\nshell\n", p.get("a"))

	p.put("a", "one\ntyped\n")
	p.ok("edit_file", edit("a", "one", "two"))
}

func TestWhenBothVersionsChangedTheModelSeesBothBeforeItEdits(t *testing.T) {
	p := withBuffer(t, "one\n", "one\n", nil)
	p.ok("edit_file", edit("a", "one", "two"))
	p.put("a", "two\nsaved\n")
	p.editor.SetBuffer(p.path("a"), "two\nsaved\ntyped\n")
	assert.Contains(t, p.fails("edit_file", edit("a", "two", "three")), "both on disk and in the editor")
	assert.Contains(t, p.read("a"), " saved\n+typed\n")
	p.ok("edit_file", edit("a", "two", "three"))
	assert.Equal(t, "three\nsaved\ntyped\n", p.get("a"))
}

func TestAShellEditBeforeTheFirstReadIsNotOverwrittenBlindly(t *testing.T) {
	p := withBuffer(t, "one\n", "one\n", nil)
	later := time.Now().Add(time.Minute)
	require.NoError(t, os.Chtimes(p.put("a", "one\nshell\n"), later, later))
	assert.Contains(t, p.fails("edit_file", edit("a", "one", "two")), "Read it first")
	assert.Contains(t, p.read("a"), "-shell\n")
}

func TestAFileThatWasDeletedDoesNotLiveOnInTheEditor(t *testing.T) {
	p := withBuffer(t, "one\n", "one\n", nil)
	p.read("a")
	require.NoError(t, os.Remove(p.path("a")))
	assert.Contains(t, p.fails("read_file", args{"path": "a"}), "does not exist")
}

func TestTypingDuringTheQuestionIsNotOverwritten(t *testing.T) {
	p := open(t, setup{options: acptest.Options{Buffers: map[string]string{}, Permission: acptest.LeaveOpen}})
	p.put("a", "one\n")
	p.model.Add(step(t, "edit_file", edit("a", "one", "two")), acptest.Say("Done."))
	running := p.session.Start("Go.")
	question := p.session.AwaitQuestion()
	p.editor.SetBuffer(p.path("a"), "one typed\n")
	question.Answer(acptest.AllowOnce)
	running.Wait()
	assert.Contains(t, p.lastResult().Text, "changed while")
	assert.Equal(t, "one typed\n", p.buffer())
}

func TestWhatAnEditorLeavesOutOfABufferIsNotLost(t *testing.T) {
	for name, c := range map[string]struct{ disk, buffer, want string }{
		"CRLF":          {"one\r\nb\r\n", "one\nb\n", "two\r\nb\r\n"},
		"final newline": {"one\nb\n", "one\nb", "two\nb\n"},
		"unsaved BOM":   {"\uFEFFone\r\nb\n", "one\nb\ntyped\n", "\uFEFFtwo\r\nb\ntyped\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := withBuffer(t, c.disk, c.buffer, nil)
			p.ok("edit_file", edit("a", "one", "two"))
			assert.Equal(t, c.want, p.get("a"))
			assert.Equal(t, 1, p.requests("fs/write_text_file"))
			assert.NotContains(t, p.buffer(), "\r")
		})
	}
}

func TestFormattingOnSaveIsReportedAndUndone(t *testing.T) {
	p := withBuffer(t, "one\n", "one\n", func(path string) { assert.NoError(t, os.WriteFile(path, []byte("formatted\n"), 0o666)) })
	assert.Contains(t, p.ok("edit_file", edit("a", "one", "two")), "changed the text as it saved")
	p.editor.SetBuffer(p.path("a"), "formatted\n")
	p.session.Prompt("/undo")
	assert.Equal(t, "one\n", p.get("a"))
}

func TestAnEditorThatDoesNotSaveKeepsTheEditsAndUndoesThem(t *testing.T) {
	var saved os.FileInfo
	p := withBuffer(t, "one\n", "one\n", func(path string) {
		assert.NoError(t, os.WriteFile(path, []byte("one\n"), 0o666))
		assert.NoError(t, os.Chtimes(path, saved.ModTime(), saved.ModTime()))
	})
	saved, err := os.Stat(p.path("a"))
	require.NoError(t, err)
	p.read("a")
	assert.Contains(t, p.ok("edit_file", edit("a", "one", "two")), "has not saved")
	p.ok("edit_file", edit("a", "two", "three"))
	assert.Equal(t, "three\n", p.buffer())
	p.session.Prompt("/undo")
	assert.Equal(t, "two\n", p.buffer())
	assert.Equal(t, "one\n", p.get("a"))
}

func TestUnsavedTextInAnEditorThatTakesNoEditsIsLeftAlone(t *testing.T) {
	p := open(t, setup{options: acptest.Options{Buffers: map[string]string{}, Capabilities: `{"fs":{"readTextFile":true}}`}})
	p.editor.SetBuffer(p.put("a", "one\n"), "one typed\n")
	assert.Contains(t, p.fails("edit_file", edit("a", "one", "two")), "Ask the user to save it")
	assert.Equal(t, "one\n", p.get("a"))
}
