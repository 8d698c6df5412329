//go:build unix

package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

func TestACommandsSnippetIsAnOrdinaryCall(t *testing.T) {
	w := configured(t, acptest.Say("1"), acptest.Say("2"))
	w.put(".claude/commands/git/ship.md", "State: !`echo $ARGUMENTS | tee made | tr a-z A-Z` and @notes.txt")
	w.put("notes.txt", "some notes")
	made := filepath.Join(w.work, "made")
	w.cli(4, "run", "/git:ship now")
	assert.NoFileExists(t, made)
	assert.Contains(t, w.lastBody(), "some notes")

	w.cli(0, "run", "--mode", "unrestricted", "/git:ship $(touch other)")
	assert.Contains(t, w.lastBody(), "$(TOUCH OTHER)")
	assert.NoFileExists(t, filepath.Join(w.work, "other"))
	require.FileExists(t, made)
	w.cli(0, "run", "--continue", "/undo")
	assert.NoFileExists(t, made)
}

func TestAProfilesLimitsHoldForItsOwnSubagentsAndItsModelIsUsed(t *testing.T) {
	write := acptest.Call("write_file", `{"path": "made", "content": "x"}`)
	w := configured(t, acptest.Call("Task", `{"subagent_type": "auditor", "prompt": "Look"}`), acptest.Say("done"))
	other := acptest.NewModel(
		write, shell("touch made"), shell("touch allowed"), acptest.Call("delegate", `{"task": "Write"}`),
		write, acptest.Say("inner"), acptest.Say("outer"))
	w.configure("[providers.other]\nbase_url = %q\n", other.Serve(t)+"/v1")
	w.put(".claude/agents/a.md", "---\nname: auditor\ndescription: Sums\ntools: Read, Task, Bash(touch allowed)\nmodel: other/small\n---\nJudge.")
	w.cli(0, "run", "--mode", "unrestricted", "go")
	assert.NoFileExists(t, filepath.Join(w.work, "made"))
	assert.FileExists(t, filepath.Join(w.work, "allowed"))
	assert.Contains(t, w.lastBody(), "outer")
	assert.Contains(t, w.lastBody(), "auditor: Sums")
}

func TestAnUnknownProfileStartsNoSubagent(t *testing.T) {
	w := configured(t, acptest.Call("Task", `{"subagent_type": "auditor", "prompt": "Look"}`), acptest.Say("done"))
	assert.Equal(t, "done\n", w.cli(0, "run", "go").stdout)
	assert.Contains(t, w.lastBody(), "there is no such profile")
}

func TestEachTextOfInstructionsArrivesOnceAndWhenItHolds(t *testing.T) {
	read := acptest.Call("read_file", `{"path": "db/a.sql"}`)
	w := configured(t, acptest.Say("1"), read, read, acptest.Say("2"))
	for name, text := range map[string]string{
		"agents.md": "ALPHA", ".claude/CLAUDE.md": "ALPHA", "db/AGENTS.md": "ALPHA", "Claude.local.md": "BRAVO",
		".claude/rules/a/b.md": "CHARLIE", "GEMINI.md": "UNUSED", "db/a.sql": "x",
		".claude/rules/sql.md": "---\npaths:\n  - \"db/*.{sql,ddl}\"\n---\nDELTA", ".claude/rules/go.md": "---\npaths: *.go\n---\nUNUSED",
	} {
		w.put(name, text)
	}
	w.cli(0, "run", "one")
	assert.NotContains(t, w.lastBody(), "DELTA")
	w.cli(0, "run", "--continue", "two")
	for _, word := range []string{"ALPHA", "BRAVO", "CHARLIE", "DELTA"} {
		assert.Equal(t, 1, strings.Count(w.lastBody(), word), word)
	}
	assert.NotContains(t, w.lastBody(), "UNUSED")
}

func TestMoreRulesThanFitOneResultArriveWholeWithTheNextAndThenByName(t *testing.T) {
	read := acptest.Call("read_file", `{"path": "a.sql"}`)
	w := configured(t, append(slices.Repeat([]acptest.Step{read, acptest.Say("ok")}, 8), acptest.Say("ok"))...)
	w.put("a.sql", "x")
	for i := range 12 {
		w.put(fmt.Sprintf(".claude/rules/%02d.md", i), fmt.Sprintf("---\npaths: '*.sql'\n---\nRule %d\n%s END", i, strings.Repeat("word ", 1900)))
	}
	session := w.launch().NewSession(w.work)
	for range 8 {
		answerTo(session, "go")
	}
	assert.Equal(t, 10, strings.Count(w.lastBody(), " END"))
	assert.Equal(t, 1, strings.Count(w.lastBody(), "11.md: Rule 11"))
	assert.NotContains(t, w.lastBody(), "The rest was left out")
}

func TestAnEmptyOverrideHidesNothingAndCursorsImportsStartAtTheRoot(t *testing.T) {
	w := configured(t, acptest.Say("1"), acptest.Say("2"))
	w.put(".cursor/rules/a.mdc", "---\nalwaysApply: true\n---\nFollow @docs/form.txt")
	w.put("docs/form.txt", "ALPHA")
	w.cli(0, "run", "go")
	assert.Contains(t, w.lastBody(), "ALPHA")
	w.put("AGENTS.override.md", "\n")
	w.put("AGENTS.md", "BRAVO")
	w.cli(0, "run", "go")
	assert.Contains(t, w.lastBody(), "BRAVO")
}

func TestDoctorSaysWhatBecameOfEachFile(t *testing.T) {
	w := configured(t)
	files := map[string][2]string{
		".acp-agent.toml":             {"check = 'make'", "waiting for `acp-agent trust`: a check"},
		".claude/settings.json":       {`{"permissions": {"deny": ["Read(a)"]}}`, "in effect: 1 deny rule"},
		".claude/commands/a.md":       {"Do it.", "the command /a"},
		".claude/commands/undo.md":    {"Do it.", "/undo is built in"},
		".cursor/commands/a.md":       {"Do it.", ".claude/commands/a.md has the same name"},
		".gemini/commands/b.toml":     {"prompt = ", "line 1"},
		".opencode/agent/c.md":        {"---\nmode: primary\n---\nLead.", "it is a primary agent"},
		".gemini/agents/d.md":         {"---\ntools: [read_file]\n---\nLook.", "the profile d, with only these tools: read_file"},
		".cursor/rules/e.mdc":         {"---\ndescription: E\n---\nE.", "instructions that the model is told of"},
		".github/prompts/f.prompt.md": {"---\nname: g\n---\nG.", "the command /g"},
	}
	for name, file := range files {
		w.put(name, file[0])
	}
	out := w.cli(0, "doctor", "--offline").stdout
	for name, file := range files {
		assert.Contains(t, out, name+": "+file[1])
	}
}

func TestInitOffersOnlyACheckThatItHasSeenPass(t *testing.T) {
	w := configured(t, shell("test -e x"), acptest.Say("/check test -e x"), shell("test -d ."), acptest.Say("Done.\n`/check test -d .`"))
	session := w.launch().NewSession(w.work)
	settings := filepath.Join(w.work, ".acp-agent.toml")
	answerTo(session, "/init")
	assert.NoFileExists(t, settings)
	answerTo(session, "/init")
	written, err := os.ReadFile(settings)
	require.NoError(t, err)
	assert.Equal(t, "check = 'test -d .'\n", string(written))
}

func TestInitSucceedsThoughNobodyCanTakeItsOffer(t *testing.T) {
	t.Parallel()
	w := configured(t, shell("test -d ."), acptest.Say("/check test -d ."))
	assert.Contains(t, w.cli(0, "run", "--mode", "unrestricted", "/init").stdout, "check = 'test -d .'")
	assert.NoFileExists(t, filepath.Join(w.work, ".acp-agent.toml"))
}
