package files_test

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func patchOf(body string) args { return args{"patch": "*** Begin Patch\n" + body + "*** End Patch\n"} }

// everyKind is a patch for the files that withFiles makes.
const everyKind = "*** Update File: a\n one\n-two\n+2\n" +
	"*** Add File: new/b\n+b\n" +
	"*** Delete File: blob\n" +
	"*** Update File: old\n*** Move to: new/moved\n-x\n+y\n"

func withFiles(t *testing.T, s setup) *project {
	t.Helper()
	p := open(t, s)
	p.put("a", "one\r\ntwo\r\n")
	p.put("blob", "\x00\x01\x02")
	p.put("old", "caf\xe9\nx\n")
	return p
}

func (p *project) assertUnpatched() {
	p.t.Helper()
	assert.Equal(p.t, "\x00\x01\x02", p.get("blob"))
	assert.Equal(p.t, "one\r\ntwo\r\n", p.get("a"))
	assert.NoDirExists(p.t, p.path("new"))
}

func TestAPatchIsOneQuestionWithEveryDiffAndIsUndone(t *testing.T) {
	for editor, buffers := range map[string]map[string]string{"disk": nil, "editor": {}} {
		t.Run(editor, func(t *testing.T) {
			p := withFiles(t, setup{options: acptest.Options{Buffers: buffers}})
			assert.Equal(t, "Edited a (1 hunk).\nCreated new/b (1 line).\nEdited old (1 hunk). Moved old to new/moved.\nDeleted blob.",
				p.ok("apply_patch", patchOf(everyKind)))
			require.Len(t, p.session.Questions(), 1)
			shown := p.session.Questions()[0].ToolCall
			assert.Equal(t, "Edit a, create new/b, delete blob, move old to new/moved", shown.Title)
			assert.Len(t, shown.Diffs, 5)
			for name, want := range map[string]string{"a": "one\r\n2\r\n", "new/b": "b\n", "new/moved": "caf\xe9\ny\n"} {
				assert.Equal(t, want, p.get(name))
			}
			assert.NoFileExists(t, p.path("old"))
			assert.NoFileExists(t, p.path("blob"))

			p.session.Prompt("/undo")
			p.assertUnpatched()
			assert.Equal(t, "caf\xe9\nx\n", p.get("old"))
		})
	}
}

func TestAPatchWithOneBadPartChangesNothing(t *testing.T) {
	p := withFiles(t, setup{})
	p.put("unread", "text\n")
	p.put("bin", "\x00\x01\x02")
	for last, want := range map[string]string{
		"*** Update File: unread\n-absent\n":                             "no file was changed. In the patch for unread, the lines of hunk 1 were not found",
		"*** Update File: old\n+x\n":                                     "old does not exist",
		"*** Update File: bin\n*** Move to: c\n*** Update File: c\n+x\n": "c is a binary file",
		"*** Delete File: nothing\n":                                     "nothing does not exist",
		"*** Delete File: .\n":                                           "is a directory",
		"*** Add File: unread\n+x\n":                                     "you have not read it",
		"*** Update File: new/b\n*** Move to: unread\n":                  "unread exists",
		"*** Update File: nothing\n*** Move to: nowhere\n":               "nothing does not exist",
	} {
		assert.Contains(t, p.fails("apply_patch", patchOf(everyKind+last)), want)
		assert.Empty(t, p.session.Questions())
		p.assertUnpatched()
	}
}

func TestLaterPartsOfAPatchBuildOnEarlierOnes(t *testing.T) {
	p := withFiles(t, setup{})
	p.ok("apply_patch", patchOf("*** Delete File: a\n*** Add File: a\n+x\n+y\n*** Update File: a\n-x\n+z\n"+
		"*** Delete File: old\n*** Update File: blob\n*** Move to: old\n"+
		"*** Add File: b\n+b\n*** Update File: b\n*** Move to: c\n"))
	for name, want := range map[string]string{"a": "z\r\ny\r\n", "old": "\x00\x01\x02", "c": "b\n"} {
		assert.Equal(t, want, p.get(name))
	}
	assert.NoFileExists(t, p.path("b"))
	p.session.Prompt("/undo")
	p.assertUnpatched()
	assert.Equal(t, "caf\xe9\nx\n", p.get("old"))
}

func TestAPatchThatFailsHalfwayIsTakenBack(t *testing.T) {
	dir := tempDir(t)
	var recorded atomic.Int32
	// The user saves the last file just as its turn comes, when the other four have been written.
	saveLate := func() error {
		if recorded.Add(1) == 5 {
			return os.WriteFile(filepath.Join(dir, "old"), []byte("mine\n"), 0o666)
		}
		return nil
	}
	p := withFiles(t, setup{dir: dir, store: watchedStore{history.NewMemoryStore(), saveLate}})
	assert.Contains(t, p.fails("apply_patch", patchOf(everyKind)), "old changed while this call waited, so it was not written. Read it again. The other files are as they were")
	p.assertUnpatched()
	assert.Equal(t, "mine\n", p.get("old"))
}

func TestEveryPathOfAPatchIsChecked(t *testing.T) {
	outside := put(t, filepath.Join(tempDir(t), "outside"), "canary\n")
	agent := turn.Agent{Mode: turn.ModeAcceptEdits, Rules: denyRules{"secret"}}
	p := withFiles(t, setup{agent: agent, options: acptest.Options{Permission: acptest.RejectOnce}})
	p.put("secret", "canary\n")
	for last, want := range map[string]string{
		"*** Delete File: " + outside + "\n":                      "rejected",
		"*** Update File: " + outside + "\n-wrong\n":              "rejected",
		"*** Update File: a\n*** Move to: " + outside + "2\n":     "rejected",
		"*** Add File: .git/hooks/pre-commit\n+x\n":               "rejected",
		"*** Update File: secret\n*** Move to: readable\n":        "rules deny",
		"*** Update File: " + outside + "\n-canary\n" + everyKind: "rejected",
	} {
		assert.Contains(t, p.fails("apply_patch", patchOf(everyKind+last)), want, last)
		p.assertUnpatched()
	}
	assert.Equal(t, "canary\n", get(t, outside))
}

func TestAFileWithUnsavedTextIsNotDeleted(t *testing.T) {
	p := withBuffer(t, "one\n", "one typed\n", nil)
	assert.Contains(t, p.fails("apply_patch", patchOf("*** Delete File: a\n")), "unsaved changes")
	assert.FileExists(t, p.path("a"))
}

// namedModel passes for another.
type namedModel struct {
	turn.Model
	name string
}

func (m namedModel) Info() turn.ModelInfo { return turn.ModelInfo{Provider: "test", Name: m.name} }

func TestAModelIsOfferedOneWayToEditAndMayUseBoth(t *testing.T) {
	for model, offered := range map[string]string{"gpt-5": "apply_patch", "claude": "edit_file"} {
		p := withFiles(t, setup{modelName: model})
		p.ok("edit_file", edit("a", "one", "1"))
		p.ok("apply_patch", patchOf("*** Update File: a\n-two\n+2\n"))
		var names []string
		for _, spec := range p.model.Requests()[0].Tools {
			names = append(names, spec.Name)
		}
		assert.Equal(t, []string{"read_file", "write_file", offered, "grep", "glob"}, names)
	}
}
