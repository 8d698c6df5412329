package session_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// unhurried answers after a few milliseconds, calling a tool now and then. Its choices follow from the request alone.
var unhurried = turn.ModelFunc(func(ctx context.Context, request turn.Request, emit func(turn.Delta)) (turn.Response, error) {
	last := request.Messages[len(request.Messages)-1]
	emit(turn.Delta{Text: "a"})
	// Never zero: in a bubble, Go 1.26's race detector can crash when two selects fire due timers at once.
	select {
	case <-time.After(time.Duration(len(request.Messages)%4)*time.Millisecond + 1):
	case <-ctx.Done():
	}
	if last.Role == history.RoleUser && (strings.Contains(last.Text(), "review") || len(request.Messages)%3 == 0) {
		return turn.Response{Blocks: []history.Block{{Kind: history.BlockCall, Call: &history.ToolCall{Name: "skill"}}}}, nil
	}
	return turn.Response{Blocks: []history.Block{history.Text("a")}}, nil
})

// A bubble fails on a deadlock or a leaked goroutine by itself.
func TestRandomPromptsReviewsSideQuestionsAndEndsNeverCancelALiveTurnOrLeak(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { race(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func race(t *testing.T, random *rand.Rand) {
	server, dir := newServer(unhurried, &notebook{}), t.TempDir()
	server.RetainHistory, server.Limits.WaitingPrompts = true, 64
	server.Agent.Mode, server.Agent.Review = turn.ModeAuto, turn.Review{Every: 1, Delay: time.Duration(random.IntN(2)) * time.Millisecond}
	editor := acptest.Connect(t, server, nil)
	s := editor.NewSession(dir)
	var pending []*acptest.Turn
	settle := func(allowed ...string) {
		for _, running := range pending {
			stop, _ := running.Result()
			require.Contains(t, allowed, stop)
		}
		pending = nil
	}
	for range 50 {
		switch n := random.IntN(20); {
		case n < 6:
			pending = append(pending, s.Start("go"))
		case n < 9:
			pending = append(pending, s.Start([]string{"/btw why", "/refine", "/undo"}[n-6]))
		case n < 12:
			settle("end_turn")
		case n < 15:
			time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
		case n < 17:
			runtime.Gosched()
		case n == 17:
			s.Cancel()
			settle("end_turn", "cancelled")
		case n == 18:
			s.Close()
			settle("end_turn", "cancelled")
			s = editor.ResumeSession(s.ID, dir)
		default:
			require.NoError(t, editor.HangUp())
			settle("end_turn", "")
			editor = acptest.Connect(t, server, nil)
			s = editor.LoadSession(s.ID, dir)
		}
	}
	settle("end_turn")
	require.NoError(t, editor.HangUp())
	for _, run := range history.Runs(stored(t, server.Store, s.ID), false) {
		assert.Contains(t, []history.RunStatus{history.RunCompleted, history.RunCancelled}, run.Status)
	}
}
