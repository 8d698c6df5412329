//go:build unix

package main_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

var promptName = regexp.MustCompile(`(task|check)-\d+;`)

// worker answers "task-N;" with three tool calls in two steps and then "done-N;", and "check-N;" at once.
func worker(request turn.Request) acptest.Step {
	var prompt string
	steps := 0
	for _, message := range request.Messages {
		if found := promptName.FindAllString(message.Text(), -1); message.Role == history.RoleUser && found != nil {
			prompt, steps = found[len(found)-1], 0
		} else if message.Role == history.RoleAssistant {
			steps++
		}
	}
	switch {
	case strings.HasPrefix(prompt, "check") || steps == 2:
		return acptest.Say("done-", prompt)
	case steps == 1:
		return acptest.Reply(acptest.Say("Now ", "a command."), shell("echo working"))
	}
	write := fmt.Sprintf(`{"path":%q,"content":"x"}`, strings.TrimSuffix(prompt, ";"))
	return acptest.Reply(acptest.Think("Hm."), acptest.Call("write_file", write), acptest.Call("glob", `{"pattern":"*"}`))
}

func TestAKillAtAnyMomentLosesNoFinishedTurn(t *testing.T) {
	t.Parallel()
	const kills, lanes = 100, 2
	for lane := range uint64(lanes) {
		t.Run(fmt.Sprint("seed ", lane), func(t *testing.T) {
			t.Parallel()
			killRepeatedly(t, kills/lanes, rand.New(rand.NewPCG(2026, lane)))
		})
	}
}

func killRepeatedly(t *testing.T, kills int, random *rand.Rand) {
	const killsPerSession, linesPerTurn, callsPerTurn = 10, 26, 3
	w := configured(t)
	w.model.SetDefault(acptest.Func(worker))
	var id string
	var finished []string
	interrupted := 0

	// reopen shows that the session loads, holds every finished turn and takes a new prompt.
	reopen := func(n int) (*acptest.Editor, *acptest.Session) {
		editor := w.launch("--retain-history", "--review-every", "0")
		if id == "" {
			id, finished = editor.NewSession(w.work).ID, nil
			return editor, editor.Session(id)
		}
		session := editor.LoadSession(id, w.work)
		replayed := session.UserText() + session.Text()
		check := fmt.Sprintf("check-%d;", n)
		require.Equal(t, "end_turn", session.Prompt(check))
		body := w.lastBody()
		for _, prompt := range finished {
			require.Equal(t, 2, strings.Count(replayed, prompt), "the replay of %s and its answer", prompt)
			require.Contains(t, body, "done-"+prompt)
		}
		require.Equal(t, strings.Count(body, `"role":"tool"`), strings.Count(body, `"arguments":`), "every call has its result")
		finished = append(finished, check)
		return editor, session
	}

	editor, session := reopen(0)
	for n := 1; n <= kills; n++ {
		task, start := fmt.Sprintf("task-%d;", n), len(editor.Wire())
		if random.IntN(4) == 0 { // as a request reaches the model
			for range random.IntN(callsPerTurn) {
				w.model.Add(acptest.Func(worker))
			}
			w.model.Add(acptest.Stall(nil))
			running := session.Start(task)
			w.model.AwaitStalled(t, 1)
			require.False(t, running.Ended())
			require.NoError(t, syscall.Kill(-editor.Process().Pid, syscall.SIGKILL))
		} else { // as a line reaches the editor
			lines := 1 + random.IntN(linesPerTurn)
			session.Start(task)
			editor.Await("the moment", func() bool { return len(editor.Wire()) >= start+lines || ended(editor.Wire()[start:]) })
			require.NoError(t, syscall.Kill(-editor.Process().Pid, syscall.SIGKILL))
		}
		require.Error(t, editor.Wait())
		w.model.AwaitIdle(t)
		if ended(editor.Wire()[start:]) {
			finished = append(finished, task)
		} else {
			interrupted++
		}
		if editor, session = reopen(n); n%killsPerSession == 0 {
			require.NoError(t, editor.HangUp())
			id = ""
			editor, session = reopen(n)
		}
	}
	t.Logf("%d of %d kills came before the turn's end", interrupted, kills)
	require.Greater(t, interrupted, kills/5)
}

func ended(lines []acptest.Line) bool {
	return slices.ContainsFunc(lines, func(line acptest.Line) bool { return strings.Contains(line.Text, `"stopReason":"end_turn"`) })
}
