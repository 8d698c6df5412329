package turn

import (
	"cmp"
	"encoding/json"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/internal/mend"
)

// canonical is the one place where a call is put into its tool's own name and arguments. It is stored
// in that form, so hooks, rules, the editor, the tool and the model's later requests all see the same call.
// Arguments that can't be read stay as they came, and the call is refused when its turn comes.
func (s *toolset) canonical(call history.ToolCall) history.ToolCall {
	call.Name = mend.Name(call.Name, s.names())
	tool := s.find(call.Name)
	if tool == nil {
		return call
	}
	if arguments, err := mend.Arguments(call.Name, tool.schema(), call.Arguments); err == nil {
		call.Arguments = arguments
	}
	if tool.spec.Relays {
		return s.relayed(call)
	}
	return call
}

// relayed returns the call that a relay's call describes, or else that call itself.
func (s *toolset) relayed(call history.ToolCall) history.ToolCall {
	var described struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}
	if json.Unmarshal([]byte(call.Arguments), &described) != nil {
		return call
	}
	target := s.find(mend.Name(described.Name, s.names()))
	if target == nil || target.spec.Relays {
		return call
	}
	call.Name = target.spec.Name
	call.Arguments = cmp.Or(string(described.Arguments), "{}")
	return s.canonical(call)
}

// mendCalls returns blocks with each call in its canonical form, and how many that changed.
func (s *toolset) mendCalls(blocks []history.Block) (mended []history.Block, count int) {
	for _, b := range blocks {
		if b.Call != nil {
			call := s.canonical(*b.Call)
			if call != *b.Call {
				count++
			}
			b.Call = &call
		}
		mended = append(mended, b)
	}
	return mended, count
}
