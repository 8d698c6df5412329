package turn

import (
	"context"

	"github.com/acpagent/acp-agent/history"
)

// announce numbers the attempt, emits the evidence of what it is given, and stages its receipt.
// One attempt of a run does this at a time, so that a capability comes before all that rests on it.
func (r *Run) announce(ctx context.Context, t *ticket) error {
	select {
	case r.admitting <- struct{}{}:
		defer func() { <-r.admitting }()
	case <-ctx.Done():
		return cancellation(ctx)
	}
	number := r.attempts + 1
	current, err := r.currentCapability()
	if err != nil {
		return err
	}
	var evidence []history.Evidence
	capability := r.capability
	if capability == nil || *capability.Capability != current {
		capability = new(history.Evidence{Call: number, Capability: &current}.Sealed())
		evidence = append(evidence, *capability)
	}
	t.input = history.Evidence{Call: number, Input: new(t.reading.input), Basis: capability.Digest}.Sealed()
	presentation := history.Evidence{Call: number, Basis: t.input.Digest, Presentation: &history.PresentationEvidence{
		Role: t.receipt.Role, Tools: t.reading.tools, ToolsDigest: t.reading.input.ToolsDigest, EstimatedTokens: t.reading.toolTokens,
	}}
	evidence = append(evidence, presentation.Sealed(), t.input)
	for _, item := range evidence {
		if err := r.observe(ctx, item); err != nil {
			return err
		}
	}
	r.attempts, r.capability = number, capability
	return r.engine.log.Stage(history.Event{Run: r.id, Receipt: new(t.receipt), Evidence: evidence})
}

func (r *Run) currentCapability() (history.CapabilityEvidence, error) {
	e, tools := r.engine, r.tools.Load()
	if tools == nil { // the loop hasn't begun
		var err error
		if tools, err = e.currentTools(); err != nil {
			return history.CapabilityEvidence{}, err
		}
	}
	return history.CapabilityEvidence{
		Tools: len(tools.specs), ToolsDigest: digestTools(e.digestKey, tools.specs), Mode: string(e.Settings().Mode),
		Origin: r.origin, MaxCalls: r.maxCalls, Budgeted: e.agent.Budget != Budget{}, Guarded: e.agent.Guard != nil,
	}, nil
}

func (t *ticket) usageEvidence(usage history.Usage) history.Evidence {
	input := t.reading.input
	return history.Evidence{Call: t.input.Call, Basis: t.input.Digest, Usage: &history.UsageEvidence{
		Usage: usage, EstimatedTokens: input.EstimatedTokens, ToolResults: input.ToolResults,
		UniqueToolResults: t.reading.uniqueResults, RepeatedToolResults: input.ToolResults - t.reading.uniqueResults,
	}}.Sealed()
}

// observe hands evidence to the observer. One that has room gets it even after cancellation.
func (r *Run) observe(ctx context.Context, evidence history.Evidence) error {
	observer := r.engine.agent.Observer
	if observer == nil {
		return nil
	}
	observation := Observation{SessionID: r.SessionID(), RunID: r.id, Evidence: evidence}
	select {
	case observer <- observation:
		return nil
	default:
	}
	select {
	case observer <- observation:
		return nil
	case <-ctx.Done():
		return cancellation(ctx)
	}
}
