package turn_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func isCompaction(request turn.Request) bool {
	return strings.HasPrefix(request.System, "You write the summary")
}

func compactions(scripted *acptest.Model) int {
	n := 0
	for _, request := range scripted.Requests() {
		if isCompaction(request) {
			n++
		}
	}
	return n
}

// smallModel counts a token for every two bytes, refuses more than limit, and says that its window is claimed.
func smallModel(claimed, limit int, summary string, answer acptest.Step) *acptest.Model {
	scripted := acptest.NewModel()
	scripted.SetInfo(turn.ModelInfo{Provider: "p", Name: "small", ContextWindow: claimed})
	scripted.SetDefault(acptest.Func(func(request turn.Request) acptest.Step {
		tokens := (len(request.System) + len(sent(request))) / 2
		switch {
		case tokens > limit:
			return acptest.Overflow(limit)
		case isCompaction(request):
			return acptest.Say(summary)
		}
		return acptest.Reply(answer, acptest.Usage(tokens, 1))
	}))
	return scripted
}

func filler(n int) string { return fmt.Sprintf("prompt-%d %s", n, strings.Repeat("x", 2000)) }

func TestConversationIsCompactedBeforeTheLimitAndTheLogKeepsItAll(t *testing.T) {
	scripted := smallModel(8000, 8000, "the gist", acptest.Say("ok"))
	h := newHost(t, &turn.Agent{Model: scripted})
	for n := range 20 {
		h.say(filler(n))
		assert.Contains(t, lastSent(scripted), filler(n), "the latest prompt is never summarized")
	}

	for _, run := range h.runs() {
		for _, receipt := range run.Receipts {
			assert.Equal(t, "ok", receipt.Result)
		}
	}
	assert.Contains(t, lastSent(scripted), "the gist")
	assert.NotContains(t, lastSent(scripted), "prompt-0")
	assert.Equal(t, filler(0), history.Transcript(h.Stream().Events())[0].Message.Text())
}

func TestOverflowTeachesTheRealWindowOnce(t *testing.T) {
	h := newHost(t, &turn.Agent{Model: smallModel(1_000_000, 8000, "the gist", acptest.Say("ok"))})
	overflows := 0
	for n := range 20 {
		for _, receipt := range h.say(filler(n)).Record.Receipts {
			if receipt.Result == "overflow" {
				overflows++
			}
		}
	}
	assert.Equal(t, 1, overflows)
	assert.Equal(t, 8000, h.Engine().Context().Size)
}

// counting is a tool whose every result is new, and about size bytes long.
func counting(name string, size int) turn.Tool {
	var calls atomic.Int64
	return tool(name, func(context.Context, *turn.Env) (string, error) {
		return fmt.Sprintf("result-%d %s", calls.Add(1), strings.Repeat("r", size)), nil
	})
}

func TestOneLongTurnIsCutBetweenWholeExchanges(t *testing.T) {
	scripted := smallModel(8000, 8000, "the gist", acptest.Reply(acptest.Call("read", "{}"), acptest.Call("read", "{}")))
	agent := &turn.Agent{Model: scripted, Tools: []turn.Tool{counting("read", 450)}, Limits: turn.Limits{CallsPerTurn: 40}}
	require.Equal(t, turn.StopMaxCalls, newHost(t, agent).say("go").Stop)

	assert.Greater(t, compactions(scripted), 1)
	for _, request := range scripted.Requests() {
		for i, m := range request.Messages {
			if m.Role == history.RoleTool {
				require.Len(t, request.Messages[i-1].Calls(), 2)
				assert.False(t, m.Blocks[0].Result.Failed || m.Blocks[1].Result.Failed)
			}
		}
	}
}

func TestHistoryOfManyWindowsIsSummarizedInPieces(t *testing.T) {
	large := newHost(t, &turn.Agent{Model: acptest.NewModel()})
	for n := range 30 {
		large.say(filler(n))
	}
	require.NoError(t, large.registry.Close())
	scripted := smallModel(0, 4000, "the gist", acptest.Say("ok"))
	s, err := newRegistry(t, &turn.Agent{Model: scripted}, large.store).Load(t.Context(), large.Workspace(), nil)
	require.NoError(t, err)

	_, err = s.Prompt(t.Context(), "go on")

	require.NoError(t, err)
	var read strings.Builder
	for _, request := range scripted.Requests() {
		if isCompaction(request) {
			read.WriteString(sent(request))
		}
	}
	assert.Contains(t, read.String(), "prompt-0 ")
	assert.Contains(t, read.String(), "prompt-28 ")
	assert.Contains(t, lastSent(scripted), "the gist")
}

func TestCompactionCannotLoop(t *testing.T) {
	t.Run("instructions alone fill the window", func(t *testing.T) {
		scripted := smallModel(8000, 8000, "the gist", acptest.Say("ok"))
		h := newHost(t, &turn.Agent{Model: scripted, SystemPrompt: strings.Repeat("s", 14_500)})
		for range 10 {
			h.say("hi")
		}
		assert.Zero(t, compactions(scripted))
	})
	t.Run("summaries are no shorter", func(t *testing.T) {
		scripted := smallModel(8000, 1_000_000, strings.Repeat("long", 10_000), acptest.Say("ok"))
		h := newHost(t, &turn.Agent{Model: scripted})
		for n := range 7 {
			h.say(filler(n))
		}
		tried := compactions(scripted)
		h.say("hi")
		assert.Positive(t, tried)
		assert.Equal(t, tried, compactions(scripted), "it waits for the conversation to grow")
		assert.Contains(t, lastSent(scripted), "prompt-0")
	})
}

func TestPromptLargerThanTheWindowFailsClearlyAndDoesNotWedgeTheSession(t *testing.T) {
	h := newHost(t, &turn.Agent{Model: smallModel(0, 4000, "the gist", acptest.Say("ok"))})
	_, err := h.Prompt(t.Context(), strings.Repeat("x", 100_000))
	require.ErrorContains(t, err, "too large for the model")
	assert.Equal(t, "ok", h.say("never mind").Answer)
}

func TestCompactCommandTakesAFocusAndReportsItself(t *testing.T) {
	scripted := smallModel(100_000, 100_000, "the gist", acptest.Say("ok"))
	s := edit(t, &turn.Agent{Model: scripted}, &acptest.Options{Capabilities: `{"session":{"compaction":{}}}`})
	s.Prompt("/compact")
	assert.Equal(t, "There is nothing to compact yet.", s.Text())

	s.Prompt(filler(0))
	s.Prompt("/compact the file names")

	assert.Contains(t, scripted.Requests()[1].System, "the file names")
	s.AwaitUpdate("compaction_update", `"completed"`, "the gist")
	s.AwaitUpdate("usage_update", `"size":100000`)
	s.Prompt("next")
	assert.NotContains(t, lastSent(scripted), "prompt-0")
}

func TestRefusedTurnDoesNotLiveOnInASummary(t *testing.T) {
	scripted := smallModel(8000, 1_000_000, "the gist of what was refused", acptest.Say("ok"))
	scripted.Add(acptest.Call("read", "{}"), acptest.Say("the gist of what was refused"), acptest.Refuse())
	h := newHost(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{saying("read", strings.Repeat("r", 29_000))}})
	require.Equal(t, turn.StopRefusal, h.say("refused").Stop)
	require.Equal(t, 1, compactions(scripted))

	h.say("next")

	assert.Equal(t, "next\n", lastSent(scripted))
}

func TestOneFailedCompactionDoesNotRaiseTheThresholdForGood(t *testing.T) {
	scripted := smallModel(8000, 1_000_000, "the gist", acptest.Say("ok"))
	h := newHost(t, &turn.Agent{Model: scripted})
	h.say(filler(0))
	scripted.Add(acptest.Fail(400, "not now"))
	h.say(strings.Repeat("x", 60_000))
	require.Equal(t, 1, compactions(scripted))
	h.say("/compact")

	for n := range 10 {
		h.say(filler(n))
		require.Less(t, h.Engine().Context().Used, 8000)
	}
}
