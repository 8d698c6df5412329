//go:build unix

package main_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn/workspace"
)

var applyKills = flag.Int("apply-kills", 5, "how often to kill `sessions apply`")

type isolatedResult struct {
	SessionID          string   `json:"session_id"`
	ChangedFiles       []string `json:"changed_files"`
	Applied, Unapplied bool
}

// isolate has the model run a command in a private copy.
func (w *world) isolate(code int, command string, flags ...string) isolatedResult {
	w.t.Helper()
	w.model.Add(shell(command))
	args := append([]string{"run", "--json", "--isolated", "--mode", "unrestricted", "go"}, flags...)
	return decode[isolatedResult](w.t, w.cli(code, args...).stdout)
}

func (w *world) text(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.work, name))
	require.NoError(w.t, err)
	return string(content)
}

func TestIsolatedWorkIsShownKeptAppliedAndUndone(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.write(filepath.Join(w.work, "a"), "1\n2\n3\n")
	got := w.isolate(0, "echo 4 >> a; echo {} > package.json")
	id := got.SessionID
	assert.Equal(t, isolatedResult{SessionID: id, ChangedFiles: []string{"a", "package.json"}, Unapplied: true}, got)
	assert.Equal(t, "1\n2\n3\n", w.text("a"))
	assert.Equal(t, "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,3 +1,4 @@\n 1\n 2\n 3\n+4\n"+
		"diff --git a/package.json b/package.json\nnew file mode 100644\n--- /dev/null\n+++ b/package.json\n@@ -0,0 +1 @@\n+{}\n",
		w.cli(0, "sessions", "diff", id).stdout)
	assert.Contains(t, w.cli(0, "sessions", "prune", "--older-than", "1ns").stderr, "its work is not applied")
	assert.Contains(t, w.cli(0, "sessions").stdout, "go (not applied)")

	w.write(filepath.Join(w.work, "a"), "one\n2\n3\n")
	before := readTree(t, w.work)
	said := w.cli(0, "sessions", "apply", id[:8]).stdout
	assert.Equal(t, "one\n2\n3\n4\n", w.text("a"))
	assert.Contains(t, said, "has not been checked")
	assert.Contains(t, said, "Dependencies may need installing")
	assert.Contains(t, w.cli(1, "sessions", "apply", id).stderr, "no private copy")
	assert.NotContains(t, w.cli(0, "sessions").stdout, "not applied")

	w.cli(0, "run", "--resume", id, "/undo")
	assert.Equal(t, before, readTree(t, w.work))
	assert.Contains(t, w.cli(1, "sessions", "apply", id).stderr, "/redo")
	w.cli(0, "run", "--resume", id, "/redo")
	assert.Equal(t, "one\n2\n3\n4\n", w.text("a"))
	shown := w.cli(0, "run", "--resume", id, "/diff").stdout
	assert.Contains(t, shown, "has changed 2 files")
	assert.NotContains(t, shown, "private-copies")
}

func TestApplySaysThatAChangedPackageStaysBehind(t *testing.T) {
	t.Parallel()
	if err := workspace.SandboxAvailable(); err != nil || runtime.GOOS != "linux" {
		t.Skip("there are no overlays")
	}
	w := configured(t)
	w.write(filepath.Join(w.work, ".gitignore"), "node_modules\n")
	for i := range 500 {
		w.write(filepath.Join(w.work, "node_modules", "dep", fmt.Sprint(i)), "")
	}
	cached := w.isolate(0, "touch a node_modules/.cache")
	assert.NotContains(t, w.cli(0, "sessions", "apply", cached.SessionID).stdout, "node_modules")
	patched := w.isolate(0, "touch b; echo patched > node_modules/dep/0")
	assert.Contains(t, w.cli(0, "sessions", "apply", patched.SessionID).stdout, "since `node_modules` changed")
	assert.Empty(t, w.text("node_modules/dep/0"))
}

func TestApplyTakesOnlyARunThatSucceeded(t *testing.T) {
	t.Parallel()
	w := configured(t)
	assert.True(t, w.isolate(5, "touch bad", "--apply", "--check", "test ! -e bad").Unapplied)
	assert.True(t, w.isolate(0, "touch good", "--apply", "--check", "test -e good").Applied)
	assert.Equal(t, []string{filepath.Join(w.work, "good")}, filesIn(t, w.work))
	w.cli(2, "run", "--apply", "go")
	w.cli(2, "run", "--isolated", "--retain-history=false", "go")
}

func TestAConflictIsResolvedByGoingOn(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.write(filepath.Join(w.work, "a"), "1\n")
	id := w.isolate(0, "echo copy > a").SessionID
	w.write(filepath.Join(w.work, "a"), "user\n")
	assert.Contains(t, w.cli(1, "sessions", "apply", id).stderr, "`a` was changed on the same lines")

	w.model.Add(shell("grep -v '^[<=>]' a > b; mv b a"))
	w.cli(0, "run", "--resume", id, "--mode", "unrestricted", "--apply", "resolve")
	assert.Contains(t, w.lastBody(), "Resolve these conflicts")
	assert.Equal(t, "copy\nuser\n", w.text("a"))
}

func TestAnEditorAppliesAnotherSessionsWorkOrItsOwn(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.write(filepath.Join(w.work, "a"), "1\n")
	first, second := w.isolate(0, "echo 2 >> a").SessionID, w.isolate(0, "touch b").SessionID
	editor := w.launch("--retain-history")
	say := func(session *acptest.Session, text string) string {
		session.Forget()
		session.Prompt(text)
		return session.Text()
	}
	session := editor.NewSession(w.work)
	assert.Contains(t, say(session, "/apply"), "/apply "+first[:8])
	assert.Contains(t, say(session, "/apply "+first[:8]), "Applied 1 file")
	assert.Equal(t, "1\n2\n", w.text("a"))
	say(session, "/undo")
	assert.Equal(t, "1\n", w.text("a"))

	own := editor.LoadSession(second, w.work)
	for range 2 {
		assert.Contains(t, say(own, "/apply"), "Applied 1 file")
		assert.FileExists(t, filepath.Join(w.work, "b"))
		say(own, "/undo")
		assert.NoFileExists(t, filepath.Join(w.work, "b"))
	}
	own.Close()
	assert.Contains(t, w.cli(0, "sessions", "diff", second).stdout, "b/b", "work that was taken back is kept")
}

func TestAKilledRunGoesOnInTheSameCopy(t *testing.T) {
	t.Parallel()
	w := configured(t, shell("echo work > a"), acptest.Stall(nil))
	cmd, wait := w.start("", "run", "--isolated", "--mode", "unrestricted", "go")
	w.model.AwaitStalled(t, 1)
	require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	wait()
	w.model.Add(shell("echo more >> a"))
	w.cli(0, "run", "--continue", "--mode", "unrestricted", "--apply", "go on")
	assert.Equal(t, "work\nmore\n", w.text("a"))
}

func TestAKilledApplyLeavesAllOfTheWorkOrNoneAndLosesNothing(t *testing.T) {
	t.Parallel()
	const work = "for n in $(seq 10); do echo more >> f$n; mkdir -p d$n; echo $n > d$n/new; done; rm f1 f2"
	w := configured(t)
	for n := range 10 {
		w.write(filepath.Join(w.work, fmt.Sprint("f", n+1)), fmt.Sprintln(n))
	}
	none := readTree(t, w.work)
	id := w.isolate(0, work).SessionID
	began := time.Now()
	w.cli(0, "sessions", "apply", id)
	takes, all := time.Since(began), readTree(t, w.work)

	random := rand.New(rand.NewPCG(1, 2))
	var finished int
	for range *applyKills {
		w.cli(0, "run", "--resume", id, "/undo")
		require.Equal(t, none, readTree(t, w.work))
		id = w.isolate(0, work).SessionID
		cmd, wait := w.start("", "sessions", "apply", id)
		time.Sleep(time.Duration(random.Float64() * float64(takes)))
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		wait()

		writing := flock.New(filepath.Join(w.home, "data", "acp-agent", "undo", "private-copies", "lock"))
		require.NoError(t, writing.Lock())
		found := readTree(t, w.work)
		require.NoError(t, writing.Unlock())
		if len(found) == len(all) {
			finished++
			require.Equal(t, all, found)
		} else {
			require.Equal(t, none, found)
		}
		_, wait = w.start("", "sessions", "apply", id)
		if again := wait(); again.code != 0 {
			require.Contains(t, again.stderr, "no private copy")
		}
		require.Equal(t, all, readTree(t, w.work))
	}
	t.Logf("%d of %d were finished all the same", finished, *applyKills)
}
