package turn

import (
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
)

const situationHeading = "[Your situation from here on]\n"

// situation is what a conversation last told its model of the mode and the surroundings.
// It goes in a message, not the system prompt, so that a change leaves the cached prefix alone.
type situation struct {
	text string
	// revision is that of the conversation in which text was found, once it has been looked for.
	revision int
	known    bool
}

// update returns the block that tells the model of now, if the conversation doesn't say so already.
// Undo and compaction may take the last telling away, so after a rewrite it is looked for again.
func (s *situation) update(log *history.Log, now string) []history.Block {
	messages, revision := log.Conversation()
	if !s.known || s.revision != revision {
		*s = situation{text: lastSituation(messages), revision: revision, known: true}
	}
	if now == s.text {
		return nil
	}
	s.text = now
	return []history.Block{hiddenText(situationHeading + now)}
}

// mayBeLost reports whether the conversation was rewritten since the model was told.
func (s *situation) mayBeLost(log *history.Log) bool {
	_, revision := log.Conversation()
	return s.known && s.revision != revision
}

func lastSituation(messages []history.Message) string {
	for _, m := range slices.Backward(messages) {
		for _, b := range m.Blocks {
			if text, ok := strings.CutPrefix(b.Text, situationHeading); ok && b.Hidden {
				return text
			}
		}
	}
	return ""
}

func describeMode(mode Mode) string {
	switch mode {
	case ModeAcceptEdits:
		return "Mode accept-edits: edits in the project are free; the user is asked about the rest."
	case ModePlan:
		return "Mode plan: you can look, but change nothing."
	case ModeAuto:
		return "Mode auto: edits in the project and sandboxed commands are free; the user is asked about the rest."
	case ModeUnrestricted:
		return "Mode unrestricted: the user is not asked, so take care."
	default:
		return "Mode ask: the user is asked before anything changes."
	}
}
