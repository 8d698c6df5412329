package turn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// observed returns a host whose observer has room for that many events.
func observed(t *testing.T, scripted *acptest.Model, room int, guard turn.Guard) (*host, chan turn.Observation) {
	events := make(chan turn.Observation, room)
	return newHost(t, &turn.Agent{Model: scripted, Observer: events, Guard: guard}), events
}

func drained(events chan turn.Observation) []history.Evidence {
	var evidence []history.Evidence
	for len(events) > 0 {
		evidence = append(evidence, (<-events).Evidence)
	}
	return evidence
}

// outline names each event by its kind and call, as "input 2".
func outline(evidence []history.Evidence) []string {
	var names []string
	for _, e := range evidence {
		kind := "usage"
		switch {
		case e.Capability != nil:
			kind = "capability"
		case e.Presentation != nil:
			kind = "presentation"
		case e.Input != nil:
			kind = "input"
		}
		names = append(names, fmt.Sprint(kind, " ", e.Call))
	}
	return names
}

func completing(request turn.Request) body {
	return func(ctx context.Context, run *turn.Run) error {
		_, err := run.Caller("helper").Complete(ctx, request)
		return err
	}
}

// streaming reads a whole stream, and calls final with its response.
func streaming(final func(*turn.Response)) body {
	return func(ctx context.Context, run *turn.Run) error {
		for chunk, err := range run.Caller("helper").Stream(ctx, question("stream")) {
			if err != nil {
				return err
			}
			if chunk.Response != nil {
				final(chunk.Response)
			}
		}
		return nil
	}
}

func bothWays(t *testing.T, test func(t *testing.T, call body)) {
	t.Run("plain", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, classify) }) })
	t.Run("streaming", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, streaming(func(*turn.Response) {})) })
	})
}

// cancelWhenBlocked runs f, cancels it once it can go no further, and returns its error.
func cancelWhenBlocked(t *testing.T, h *host, f body, blocked func()) error {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { _, err := h.scope(ctx, f); done <- err }()
	synctest.Wait()
	require.Empty(t, done, "the call should be blocked")
	blocked()
	cancel()
	synctest.Wait()
	require.Len(t, done, 1, "cancelling should free it with no time passing")
	return <-done
}

func withResults(texts ...string) turn.Request {
	results := history.Message{Role: history.RoleTool}
	for i, text := range texts {
		results.Blocks = append(results.Blocks, history.Block{Kind: history.BlockResult, Result: &history.ToolResult{CallID: fmt.Sprint(i), Text: text}})
	}
	return turn.Request{Messages: []history.Message{results}}
}

func TestEstimateCountsToolResults(t *testing.T) {
	run := newHost(t, &turn.Agent{Model: acptest.NewModel()}).mustScope(completing(withResults(strings.Repeat("x", 4000)))).Record
	assert.InDelta(t, 1050, run.Receipts[0].EstimatedTokens, 50)
}

func TestEstimateCountsToolDescriptionsAndSchemas(t *testing.T) {
	request := question("hi")
	request.Tools = []turn.ToolSpec{{Name: "t", Description: strings.Repeat("d", 2000), Schema: json.RawMessage(`"` + strings.Repeat("s", 1998) + `"`)}}
	run := newHost(t, &turn.Agent{Model: acptest.NewModel()}).mustScope(completing(request)).Record
	assert.InDelta(t, 1050, run.Receipts[0].EstimatedTokens, 50)
}

func TestEstimateOfAnImageIgnoresItsBytes(t *testing.T) {
	image := history.Block{Kind: history.BlockImage, Image: &history.Image{MIME: "image/png", Data: make([]byte, 1<<20)}}
	request := turn.Request{Messages: []history.Message{{Role: history.RoleUser, Blocks: []history.Block{image}}}}
	run := newHost(t, &turn.Agent{Model: acptest.NewModel()}).mustScope(completing(request)).Record
	assert.InDelta(t, 1600, run.Receipts[0].EstimatedTokens, 50)
}

func TestEstimateIsCorrectedByReportedUsage(t *testing.T) {
	h := newHost(t, &turn.Agent{Model: acptest.NewModel(acptest.Reply(acptest.Say("a"), acptest.Usage(9000, 1)))})
	assert.Less(t, h.say("one").Record.Receipts[0].EstimatedTokens, 1000)
	assert.InDelta(t, 9300, h.say("two").Record.Receipts[0].EstimatedTokens, 300)
}

func TestAbandoningAStreamCancelsTheProvidersStream(t *testing.T) {
	scripted := acptest.NewModel(acptest.Reply(acptest.Say("first"), acptest.Stall(nil)))
	run := newHost(t, &turn.Agent{Model: scripted}).mustScope(func(ctx context.Context, run *turn.Run) error {
		for chunk, err := range run.Caller("helper").Stream(ctx, question("hi")) {
			require.NoError(t, err)
			assert.Equal(t, "first", chunk.Delta.Text)
			break
		}
		scripted.AwaitIdle(t)
		return nil
	}).Record

	assert.Equal(t, "cancelled", run.Receipts[0].Result)
}

func TestFirstCallEmitsFourEventsInOrderThatValidateAgainstEachOther(t *testing.T) {
	bothWays(t, func(t *testing.T, call body) {
		h, events := observed(t, acptest.NewModel(), 16, nil)
		record := h.mustScope(inOrder(call, call)).Record

		evidence := drained(events)
		require.Equal(t, []string{"capability 1", "presentation 1", "input 1", "usage 1"}, outline(evidence[:4]))
		assert.Equal(t, evidence, record.Evidence)
		capability, presentation, input, usage := evidence[0], evidence[1], evidence[2], evidence[3]
		assert.NoError(t, capability.Validate(nil))
		assert.NoError(t, input.Validate(&capability))
		assert.NoError(t, presentation.Validate(&input))
		assert.NoError(t, usage.Validate(&input))
		assert.Error(t, usage.Validate(&evidence[5]), "the second call's input")
	})
}

func TestUsageEvidenceComesBeforeTheFinalResponse(t *testing.T) {
	h, events := observed(t, acptest.NewModel(), 16, nil)
	var before []string
	h.mustScope(streaming(func(*turn.Response) { before = outline(drained(events)) }))
	assert.Contains(t, before, "usage 1")
}

func TestUsageEvidenceCarriesTheProvidersFigures(t *testing.T) {
	first := history.Usage{InputTokens: new(14), OutputTokens: new(6), CacheWriteTokens: new(4)}
	second := history.Usage{InputTokens: new(16), OutputTokens: new(0)}
	scripted := acptest.NewModel(acptest.Reply(acptest.Say("a"), acptest.Report(first)), acptest.Reply(acptest.Say("b"), acptest.Report(second)))

	evidence := newHost(t, &turn.Agent{Model: scripted}).mustScope(inOrder(classify, classify)).Record.Evidence

	assert.Equal(t, first, evidence[3].Usage.Usage)
	assert.Equal(t, second, evidence[6].Usage.Usage)
}

func TestEqualToolResultsCountAsRepeated(t *testing.T) {
	usage := newHost(t, &turn.Agent{Model: acptest.NewModel()}).mustScope(completing(withResults("same", "same"))).Record.Evidence[3].Usage
	assert.Equal(t, []int{2, 1, 1}, []int{usage.ToolResults, usage.UniqueToolResults, usage.RepeatedToolResults})
}

func TestEvidenceHoldsNoContentAndItsDigestsAreKeyedPerSession(t *testing.T) {
	request := withResults("canary-result")
	request.System, request.Messages = "canary-system", append(request.Messages, history.UserMessage("canary-message"))
	record := func() history.Run {
		return newHost(t, &turn.Agent{Model: acptest.NewModel()}).mustScope(completing(request)).Record
	}
	one, other := record(), record()

	encoded, err := json.Marshal(one)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "canary")
	assert.NotEqual(t, one.Evidence[2].Input.MessagesDigest, other.Evidence[2].Input.MessagesDigest)
}

func TestIncrementalDigestEqualsAFreshOne(t *testing.T) {
	scripted := acptest.NewModel(acptest.Call("echo", "{}"))
	h := newHost(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{saying("echo", "hi")}})
	h.say("one")
	incremental := h.say("two").Record.Evidence[2].Input

	fresh := h.mustScope(completing(scripted.Requests()[2])).Record.Evidence[2].Input

	assert.Equal(t, 3, incremental.PrefixMessages)
	assert.Equal(t, fresh.MessagesDigest, incremental.MessagesDigest)
	assert.Equal(t, h.runs()[0].Evidence[5].Input.MessagesDigest, incremental.PrefixDigest)
}

func TestGuardIsSettledBeforeUsageEvidenceCanBlock(t *testing.T) {
	bothWays(t, func(t *testing.T, call body) {
		guard := &recordingGuard{}
		h, _ := observed(t, acptest.NewModel(acptest.Reply(acptest.Say("a"), acptest.Usage(14, 6))), 3, guard)
		err := cancelWhenBlocked(t, h, call, func() { assert.Equal(t, []int{20}, guard.charges()) })
		assert.ErrorIs(t, err, turn.ErrCancelled)
	})
}

func TestCancellingWhileUsageEvidenceIsBlockedDeliversNoResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scripted := acptest.NewModel()
		h, _ := observed(t, scripted, 3, nil)
		err := cancelWhenBlocked(t, h, streaming(func(*turn.Response) { t.Error("got a response") }), func() {})

		assert.ErrorContains(t, err, "cancelled")
		assert.Len(t, scripted.Requests(), 1)
		assert.Equal(t, 1, h.runs()[0].ProviderCalls)
	})
}

func TestFullObserverBlocksTheCallBeforeDispatchUntilTheRunIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scripted := acptest.NewModel()
		h, _ := observed(t, scripted, 0, nil)
		withOwnContext := func(ctx context.Context, run *turn.Run) error { return classify(context.WithoutCancel(ctx), run) }

		assert.ErrorContains(t, cancelWhenBlocked(t, h, withOwnContext, func() {}), "cancelled")
		assert.Empty(t, scripted.Requests())
		assert.Zero(t, h.runs()[0].ProviderCalls)
	})
}

func TestCallerBindsTheProviderToItsSessionAndCanBeBoundAgain(t *testing.T) {
	scripted := acptest.NewModel()
	h := newHost(t, &turn.Agent{Model: scripted})
	h.mustScope(inOrder(classify, func(ctx context.Context, run *turn.Run) error {
		_, err := run.Caller("helper").Bind("child").Bind("grandchild").Complete(ctx, question("hi"))
		return err
	}))

	assert.Equal(t, h.ID(), scripted.Requests()[0].SessionID)
	assert.Equal(t, "grandchild", scripted.Requests()[1].SessionID)
}

func TestConcurrentCallersOfOneRunShareItsSequenceAndOneCapability(t *testing.T) {
	release := make(chan struct{})
	scripted := acptest.NewModel(acptest.Stall(release), acptest.Stall(release))
	h, events := observed(t, scripted, 16, nil)
	h.mustScope(func(ctx context.Context, run *turn.Run) error {
		var calls sync.WaitGroup
		for range 2 {
			calls.Go(func() { assert.NoError(t, classify(ctx, run)) })
		}
		scripted.AwaitStalled(t, 2)
		close(release)
		calls.Wait()
		return nil
	})

	names := outline(drained(events))
	require.Len(t, names, 7)
	assert.Equal(t, []string{"capability 1", "presentation 1", "input 1", "presentation 2", "input 2"}, names[:5])
	assert.ElementsMatch(t, []string{"usage 1", "usage 2"}, names[5:])
}

func TestDetachedCallHasItsOwnRunAndTheCapabilityIsNotRepeated(t *testing.T) {
	h := newHost(t, &turn.Agent{Model: acptest.NewModel()})
	record := h.mustScope(inOrder(classify, func(ctx context.Context, run *turn.Run) error {
		_, err := run.Detach(ctx, classify)
		return err
	}, classify)).Record

	assert.Equal(t, []string{"capability 1", "presentation 1", "input 1", "usage 1", "presentation 2", "input 2", "usage 2"}, outline(record.Evidence))
	detached := h.runs()[1]
	assert.Equal(t, record.ID, detached.Parent)
	assert.Equal(t, 1, detached.ProviderCalls)
}

func TestChangedCapabilityIsEmittedAgain(t *testing.T) {
	h := newHost(t, &turn.Agent{Model: acptest.NewModel()})
	toPlanMode := func(context.Context, *turn.Run) error { return h.Engine().Pick(turn.Settings{Mode: turn.ModePlan}) }

	evidence := h.mustScope(inOrder(classify, toPlanMode, classify)).Record.Evidence

	require.Equal(t, "capability 2", outline(evidence)[4])
	assert.Equal(t, "plan", evidence[4].Capability.Mode)
}

func TestCallsWorkWithNoObserverAndNoGuard(t *testing.T) {
	var answer string
	h := newHost(t, &turn.Agent{Model: acptest.NewModel(acptest.Say("plain"), acptest.Say("str", "eamed"))})
	h.mustScope(inOrder(classify, streaming(func(response *turn.Response) { answer = response.Text() })))
	assert.Equal(t, "streamed", answer)
}
