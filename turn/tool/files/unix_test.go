//go:build unix

package files_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

func mode(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info.Mode()
}

func TestLinksAndModesSurviveAndNewFilesGetTheUmask(t *testing.T) {
	defer unix.Umask(unix.Umask(0o027))
	p := open(t, setup{})
	require.NoError(t, os.Chmod(p.put("real.sh", "one\n"), 0o755))
	require.NoError(t, os.Symlink("real.sh", p.path("link.sh")))
	p.ok("edit_file", edit("link.sh", "one", "two"))
	assert.Equal(t, "Edit real.sh", p.card().Title)
	assert.Equal(t, "two\n", p.get("real.sh"))
	assert.Equal(t, fs.FileMode(0o755), mode(t, p.path("real.sh")))
	assert.Equal(t, fs.ModeSymlink, mode(t, p.path("link.sh")).Type())

	p.ok("write_file", write("new", "x"))
	assert.Equal(t, fs.FileMode(0o640), mode(t, p.path("new")))
}

func TestAReadOnlyFileIsRefusedWithoutAQuestion(t *testing.T) {
	p := open(t, setup{})
	require.NoError(t, os.Chmod(p.put("a", "one\n"), 0o444))
	assert.Contains(t, p.fails("edit_file", edit("a", "one", "two")), "read-only")
	assert.Empty(t, p.session.Questions())
}

func TestALinkOutOfTheProjectAsksWithTheRealPath(t *testing.T) {
	outside := tempDir(t)
	put(t, filepath.Join(outside, "old"), "canary")
	p := open(t, setup{agent: turn.Agent{Mode: turn.ModeAcceptEdits}, options: acptest.Options{Permission: acptest.RejectOnce}})
	require.NoError(t, os.Symlink(outside, p.path("vendor")))
	require.NoError(t, os.Symlink(filepath.Join(outside, "old"), p.path("file")))
	for tool, input := range map[string]args{
		"write_file": write("vendor/new", "x"), "read_file": {"path": "file"},
		"grep": {"pattern": "can", "path": "vendor"}, "glob": {"pattern": "vendor/*"},
	} {
		assert.Contains(t, p.fails(tool, input), "rejected")
		assert.Contains(t, p.session.Questions()[0].ToolCall.Title, outside)
	}
	assert.NoFileExists(t, filepath.Join(outside, "new"))
	assert.Regexp(t, `^No matches\..*$`, p.ok("grep", args{"pattern": "can"}))
	assert.Contains(t, p.ok("glob", args{"pattern": "**"}), "No files match")
}

func TestALinkThatAppearsDuringTheQuestionIsNotFollowed(t *testing.T) {
	dir, outside := tempDir(t), tempDir(t)
	p := open(t, setup{dir: dir, options: acptest.Options{Decide: func(*acptest.Question) acptest.Answer {
		assert.NoError(t, os.Symlink(outside, filepath.Join(dir, "sub")))
		return acptest.AllowOnce
	}}})
	assert.Contains(t, p.fails("write_file", write("sub/new", "x")), "leads somewhere else")
	assert.NoFileExists(t, filepath.Join(outside, "new"))
}

func TestANamedPipeBlocksNoTool(t *testing.T) {
	p := open(t, setup{})
	require.NoError(t, unix.Mkfifo(p.path("pipe"), 0o600))
	require.NoError(t, unix.Mkfifo(p.path(".gitignore"), 0o600))
	for tool, input := range map[string]args{
		"read_file": {"path": "pipe"}, "write_file": write("pipe", "x"),
		"edit_file": edit("pipe", "x", "y"), "grep": {"pattern": "x", "path": "pipe"},
	} {
		assert.Contains(t, p.fails(tool, input), "named pipe")
	}
	assert.Regexp(t, `^No matches\..*$`, p.ok("grep", args{"pattern": "x"}))
}

func TestALinkDoesNotShowAProtectedFileToGrep(t *testing.T) {
	dir := tempDir(t)
	p := open(t, setup{dir: dir, agent: turn.Agent{Protected: []string{filepath.Join(dir, "keys")}}})
	for _, name := range []string{"keys", "plain"} {
		p.put(name, "canary")
		require.NoError(t, os.Symlink(name, p.path("to-"+name)))
	}
	assert.Equal(t, "plain:1:canary\nto-plain:1:canary", p.ok("grep", args{"pattern": "canary"}))
}

func TestTheEditorIsAskedByThePathThatItOpened(t *testing.T) {
	link := filepath.Join(tempDir(t), "link")
	require.NoError(t, os.Symlink(tempDir(t), link))
	p := open(t, setup{dir: link, options: acptest.Options{Buffers: map[string]string{filepath.Join(link, "a"): "unsaved\n"}}})
	p.put("a", "saved\n")
	assert.Contains(t, p.read("a"), "1\tunsaved\n")
}

func TestInstructionsFollowOnlyLinksThatStayInTheRepository(t *testing.T) {
	root, user, outside := tempDir(t), tempDir(t), tempDir(t)
	put(t, filepath.Join(root, ".git/config"), "git-canary")
	put(t, filepath.Join(root, "docs/rules.md"), "inside rule")
	require.NoError(t, os.MkdirAll(filepath.Join(root, "a/b/c"), 0o777))
	for link, target := range map[string]string{
		filepath.Join(user, "AGENTS.md"):       put(t, filepath.Join(outside, "dotfiles"), "user rule"),
		filepath.Join(root, "AGENTS.md"):       put(t, filepath.Join(outside, "secret"), "outside-canary"),
		filepath.Join(root, "a/AGENTS.md"):     "../docs/rules.md",
		filepath.Join(root, "a/b/AGENTS.md"):   "../../.git/config",
		filepath.Join(root, "a/b/c/AGENTS.md"): "dangling",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	prompt, warnings := instructions(t, user, filepath.Join(root, "a/b/c"))
	assert.Contains(t, prompt, "user rule")
	assert.Contains(t, prompt, "inside rule")
	assert.NotContains(t, prompt, "canary")
	assert.Len(t, warnings, 3)
}

func TestAPatchKeepsModesAndLeavesLinksAlone(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	p := open(t, setup{options: acptest.Options{Buffers: map[string]string{}}})
	require.NoError(t, os.Chmod(p.put("run.sh", "one\n"), 0o755))
	require.NoError(t, os.Symlink("run.sh", p.path("link")))
	for _, body := range []string{"*** Delete File: link\n", "*** Update File: link\n*** Move to: moved\n"} {
		assert.Contains(t, p.fails("apply_patch", patchOf(body)), "link is a symbolic link")
	}
	p.ok("apply_patch", patchOf("*** Update File: run.sh\n*** Move to: bin/run\n"))
	assert.Equal(t, fs.FileMode(0o755), mode(t, p.path("bin/run")))
	p.session.Prompt("/undo")
	assert.Equal(t, fs.FileMode(0o755), mode(t, p.path("run.sh")))
	p.session.Prompt("/redo")
	assert.Equal(t, fs.FileMode(0o755), mode(t, p.path("bin/run")))
}

func TestALinkIsFoundWhereverInTheProjectItLeads(t *testing.T) {
	p := searchable(t)
	require.NoError(t, os.Symlink("../main.go", p.path("src/up.go")))
	require.NoError(t, os.Symlink("../keys/key.go", p.path("src/key.go")))
	require.NoError(t, os.Symlink(put(t, filepath.Join(tempDir(t), "out.go"), ""), p.path("src/out.go")))
	assert.Equal(t, "src/a.go\nsrc/a_test.go\nsrc/up.go", p.ok("glob", args{"pattern": "src/*.go"}))
}

func TestANameThatIsNotUTF8IsShownInEscapes(t *testing.T) {
	p := open(t, setup{})
	if err := os.WriteFile(p.path("caf\xe9"), nil, 0o600); err != nil {
		t.Skip("this file system has no such names")
	}
	assert.Equal(t, `"caf\xe9"`, p.ok("glob", args{"pattern": "*"}))
}
