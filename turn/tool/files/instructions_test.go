package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/files"
)

func instructions(t *testing.T, userDir, cwd string) (prompt string, warnings []string) {
	t.Helper()
	notify := func(notice turn.Notice) {
		assert.True(t, notice.Warning)
		warnings = append(warnings, notice.Text)
	}
	features, err := files.Instructions{UserDir: userDir}.Open(t.Context(), turn.Workspace{Cwd: cwd, Notify: notify})
	require.NoError(t, err)
	prompt = features.Prompt()
	return prompt, warnings
}

func TestInstructionsRunFromTheUserDownToTheWorkingDirectory(t *testing.T) {
	top := tempDir(t)
	for name, content := range map[string]string{
		"AGENTS.md": "unwanted", "repo/.git": "", "repo/CLAUDE.md": "unwanted", "repo/a/b/c/AGENTS.md": "unwanted",
		"user/AGENTS.md": "first", "repo/AGENTS.md": "second", "repo/a/CLAUDE.md": "third", "repo/a/b/AGENTS.md": "fourth",
	} {
		put(t, filepath.Join(top, name), content)
	}
	prompt, warnings := instructions(t, filepath.Join(top, "user"), filepath.Join(top, "repo/a/b"))
	assert.Regexp(t, `(?s)\nfirst\n.*\nsecond\n.*\nthird\n.*\nfourth\n`, prompt)
	assert.NotContains(t, prompt, "unwanted")
	assert.Empty(t, warnings)

	prompt, _ = instructions(t, "", filepath.Dir(put(t, filepath.Join(top, "loose/file"), "")))
	assert.Empty(t, prompt)
}

func TestInstructionsAreReadHoweverTheyWereSaved(t *testing.T) {
	for _, content := range []string{
		"é\nb\n", "\uFEFFé\r\nb\r\n", "\xe9\rb\r", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b", "\xe9\x00\n\x00b\x00",
	} {
		prompt, _ := instructions(t, "", filepath.Dir(put(t, filepath.Join(tempDir(t), "AGENTS.md"), content)))
		assert.Contains(t, prompt, ">\né\nb\n<")
	}
}

func TestInstructionsAreBoundedAndTheNearestSurvive(t *testing.T) {
	dir := tempDir(t)
	put(t, filepath.Join(dir, ".git"), "")
	for range 4 {
		put(t, filepath.Join(dir, "AGENTS.md"), strings.Repeat("long ", 100_000))
		dir = filepath.Join(dir, "sub")
	}
	put(t, filepath.Join(dir, "AGENTS.md"), "nearest")
	prompt, warnings := instructions(t, "", dir)
	assert.Less(t, len(prompt), 100<<10)
	assert.Contains(t, prompt, "\nnearest\n")
	assert.Len(t, warnings, 4)
}

func TestUnreadableInstructionsAreReportedAndTheRestReachTheModel(t *testing.T) {
	p := open(t, setup{agent: turn.Agent{Extensions: []turn.Extension{files.Instructions{}}}})
	require.NoError(t, os.Mkdir(p.path("AGENTS.md"), 0o777))
	p.put("CLAUDE.md", "Use tabs.")
	p.model.Add(acptest.Say("Done."))
	p.session.Prompt("Go.")
	assert.Contains(t, p.model.Requests()[0].System, "Use tabs.")
	assert.Contains(t, p.session.Text(), "AGENTS.md were left out")
}
