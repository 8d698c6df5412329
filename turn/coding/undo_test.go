//go:build unix

package coding_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding"
)

func TestACommandsCallListsItsFilesAndTheModelIsTold(t *testing.T) {
	for _, version := range []int{1, 2} {
		p := newProject(t)
		p.options.Deny = []string{"read(**/.env)"}
		p.open(nil, &acptest.Options{Version: version})
		p.write("a.txt", "one\n")
		p.write("b.txt", "")
		p.write("generate.sh", "echo two > a.txt; echo hidden > .env; rm b.txt; echo printed")
		p.turn("go", shell("sh generate.sh"))

		call := p.ToolCalls()[0]
		const list = "  .env (new)\n  a.txt (changed)\n  b.txt (deleted)"
		assert.Contains(t, call.Text, "printed\n\nFiles that the command changed:\n"+list)
		assert.Contains(t, p.sent(), strings.ReplaceAll(list, "\n", `\n`))
		assert.Equal(t, []acptest.Location{{Path: p.path(".env")}, {Path: p.path("a.txt")}}, call.Locations)
		require.Len(t, call.Diffs, 1)
		assert.Contains(t, call.Diffs[0].NewText+call.Diffs[0].Patch, "two\n")
	}
}

func TestUndoCoversACommandThatWasCancelledAndOneOfASubagent(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("a.txt", "one\n")
	p.write("b.txt", "one\n")
	p.model.Add(acptest.Call("delegate", `{"task":"remove"}`), shell("rm a.txt"), acptest.Say("Removed."), shell("rm b.txt; sleep 600"))
	running := p.Start("go")
	require.Eventually(t, func() bool { _, err := os.Stat(p.path("b.txt")); return err != nil }, time.Minute, 5*time.Millisecond)
	p.Cancel()
	require.Equal(t, "cancelled", running.Wait())

	assert.NotContains(t, p.turn("/undo"), "not undone")
	assert.Equal(t, "one\none\n", p.read("a.txt")+p.read("b.txt"))
}

func TestUndoOfAHardResetRestoresTheBranchAndUncommittedWork(t *testing.T) {
	p := newProject(t)
	for _, content := range []string{"first\n", "second\n"} {
		p.write("a.txt", content)
		p.commit()
	}
	p.write("a.txt", "uncommitted\n")
	p.open(nil, nil).turn("go", shell("git reset -q --hard HEAD~1"))

	assert.Regexp(t, "- Restored the branch `main` \\(it was at `[0-9a-f]{10}`", p.turn("/undo"))
	assert.Equal(t, "uncommitted\n", p.read("a.txt"))
}

func TestTheUserIsToldOnceWhenCommandsCannotBeRecordedAndTheyStillRun(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(blocked, nil, 0o600))
	p := newProject(t).open(func(agent *turn.Agent) { agent.Recording.Dir = filepath.Join(blocked, "undo") }, nil)

	assert.Equal(t, 1, strings.Count(p.turn("go", shell("touch a"), shell("touch b")), "can't be undone"))
	assert.FileExists(t, p.path("b"))
	assert.Contains(t, p.turn("/diff"), "leaves out 2 commands")
	assert.Contains(t, p.turn("/undo"), "not undone:\n\n- `touch a`\n- `touch b`")
}

func TestAnEditAfterAFormatterNeedsNoNewReadButAWholeWriteDoes(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("a.txt", "one\n two\n")
	p.turn("go", acptest.Call("read_file", `{"path":"a.txt"}`), shell(`printf 'one\ntwo\n' > a.txt`),
		acptest.Call("write_file", `{"path":"a.txt","content":"1\n two\n"}`), acptest.Call("edit_file", `{"path":"a.txt","old_text":"one","new_text":"1"}`))
	assert.Equal(t, "1\ntwo\n", p.read("a.txt"))
	p.turn("/undo")
	assert.Equal(t, "one\n two\n", p.read("a.txt"))
}

func TestDiffShowsTheNetEffectOfTheTurnsThatStand(t *testing.T) {
	p := newProject(t).open(nil, nil)
	assert.Equal(t, "This session has changed no file.", p.turn("/diff"))
	for _, name := range []string{"a", "back", "gone", "shared", "rewritten", "tool"} {
		p.write(name, "one\n")
	}
	p.turn("first", shell("echo two | tee a back rewritten; echo ours > shared; mkdir d; echo new > d/new; rm gone"))
	p.turn("second", shell(`echo three > a; echo one > back; chmod 700 tool; ln -s a link; printf '\0\1' > binary`))
	p.turn("third", shell("echo four > a"))
	p.turn("/undo")
	p.write("shared", "mine\nours\n")
	p.write("rewritten", "mine\n")

	said := p.turn("/diff")
	for _, want := range []string{
		"has changed 8 files", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+three\n", "--- /dev/null\n+++ b/d/new\n", "`gone` was deleted",
		"+++ b/shared\n@@ -1 +1 @@\n-one\n+ours\n", "+++ b/rewritten\n@@ -1 +1 @@\n-one\n+two\n",
		"to `-rwx------`", "`link` is now a link to `a`", "- `binary` is new.",
	} {
		assert.Contains(t, said, want)
	}
	assert.NotContains(t, said, "back")
}

func TestDiffShowsScatteredChangesAndOnlyNamesARewrite(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.turn("first", shell("seq 20000 > scattered; seq 50000 > whole"))
	p = p.open(nil, nil)
	p.turn("second", shell("seq 20000 | sed 's/50$/x/' > scattered; seq 50000 | sed 's/$/x/' > whole"))

	said := p.turn("/diff")

	assert.Contains(t, said, " 10049\n-10050\n+100x\n 10051\n")
	assert.Contains(t, said, "- `whole` was changed. Its diff is too long to show here.")
}

func TestRewindTakesSeveralTurnsAndOneRedoBringsThemBack(t *testing.T) {
	var offered string
	p := newProject(t).open(nil, &acptest.Options{Elicit: func(_ context.Context, form acptest.Form) acptest.FormAnswer {
		offered = form.Schema
		return acptest.FormAnswer{Action: "accept", Content: `{"answer":"2. request-2 (1 file changed)"}`}
	}})
	assert.Contains(t, p.turn("/rewind"), "no turn")
	for _, n := range []string{"1", "2", "3"} {
		p.turn("request-"+n, shell("echo "+n+" > a"))
	}
	for _, bad := range []string{"0", "4", "two"} {
		assert.Contains(t, p.turn("/rewind "+bad), "from 1 to 3")
	}

	assert.Contains(t, p.turn("/rewind"), "Undid “request-2” and the 1 turn after it.")
	assert.Contains(t, offered, "3. request-3 (1 file changed)")
	assert.Equal(t, "1\n", p.read("a"))
	p.turn("/redo")
	assert.Equal(t, "3\n", p.read("a"))

	p.turn("/rewind 1")
	p.turn("again")
	assert.NoFileExists(t, p.path("a"))
	assert.NotContains(t, p.sent(), "request-")
}

func TestASkillKeepsTheNameOfANewerCommand(t *testing.T) {
	p := newProject(t)
	names := []string{"diff", "rewind", "check", "review", "init"}
	for _, name := range names {
		p.write(".agents/skills/"+name+"/SKILL.md", "---\nname: "+name+"\ndescription: Mine.\n---\nmy-own-"+name+"\n")
	}
	p.open(nil, nil)
	for _, name := range names {
		p.turn("/" + name)
		assert.Contains(t, p.sent(), "my-own-"+name)
		assert.Equal(t, 1, strings.Count(p.turn("/help"), "`/"+name+"`"))
	}
}

func TestUndoDoesNotWriteThroughAHardLinkThatTheTurnMade(t *testing.T) {
	p := newProject(t).open(nil, nil)
	for _, name := range []string{"a", "b", "c"} {
		p.write(name, name)
	}
	p.turn("go", shell("ln -f b a; rm c"), shell("ln b c"))
	p.turn("/undo")
	assert.Equal(t, "abc", p.read("a")+p.read("b")+p.read("c"))
	p.turn("/redo")
	assert.Equal(t, "bbb", p.read("a")+p.read("b")+p.read("c"))
}

func TestUndoTakesBackAnEditThatAHookFormatted(t *testing.T) {
	p := newProject(t)
	format := func(context.Context, *turn.Run, history.ToolCall, turn.Result) (turn.Verdict, error) {
		return turn.Verdict{}, os.WriteFile(p.path("a"), []byte("formatted"), 0o644)
	}
	p.open(func(agent *turn.Agent) { agent.Hooks = []turn.Hook{{AfterTool: format}} }, nil)
	p.write("a", "one")
	p.turn("go", acptest.Call("edit_file", `{"path":"a","old_text":"one","new_text":"two"}`))
	p.turn("/undo")
	assert.Equal(t, "one", p.read("a"))
	p.turn("/redo")
	assert.Equal(t, "formatted", p.read("a"))
}

func TestUndoAndDiffNameTheCommandsThatWentOnInTheBackground(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.turn("go", shell("touch a"), acptest.Call("run_command", `{"command":"sleep 600","background":true}`), shell("sleep 601 &"))
	for _, command := range []string{"/diff", "/undo"} {
		assert.Contains(t, p.turn(command), "counts as theirs:\n\n- `sleep 600`\n- `sleep 601 &`")
	}
}

func TestWhatChangesBesideAJobIsLeftAndItsEarlierVersionKept(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("db", "rows")
	p.write("gone", "notes")
	p.turn("go", acptest.Call("run_command", `{"command":"sleep 600; touch a","background":true}`))
	p.write("db", "the server's or the user's")
	require.NoError(t, os.Remove(p.path("gone")))

	assert.NotContains(t, p.turn("/diff"), "db")
	assert.Contains(t, p.turn("/undo"), "may be your own work: `db`, `gone`.")
	assert.Equal(t, "the server's or the user's", p.read("db"))
	p.turn("/redo db")
	p.turn("/redo gone")
	assert.Equal(t, "rows notes", p.read("db.undone")+" "+p.read("gone.undone"))
}

func TestEachVersionThatIsReplacedBesideAJobIsKept(t *testing.T) {
	for _, name := range []string{"notes", "ignored"} {
		p := newProject(t).open(nil, nil)
		p.write(".gitignore", "ignored\n")
		p.write(name, "old")
		p.turn("go", acptest.Call("run_command", `{"command":"sleep 600; touch a","background":true}`))
		p.write(name, "the user's")
		p.turn("next", shell("touch b"))
		p.write(name, "the job's")

		p.turn("/rewind 1")
		p.turn("/redo " + name)
		assert.Equal(t, "old, the user's", p.read(name+".undone")+", "+p.read(name+".undone-2"))
	}
}

func TestAWriteThatFailedIsNeitherInTheDiffNorRedone(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("file", "")
	p.turn("go", acptest.Call("write_file", `{"path":"`+strings.Repeat("x", 250)+`/`+strings.Repeat("y", 300)+`","content":"new"}`))
	assert.Contains(t, p.sent(), "too long")
	assert.Equal(t, "This session has changed no file.", p.turn("/diff"))
	p.turn("/undo")
	assert.Equal(t, "Redid “go”.", p.turn("/redo"))
}

func TestDeletingASessionErasesItsCopiesThoughTheAgentCannotBeConfigured(t *testing.T) {
	p := newProject(t)
	p.options.DataDir = t.TempDir()
	p.options.RetainHistory = true
	agent, err := coding.New(p.options)
	require.NoError(t, err)
	agent.Mode = turn.ModeUnrestricted
	store := history.NewMemoryStore()
	p.editor = acptest.Connect(t, &acp.Server{Agent: agent, Store: store, RetainHistory: true}, nil)
	p.Session = p.editor.NewSession(p.dir)
	p.write("a", "private")
	p.turn("go", shell("rm a"))
	require.NoError(t, p.editor.HangUp())
	copies := filepath.Join(agent.Recording.Dir, "*", "*")
	before, err := filepath.Glob(copies)
	require.NoError(t, err)
	require.NotEmpty(t, before)

	registry := session.NewRegistry(t.Context(), session.Options{
		Agent: func() (*turn.Agent, error) { return nil, errors.New("no key") },
		Store: store, RetainHistory: true, Recording: p.options.Recording(),
	})
	defer registry.Close()
	require.NoError(t, registry.Delete(t.Context(), p.ID))
	after, err := filepath.Glob(copies)
	require.NoError(t, err)
	assert.Empty(t, after)
}

func TestRedoOfOneFileWorksAfterLaterPrompts(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("a", "one\n")
	p.write("b", "one\n")
	p.turn("go", shell("echo saved | tee a b"))
	assert.Contains(t, p.turn("/undo"), "`/redo FILE`")
	p.turn("something else", shell("echo later > b"))

	assert.Contains(t, p.turn("/redo a"), "Brought back `a`")
	assert.Equal(t, "saved\n", p.read("a"))
	beside := regexp.MustCompile("is in `(.+)`").FindStringSubmatch(p.turn("/redo b"))
	require.NotNil(t, beside)
	assert.Equal(t, "later\nsaved\n", p.read("b")+p.read(beside[1]))
}

func TestASecondUndoDoesNotHideWhatTheFirstReplaced(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("a", "one\n")
	for _, text := range []string{"saved", "later"} {
		p.turn("go", shell("echo "+text+" > a"))
		p.turn("/undo")
	}
	assert.Contains(t, p.turn("/redo a"), "`a.undone`")
	assert.Equal(t, "later\nsaved\n", p.read("a")+p.read("a.undone"))
}

func TestASaveDuringACommandOutlivesALaterCommandOfItsTurn(t *testing.T) {
	for _, later := range []string{"echo later > a", "echo one > a", "rm a"} {
		p := newProject(t).open(nil, nil)
		p.write("a", "one\n")
		p.turn("go", shell("echo saved > a"), shell(later))
		p.turn("/undo")
		for range 2 {
			assert.Contains(t, p.turn("/redo a"), "An earlier version is in `a.undone`", later)
		}
		assert.Equal(t, "saved\n", p.read("a.undone"), later)
	}
}

func TestASaveCanBeHadThoughTheUndoRemovedItsDirectory(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.turn("go", shell("mkdir new; echo saved > new/a"), shell("rm new/a"))
	p.turn("/undo")
	assert.Contains(t, p.turn("/redo new/a"), "An earlier version is in `new/a.undone`")
	assert.Equal(t, "saved\n", p.read("new/a.undone"))
}

func TestWhatAJobDoesAsTheModelStopsItIsUndone(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("db", "rows\n")
	p.turn("start", acptest.Call("run_command", `{"command":"trap 'rm db; exit' INT; echo ready; while :; do sleep 1; done","background":true}`),
		acptest.Call("job", `{"action":"wait","id":"job-1","until":"ready"}`))
	p.turn("stop", acptest.Call("job", `{"action":"stop","id":"job-1"}`))
	assert.Contains(t, p.turn("/undo"), "Restored `db`")
	assert.Equal(t, "rows\n", p.read("db"))
}

func TestWhatACommandReplacedCanBeHadThoughTheFileHasChangedSince(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("a", "a day of work\n")
	p.turn("go", shell("rm a"))
	p.write("a", "begun again\n")
	assert.Contains(t, p.turn("/undo"), "Left `a` alone")
	p.turn("/redo a")
	assert.Equal(t, "begun again\na day of work\n", p.read("a")+p.read("a.undone"))
}

func TestUndoWaitsForACancelledCommandToCleanUp(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write("a", "one\n")
	gate := filepath.Join(t.TempDir(), "gate")
	p.model.Add(shell("trap 'until [ -e " + gate + " ]; do sleep 0.01; done; rm a; exit' INT; touch started; while :; do sleep 0.05; done"))
	running := p.Start("go")
	require.Eventually(t, func() bool { _, err := os.Stat(p.path("started")); return err == nil }, time.Minute, 5*time.Millisecond)
	p.Cancel()
	require.Equal(t, "cancelled", running.Wait())

	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	assert.Contains(t, p.turn("/undo"), "Restored `a`")
	assert.Equal(t, "one\n", p.read("a"))
}

func TestIgnoredFilesAreSummedUpApartAndComeBack(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.write(".gitignore", "data/\n")
	p.write("data/rows", "rows")
	p.turn("go", shell("rm -r data; touch a"))
	assert.Contains(t, p.ToolCalls()[0].Text, "  a (new)\n  ignored by git: ")
	assert.Contains(t, p.turn("/undo"), "Put back 1 file that git ignores")
	assert.Equal(t, "rows", p.read("data/rows"))
}

func TestTheModelHearsWhichFilesASubagentChanged(t *testing.T) {
	p := newProject(t).open(nil, nil)
	p.turn("go", acptest.Call("delegate", `{"task":"write"}`), shell("touch made"), acptest.Say("Done."))
	assert.Contains(t, p.sent(), `Files that the subagent changed:\n  made (new)`)
}
