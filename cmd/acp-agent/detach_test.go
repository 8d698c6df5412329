//go:build unix

package main_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn/workspace"
)

var detachedKills = flag.Int("detached-kills", 2, "how often to kill a detached run")

// detach starts a run, and stops it when the test ends.
func (w *world) detach(flags ...string) string {
	w.t.Helper()
	id := strings.TrimSpace(w.cli(0, append([]string{"run", "--detach", "go"}, flags...)...).stdout)
	w.stopAtEnd(id)
	return id
}

func (w *world) stopAtEnd(id string) {
	stop := w.command("sessions", "stop", id)
	w.t.Cleanup(func() { _ = stop.Run() }) // the session may be deleted
}

type sessionRow struct{ ID, State, Detached string }

func (w *world) awaitState(id, state string) (row sessionRow) {
	w.t.Helper()
	require.Eventually(w.t, func() bool {
		rows := decode[[]sessionRow](w.t, w.cli(0, "sessions", "--json").stdout)
		i := slices.IndexFunc(rows, func(row sessionRow) bool { return strings.HasPrefix(row.ID, id) && row.State == state })
		if i >= 0 {
			row = rows[i]
		}
		return i >= 0
	}, time.Minute, 20*time.Millisecond)
	return row
}

func (w *world) awaitFile(path string) (content string) {
	w.t.Helper()
	require.Eventually(w.t, func() bool {
		data, _ := os.ReadFile(path)
		content = string(data)
		return strings.HasSuffix(content, "\n")
	}, time.Minute, 5*time.Millisecond)
	return content
}

func TestAttachExitsAsTheRunWouldHaveAndTheHookIsTold(t *testing.T) {
	t.Parallel()
	w := configured(t)
	gate, news := filepath.Join(w.home, "gate"), filepath.Join(w.home, "news")
	w.configure("[[hooks]]\nevent = 'notify'\ncommand = 'cat > %s'\n", news)
	w.model.Add(shell("until test -e "+gate+"; do sleep 0.02; done; touch made"), acptest.Say("It is made."))
	id := w.detach("--mode", "unrestricted", "--check", "false")
	w.awaitState(id, "running")
	assert.Contains(t, w.cli(1, "run", "--resume", id, "more").stderr, "runs detached")

	_, wait := w.start("", "attach", id[:8])
	w.write(gate, "")
	live := wait()
	assert.Equal(t, 5, live.code)
	assert.Contains(t, live.stdout, "It is made.")
	assert.Equal(t, live.stdout, w.cli(5, "attach", id).stdout, "one that has ended is played again")
	assert.Equal(t, "not done: the check failed", w.awaitState(id, "ended").Detached)
	assert.Contains(t, w.awaitFile(news), `"state":"ended","message":"not done: the check failed","exit_code":5`)
	assert.NoFileExists(t, filepath.Join(w.work, "made"))

	w.cli(0, "sessions", "delete", id)
	assert.Empty(t, filesIn(t, filepath.Join(w.home, "data", "acp-agent", "detached")))
}

func TestAnEditorAnswersAndSteersADetachedRunAndGoesOnAfterIt(t *testing.T) {
	t.Parallel()
	w := configured(t)
	gate := filepath.Join(w.home, "gate")
	w.model.Add(shell("until test -e "+gate+"; do sleep 0.02; done; touch made"), acptest.Say("It is made."))
	id := w.detach()
	assert.Contains(t, w.awaitState(id, "waiting").Detached, "touch made")
	for _, command := range []string{"diff", "apply"} {
		assert.Contains(t, w.cli(1, "sessions", command, id).stderr, "runs detached")
	}

	editor := w.launch("--retain-history")
	session := editor.LoadSession(id, w.work)
	w.awaitState(id, "running")
	session.Prompt("Use BLUEBIRD")
	assert.Contains(t, session.Start("/undo").Failure().Message, "runs detached")
	w.write(gate, "")
	session.AwaitText("has ended: done")
	assert.Contains(t, session.Text(), "It is made.")
	assert.Contains(t, w.lastBody(), "BLUEBIRD")

	session.Prompt("/apply")
	assert.FileExists(t, filepath.Join(w.work, "made"))
	session.Prompt("/undo")
	assert.NoFileExists(t, filepath.Join(w.work, "made"))
}

func TestAnEditorShowsADetachedRunsCommandsAsItsOwn(t *testing.T) {
	t.Parallel()
	script := "touch made\n" + strings.Repeat(": a long way down\n", 100) + "echo BLUE''BIRD"
	w := configured(t, shell(script), shell("echo RO''BIN"))
	id := w.detach()
	w.awaitState(id, "waiting")

	session := w.launch("--retain-history").LoadSession(id, w.work)
	session.AwaitText("has ended: done")
	assert.Contains(t, session.Text(), "This run is detached")
	assert.Contains(t, session.Questions()[0].ToolCall.Text, "```sh\n"+script+"\n```", "all of what is approved can be read")
	calls := session.ToolCalls()
	require.Len(t, calls, 2)
	assert.Contains(t, calls[0].Text, "```\nBLUEBIRD\n", "its changes don't take the place of its output")
	assert.Equal(t, "```\nROBIN\n```", calls[1].Text)
}

func TestAnEditorWithoutFormsAnswersADetachedRunsQuestionWithAMessage(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Call("ask_user", `{"question":"Which bird?","choices":["Bluebird","Robin"]}`))
	id := w.detach()
	w.awaitState(id, "waiting")

	session := w.launch("--retain-history").LoadSession(id, w.work)
	session.AwaitText("waits for your next message")
	assert.Contains(t, session.Text(), "> Which bird?\n> - Bluebird\n> - Robin\n")
	session.Prompt("The second")
	session.AwaitText("has ended: done")
	assert.Contains(t, w.lastBody(), "The user answered: The second")
}

func TestZedIsOfferedStopAgainOnceItHasBuiltTheThread(t *testing.T) {
	t.Parallel()
	w := configured(t, shell("touch made"))
	id := w.detach()
	w.awaitState(id, "waiting")

	editor := acptest.Launch(t, w.command("--retain-history"), &acptest.Options{SkipInitialize: true, Permission: acptest.LeaveOpen})
	editor.Call("initialize", `{"protocolVersion":1,"clientInfo":{"name":"zed","version":"1"}}`)
	session := editor.LoadSession(id, w.work)
	session.AwaitUpdate("available_commands_update", "stop")
	session.Forget()
	editor.Call("session/list", `{}`)
	assert.Len(t, session.Updates("available_commands_update"), 1)
	session.Prompt("/stop")
	session.AwaitText("has ended: cancelled")
	assert.Contains(t, session.Text(), "\n\nThe detached run has ended")
}

func TestACopyThatAKilledEditorHadOpenStaysOnlyIfItHasWork(t *testing.T) {
	t.Parallel()
	w := configured(t)
	applied, unapplied := w.isolate(0, "touch a").SessionID, w.isolate(0, "touch b").SessionID
	editor := w.launch("--retain-history")
	editor.LoadSession(applied, w.work).Prompt("/apply")
	editor.LoadSession(unapplied, w.work)
	require.NoError(t, editor.Process().Kill())
	_ = editor.Wait()

	assert.Equal(t, 1, strings.Count(w.cli(0, "sessions").stdout, "not applied"))
	assert.Contains(t, w.cli(1, "sessions", "diff", applied).stderr, "no private copy")
	w.cli(0, "sessions", "apply", unapplied)
	assert.FileExists(t, filepath.Join(w.work, "b"))
	w.cli(0, "run", "--resume", applied, "/undo")
	assert.NoFileExists(t, filepath.Join(w.work, "a"))
}

func TestDetachTakesTheConversationAlongFromAnEditorThatStoresNothing(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Say("Noted."), shell("seq 500000 > made"))
	editor := w.launch()
	session := editor.NewSession(w.work)
	session.SetOption("mode", "unrestricted")
	session.Prompt("The name is BLUEBIRD")
	session.Prompt("/detach Write it down")
	id := strings.Split(session.Text(), "`")[1]
	w.stopAtEnd(id)
	require.NoError(t, editor.Process().Kill())
	_ = editor.Wait()
	w.awaitState(id, "ended")
	assert.Contains(t, w.cli(0, "sessions").stdout, "  Write it down (", "it is named after its task, and not after the conversation")
	assert.Contains(t, w.lastBody(), "BLUEBIRD")

	session = w.launch().NewSession(w.work)
	made := filepath.Join(w.work, "made")
	for _, command := range []string{"/apply", "/undo", "/redo"} {
		session.Prompt(command)
		_, err := os.Stat(made)
		assert.Equal(t, command == "/undo", err != nil, session.Text())
	}
}

func TestDetachGivesNoRuleThatTheEditorsSessionLacks(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Say("Noted."), shell("touch denied"), shell("touch made"))
	first := decode[raceResult](t, w.cli(0, "run", "--json", "--allow", "run(touch *)", "--deny", "run(touch denied)", "go").stdout)
	session := w.launch("--retain-history").LoadSession(first.SessionID, w.work)
	session.Prompt("/detach Go on")
	id := detachedID(session)
	w.stopAtEnd(id)
	assert.Equal(t, "waiting: touch made", w.awaitState(id, "waiting").Detached)
}

func detachedID(session *acptest.Session) string {
	_, rest, _ := strings.Cut(session.Text(), "as session `")
	id, _, _ := strings.Cut(rest, "`")
	return id
}

func TestDetachTakesTheEditorsSystemPromptAlong(t *testing.T) {
	t.Parallel()
	w := configured(t)
	editor := w.launch()
	const params = `{"cwd":%q,"mcpServers":[],"systemPrompt":{"mode":"append","content":[{"type":"text","text":"Never push."}]}}`
	session := editor.Session(decode[struct{ SessionID string }](t, editor.Call("session/new", fmt.Sprintf(params, w.work))).SessionID)
	session.Prompt("/detach Go on")
	assert.NotContains(t, w.cli(0, "attach", "--stream-json", detachedID(session)).stdout, "/detach", "the command is not in the fork")
	assert.Contains(t, w.lastBody(), "Never push.")
}

func TestAnEditorOfVersion2FollowsADetachedRun(t *testing.T) {
	t.Parallel()
	w := configured(t)
	gate := filepath.Join(w.home, "gate")
	w.model.Add(shell("until test -e "+gate+"; do sleep 0.02; done; touch made"), acptest.Say("It is made."))
	id := w.detach()
	w.awaitState(id, "waiting")

	editor := acptest.Launch(t, w.command("--retain-history"), &acptest.Options{Version: 2, Permission: acptest.AllowOnce})
	session := editor.LoadSession(id, w.work)
	w.awaitState(id, "running")
	steering := session.Start("Use BLUEBIRD")
	session.AwaitUpdate("notice", "has your message")
	w.write(gate, "")
	steering.Wait()
	session.AwaitText("has ended: done")
	assert.Contains(t, w.lastBody(), "BLUEBIRD")
	session.Prompt("/apply")
	assert.FileExists(t, filepath.Join(w.work, "made"))
}

func TestADetachedRunThatIsStoppedOrKilledKeepsItsWorkAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	w := configured(t)
	for round := range *detachedKills + 1 {
		name, ids := fmt.Sprint("work", round), filepath.Join(w.home, fmt.Sprint("ids", round))
		w.model.Add(shell(fmt.Sprintf("echo done > %s; echo $$ > %s; exec sleep 600", name, ids)))
		id := w.detach("--mode", "unrestricted")
		sleeper, err := strconv.Atoi(strings.TrimSpace(w.awaitFile(ids)))
		require.NoError(t, err)
		if round == 0 {
			w.cli(0, "sessions", "stop", id)
			assert.Equal(t, "cancelled", w.awaitState(id, "ended").Detached)
		} else {
			record := decode[struct{ Process int }](t, w.awaitFile(filepath.Join(w.home, "data", "acp-agent", "detached", id, "run.json")))
			require.NoError(t, syscall.Kill(record.Process, syscall.SIGKILL))
			assert.Equal(t, "killed", w.awaitState(id, "ended").Detached)
			assert.Contains(t, w.cli(1, "attach", id).stderr, "was killed")
		}
		require.Eventually(t, func() bool { return syscall.Kill(sleeper, 0) != nil }, time.Minute, 5*time.Millisecond)
		w.model.Add(shell("echo resumed >> " + name))
		w.cli(0, "run", "--resume", id, "--apply", "go on")
		assert.Equal(t, "done\nresumed\n", w.text(name))
	}
}

func TestADetachedRunIsListedBeforeItsPromptIsStored(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.configure("[[hooks]]\nevent = 'before_prompt'\ncommand = 'sleep 600'\n")
	id := w.detach("--mode", "unrestricted")
	assert.Equal(t, []sessionRow{{id, "running", "running"}}, decode[[]sessionRow](t, w.cli(0, "sessions", "--json").stdout))
}

func TestABadDetachedRunIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	w := configured(t)
	assert.Contains(t, w.cli(2, "run", "--detach", "--retain-history=false", "go").stderr, "needs a stored session")
	assert.Contains(t, w.cli(2, "run", "--detach", "--cwd", "nowhere", "go").stderr, "not a directory")
	assert.Contains(t, w.cli(2, "run", "/detach", "go").stderr, "run --detach")
	assert.Contains(t, w.cli(2, "run", "--attempts", "2", "go").stderr, "needs a check")
	assert.Contains(t, w.cli(2, "run", "--attempts", "9", "--check", "true", "go").stderr, "from 1 to 8")
}

type raceResult struct {
	SessionID string `json:"session_id"`
	Attempts  []struct {
		SessionID string `json:"session_id"`
		Error     string
	}
}

func TestTheAttemptThatPassesWinsAndTheOtherStops(t *testing.T) {
	t.Parallel()
	w := configured(t)
	// Whichever runs it first stalls, and the other passes once that has begun.
	race := shell(fmt.Sprintf("if mkdir %s/first; then touch litter; exec sleep 600; fi; touch fixed", w.home))
	w.model.Add(race, race)
	flags := []string{"--json", "--mode", "unrestricted", "--attempts", "2", "--check", "test -e fixed", "--apply"}
	id := w.detach(flags[1:]...)
	shown := w.cli(0, "attach", "--json", id)
	got := decode[raceResult](t, shown.stdout)
	assert.Regexp(t, `• \d \S+: stopped`, shown.stderr, "each attempt has a row")
	assert.Contains(t, shown.stderr, "attempt 2, session ")
	assert.Contains(t, shown.stderr, "Applied 1 file")
	assert.Equal(t, got.SessionID != id, strings.Contains(w.awaitState(id, "ended").Detached, got.SessionID[:8]+" did best"))

	assert.FileExists(t, filepath.Join(w.work, "fixed"))
	assert.NoFileExists(t, filepath.Join(w.work, "litter"))
	require.Len(t, got.Attempts, 2)
	for _, attempt := range got.Attempts {
		assert.Equal(t, attempt.SessionID == got.SessionID, attempt.Error == "", attempt.Error)
	}
}

func TestAnAttemptThatChangesNothingDoesNotOutrunOneThatWorks(t *testing.T) {
	t.Parallel()
	w := configured(t)
	// The first to ask is given the work, which goes on only when the other has been checked.
	checked := filepath.Join(w.home, "checked")
	w.model.Add(shell("until test -e " + checked + "; do sleep 0.02; done; sleep 0.3; touch made"))
	w.cli(0, "run", "--mode", "unrestricted", "--attempts", "2", "--check", "touch "+checked, "--apply", "go")
	assert.FileExists(t, filepath.Join(w.work, "made"))

	w.cli(0, "run", "--mode", "unrestricted", "--attempts", "2", "--check", "true", "go")
}

// attemptsOf returns the sessions of the world's one run, once that is in the state. The first is the run's own.
func (w *world) attemptsOf(id, state string) []string {
	w.awaitState(id, state)
	ids := []string{id}
	for _, row := range decode[[]sessionRow](w.t, w.cli(0, "sessions", "--json").stdout) {
		if row.ID != id {
			ids = append(ids, row.ID)
		}
	}
	return ids
}

func TestAnyAttemptsIDLeadsToItsRun(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Stall(nil), acptest.Stall(nil))
	id := w.detach("--attempts", "2", "--check", "true")
	w.model.AwaitStalled(t, 2)
	ids := w.attemptsOf(id, "running")
	require.Len(t, ids, 2)
	w.awaitState(ids[1], "running")
	assert.Contains(t, w.cli(1, "run", "--resume", ids[1], "more").stderr, "runs detached")
	w.cli(0, "sessions", "stop", ids[1])
	w.awaitState(id, "ended")
	assert.Contains(t, w.cli(130, "attach", ids[1]).stderr, "attempt 2, session "+ids[1][:8])

	// Each can go on with a run of its own.
	w.model.Add(acptest.Say("Alone now."))
	w.detach("--resume", ids[1])
	assert.Contains(t, w.cli(0, "attach", ids[1]).stdout, "Alone now.")
	w.cli(130, "attach", id)
	w.cli(0, "sessions", "delete", id, ids[1])
	assert.Empty(t, filesIn(t, filepath.Join(w.home, "data", "acp-agent", "detached")))
}

func TestAttemptsAskAboutAHostOnce(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil || workspace.SandboxAvailable() != nil {
		t.Skip("it takes curl and the sandbox")
	}
	fetch := shell("curl -s http://packages.test/") // which goes no further than the sandbox's proxy, since it is refused
	w := configured(t, fetch, fetch)
	id := w.detach("--mode", "auto", "--attempts", "2", "--check", "true")
	require.Eventually(t, func() bool { return len(w.model.Requests()) == 2 }, time.Minute, 5*time.Millisecond)
	ids := w.attemptsOf(id, "waiting")

	editor := acptest.Launch(t, w.command("--retain-history"), &acptest.Options{Permission: acptest.RejectOnce})
	session := editor.LoadSession(ids[1], w.work)
	session.AwaitText("has ended")
	assert.Len(t, session.Questions(), 1)
	for _, request := range w.model.HTTPRequests()[2:4] {
		assert.Contains(t, request.Body, "connecting to packages.test: the user didn't allow it")
	}
	session.Close()
	w.cli(0, "sessions", "delete", ids[0], ids[1])
	assert.NoDirExists(t, filepath.Join(w.home, "data", "acp-agent", "undo", "downloads"))
}

func TestADetachedRunTrustsTheProjectOnlyIfItIsTold(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.put(".acp-agent.toml", "check = 'echo checked by the project; false'\n")
	w.model.Add(shell("touch made"))
	assert.Contains(t, w.cli(5, "attach", w.detach("--mode", "unrestricted", "--trust-project")).stderr, "checked by the project")
	w.model.Add(shell("touch made"))
	w.cli(0, "attach", w.detach("--mode", "unrestricted"))
}

func TestAllAttemptsAreKeptIfNonePasses(t *testing.T) {
	t.Parallel()
	w := configured(t)
	got := w.cli(5, "run", "--json", "--mode", "unrestricted", "--attempts", "3", "--check", "false", "go")
	assert.Contains(t, got.stderr, "attempt 3, session ")
	assert.Len(t, decode[[]sessionRow](t, w.cli(0, "sessions", "--json").stdout), 3)
}
