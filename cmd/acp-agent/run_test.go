//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
)

type runResult struct {
	SessionID  string `json:"session_id"`
	StopReason string `json:"stop_reason"`
	Text       string
	Messages   []string
	ToolCalls  []struct{ Kind, Status string } `json:"tool_calls"`
	Usage      struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
		Cost   float64
	}
	ChangedFiles []string `json:"changed_files"`
	Error        string
	ExitCode     int `json:"exit_code"`
}

func TestRunStreamsTheAnswerAndDisarmsControlCharacters(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Reply(acptest.Say("Looking."), shell(`printf '\a\033[2Jout-%s' 42`)), acptest.Say("a\x1b]0;title", "\x07b"))
	got := w.cli(0, "run", "what", "now", "--mode", "unrestricted")
	assert.Equal(t, "Looking.\n"+`a\x1b]0;title\x07b`+"\n", got.stdout)
	assert.Contains(t, got.stderr, "out-42")
	assert.NotContains(t, got.stderr, "\x1b")
	assert.NotContains(t, got.stderr, "level=")
	assert.Contains(t, w.lastBody(), "what now")
}

func TestRunAddsStdinToThePrompt(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.feed(0, "\ufeffthe diff\n", "run", "Review", "-")
	assert.Contains(t, w.lastBody(), `Review\n\nthe diff`)
}

func TestRunSaysWhenItLeavesAPipeUnread(t *testing.T) {
	t.Parallel()
	w := configured(t)
	assert.Contains(t, w.feed(0, "the diff\n", "run", "Review").stderr, `end the command with "-"`)
	assert.NotContains(t, w.lastBody(), "the diff")
	assert.Empty(t, w.cli(0, "run", "Review").stderr)
}

func TestRunRefusesWithoutATerminal(t *testing.T) {
	t.Parallel()
	w := configured(t, shell("touch made"))
	got := w.feed(4, "y\n", "run", "go")
	assert.Contains(t, got.stderr, "touch made")
	assert.Contains(t, got.stderr, "no terminal")
	assert.Empty(t, filesIn(t, w.work))

	w.configure("allow = ['run(touch made)']")
	w.model.Add(shell("touch made"))
	w.cli(0, "run", "go")
	assert.FileExists(t, filepath.Join(w.work, "made"))
}

func TestRunInPlanModeAnswersWithThePlanAndCarriesOutNothing(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Call("plan", `{"proposal":"1. Make it."}`), shell("touch made"))
	assert.Contains(t, w.cli(0, "run", "--mode", "plan", "go").stdout, "1. Make it.\n")
	assert.Empty(t, filesIn(t, w.work))
}

func TestARefusalInAScriptNamesTheRuleThatWouldAllowIt(t *testing.T) {
	t.Parallel()
	w := configured(t, shell("touch made"), acptest.Say("I may not."))
	assert.Contains(t, w.cli(4, "run", "go").stderr, "To allow it: run(touch made)")
	assert.Empty(t, filesIn(t, w.work))
}

func TestRunsExitCodeAndJSONTellHowTheTurnEnded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step       acptest.Step
		code       int
		stop, want string
	}{
		"truncated":   {acptest.Reply(acptest.Say("half"), acptest.Truncate()), 3, "max_tokens", "max_tokens"},
		"refused":     {acptest.Reply(acptest.Say("no"), acptest.Refuse()), 3, "refusal", "refusal"},
		"cut":         {acptest.Reply(acptest.Say("half"), acptest.Cut()), 1, "", "ended"},
		"failed":      {acptest.Fail(500, "on fire"), 1, "", "on fire"},
		"refused key": {acptest.Fail(401, "bad key "+testKey), 2, "", "acp-agent setup"},
	} {
		w := configured(t)
		w.model.SetDefault(c.step)
		out := w.cli(c.code, "run", "--json", "--max-retries", "0", "go")
		got := decode[runResult](t, out.stdout)
		assert.Equal(t, c.code, got.ExitCode, name)
		assert.Equal(t, c.stop, got.StopReason, name)
		assert.Contains(t, got.Error, c.want, name)
		assert.NotContains(t, out.stdout+out.stderr, testKey)
	}
	assert.Contains(t, configured(t).cli(1, "run", "go", "--max-run-tokens", "5").stderr, "max_run_tokens")
}

func TestRunResumesInTheSessionsDirectory(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Reply(acptest.Say("First."), acptest.Call("glob", `{"pattern":"*"}`)), acptest.Say("Second."))
	first := decode[runResult](t, w.cli(0, "run", "--retain-history", "--json", "canary-question").stdout)
	assert.Equal(t, []string{"First.", "Second."}, first.Messages)
	assert.Equal(t, "Second.", first.Text)
	assert.Equal(t, []struct{ Kind, Status string }{{"search", "completed"}}, first.ToolCalls)

	project := w.work
	w.work = t.TempDir()
	w.model.Add(shell("touch made"))
	assert.Equal(t, "ok\n", w.cli(0, "run", "--resume", first.SessionID[:6], "--mode", "unrestricted", "more").stdout)
	assert.Contains(t, w.lastBody(), "canary-question")
	assert.FileExists(t, filepath.Join(project, "made"))
	assert.Contains(t, w.cli(1, "run", "--resume", "zz", "more").stderr, "no stored session")
}

func TestAFlagBeatsTheModeThatWasPickedInAResumedSession(t *testing.T) {
	t.Parallel()
	w := configured(t, shell("touch first"), acptest.Say("ok"), shell("touch second"))
	editor := w.launch("--retain-history")
	session := editor.NewSession(w.work)
	session.SetOption("mode", "unrestricted")
	require.NoError(t, editor.HangUp())
	w.cli(0, "run", "--resume", session.ID, "go")
	w.cli(0, "run", "--resume", session.ID, "--mode", "plan", "go")
	assert.Equal(t, []string{filepath.Join(w.work, "first")}, filesIn(t, w.work))
}

func TestAnInterruptCancelsTheRun(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Reply(acptest.Say("Well"), acptest.Stall(nil)))
	cmd, wait := w.start("", "run", "--retain-history", "--json", "go")
	w.model.AwaitStalled(t, 1)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	got := wait()
	require.Equal(t, 130, got.code)
	result := decode[runResult](t, got.stdout)
	assert.Equal(t, "cancelled", result.StopReason)
	assert.Equal(t, history.RunCancelled, decode[[]history.Run](t, w.cli(0, "runs", "--json", result.SessionID).stdout)[0].Status)
}

func TestTheDemoLeavesNothingWhenItsReaderHasGone(t *testing.T) {
	t.Parallel()
	w := configured(t)
	temp := filepath.Join(w.work, "temp")
	require.NoError(t, os.Mkdir(temp, 0o700))
	w.env = append(w.env, "TMPDIR=temp")
	w.cli(0, "demo")

	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	demo := w.command("demo")
	demo.Stdout = writer
	require.Error(t, demo.Run())
	assert.Empty(t, filesIn(t, temp))
}

func TestTheDemoCatchesAWeakenedTestAppliesAndUndoesWhateverTheUsersSettings(t *testing.T) {
	t.Parallel()
	w, temp := configured(t), t.TempDir()
	w.configure("this is not TOML")
	w.env = append(w.env, "ACP_AGENT_MODE=plan", "TMPDIR="+temp, "PATH="+temp)
	got := w.cli(0, "demo")
	rest := got.stdout
	for _, want := range []string{
		"scripted", "+quantity + price", "FAIL  3x250 = 253",
		"-3x250 = 750", "Check: cart check\n  ok    2x2 = 4\n• Check with the tests as they were", "FAIL  3x250 = 253",
		"+3x250 = 750", "+quantity * price", "receipts.txt (changed)", "ok    3x250 = 750", "**Check passed:**",
		"the project itself is untouched",
		"> /apply", "Applied 3 files: `draft.txt`, `formula.txt`, `receipts.txt`.", "the test is unchanged, failed before, and passes now",
		"> /undo", "Restored `draft.txt`", "Restored `formula.txt`", "Restored `receipts.txt`", "byte for byte",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		require.True(t, found, "%q is missing or out of order in:\n%s", want, got.stdout)
	}
	assert.Empty(t, got.stderr)
	assert.Empty(t, w.model.Requests())
	assert.Empty(t, filesIn(t, temp))
}

func TestARefusalSuggestsOnlyModesThatAskLess(t *testing.T) {
	t.Parallel()
	for mode, end := range map[string]string{
		"ask": "such as `accept-edits` or `auto`\n", "accept-edits": "such as `auto`\n", "auto": "allow it with `--allow RULE`\n",
	} {
		outside := acptest.Call("run_command", `{"command": "touch made", "outside_sandbox": true}`)
		w := configured(t, outside, acptest.Say("No."), acptest.Say("Hello."), outside)
		assert.Contains(t, w.cli(4, "run", "--mode", mode, "go").stderr, end)
		w.cli(0, "run", "--mode", "plan", "hello")
		assert.Contains(t, w.cli(4, "run", "--continue", "--mode", mode, "go").stderr, end)
	}
}
