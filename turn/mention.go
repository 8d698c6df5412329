package turn

import (
	"slices"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/history"
)

// mentions are the texts that the calls of one step are about to give the model, and that the log doesn't have yet.
type mentions struct {
	mu sync.Mutex
	// step is the id of the message that made the calls.
	step  string
	texts []string
}

// IsNew is for text that the model should get once. It reports true if neither the system prompt nor the
// conversation has it now, and then to only one of the calls of a step, which should put it in its result.
// So text comes again after an undo or a summary has taken it away, and not after a restart.
func (e *Env) IsNew(text string) bool {
	thread := e.run.thread
	if strings.Contains(e.run.engine.system.current().Prompt, text) {
		return false
	}
	var step string
	for _, message := range thread.log.Messages() {
		if message.Role == history.RoleAssistant {
			step = message.ID
		} else if slices.ContainsFunc(message.Blocks, func(b history.Block) bool { return blockHas(b, text) }) {
			return false
		}
	}
	return thread.mentions.add(step, text)
}

func blockHas(b history.Block, text string) bool {
	return strings.Contains(b.Text, text) || b.Result != nil && strings.Contains(b.Result.Text, text)
}

// add reports whether text is the first of its kind in the step.
func (m *mentions) add(step, text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.step != step {
		m.step = step
		m.texts = nil
	}
	if slices.Contains(m.texts, text) {
		return false
	}
	m.texts = append(m.texts, text)
	return true
}
