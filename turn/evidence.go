package turn

import (
	"context"

	"github.com/acpagent/acp-agent/history"
)

// announce numbers the attempt, emits the evidence of what it is given, and stages its receipt.
// One attempt of a run does this at a time, so that a capability comes before all that rests on it.
func (g *gateway) announce(ctx context.Context, t *ticket) error {
	select {
	case g.announcing <- struct{}{}:
		defer func() { <-g.announcing }()
	case <-ctx.Done():
		return cancellation(ctx)
	}
	number := g.attempts + 1
	current, err := g.run.capability()
	if err != nil {
		return err
	}
	var evidence []history.Evidence
	capability := g.capability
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
		if err := g.observe(ctx, item); err != nil {
			return err
		}
	}
	g.attempts = number
	g.capability = capability
	return g.log.Stage(history.Event{Run: g.run.ID(), Receipt: new(t.receipt), Evidence: evidence})
}

// capability says what the run may do now.
func (r *Run) capability() (history.CapabilityEvidence, error) {
	tools, err := r.currentTools()
	if err != nil {
		return history.CapabilityEvidence{}, err
	}
	e := r.engine
	return history.CapabilityEvidence{
		Tools: len(tools.specs), ToolsDigest: digestTools(e.digestKey, tools.specs), Mode: string(e.Settings().Mode),
		Origin: r.role.origin, MaxCalls: r.role.maxCalls, Budgeted: e.agent.Budget != Budget{}, Guarded: e.agent.Guard != nil,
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
func (g *gateway) observe(ctx context.Context, evidence history.Evidence) error {
	if g.observer == nil {
		return nil
	}
	observation := Observation{SessionID: g.run.SessionID(), RunID: g.run.ID(), Evidence: evidence}
	select {
	case g.observer <- observation:
		return nil
	default:
	}
	select {
	case g.observer <- observation:
		return nil
	case <-ctx.Done():
		return cancellation(ctx)
	}
}
