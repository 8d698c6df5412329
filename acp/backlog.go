package acp

import (
	"slices"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// maxBacklog bounds the updates that wait for the next turn.
const maxBacklog = 512

// backlog is updates that can't be sent yet, in order and as few as say the same.
type backlog []turn.Update

// add joins text to what came before it, and lets a call replace its earlier state.
func (b *backlog) add(u turn.Update) {
	if u.Card != nil {
		*b = slices.DeleteFunc(*b, func(old turn.Update) bool { return old.Card != nil && old.Card.CallID == u.Card.CallID })
	}
	for i, old := range slices.Backward(*b) {
		switch {
		case u.Delta.Text != "" && old.MessageID == u.MessageID && old.Delta.Reasoning == u.Delta.Reasoning:
			(*b)[i].Delta.Text += u.Delta.Text
			return
		case u.Output != nil && u.Output.Exit == nil && old.Output != nil && old.Output.CallID == u.Output.CallID:
			(*b)[i].Output = &turn.Output{CallID: u.Output.CallID, Text: clip.Tail(old.Output.Text+u.Output.Text, chunkBytes)}
			return
		}
	}
	*b = append(*b, u)
}

// trim drops the oldest updates past the bound, but none that the client needs to make sense
// of the rest: a subagent's start or end, a call that is under way, or the end of one that it shows.
func (b *backlog) trim(shown func(callID string) bool) {
	excess := len(*b) - maxBacklog
	if excess <= 0 {
		return
	}
	*b = slices.DeleteFunc(*b, func(u turn.Update) bool {
		if u.Child != nil || u.Card != nil && (!u.Card.Status.Final() || shown(u.Card.CallID)) {
			return false
		}
		excess--
		return excess >= 0
	})
}

func (b *backlog) take() backlog {
	taken := *b
	*b = nil
	return taken
}
