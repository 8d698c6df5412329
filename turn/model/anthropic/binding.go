package anthropic

import (
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
)

// From Claude 5 on, a signature may hold only for the system prompt, tools and messages that came before
// its thinking, and a request in which any of those has changed is refused. So the State of such thinking
// ends in a digest of that prefix, and thinking whose prefix is gone is left out. This covers every cause:
// a compaction, pruning, an undo, a change of tools, or a session that is loaded with other instructions.

// digestMark comes between a signature, which is in base 64, and the digest.
const digestMark = " "

// dropStaleThinking takes the digests out of the attempt's messages, and the thinking whose digest no longer
// matches. It returns the digest for the thinking of the answer, which is empty for an earlier model.
func dropStaleThinking(attempt *api.Attempt) string {
	if !thinksUnasked(attempt.Model) {
		return ""
	}
	var prefix digest
	prefix.add(attempt.System)
	for _, tool := range attempt.Tools {
		prefix.add(tool.Name, tool.Description, string(tool.Schema))
	}
	for i, message := range attempt.Messages {
		if message.Role == history.RoleAssistant {
			attempt.Messages[i].Blocks = withCurrentThinking(message.Blocks, prefix.String())
		}
		for _, block := range message.Blocks {
			prefix.addBlock(block)
		}
	}
	return prefix.String()
}

func withCurrentThinking(blocks []history.Block, prefix string) []history.Block {
	kept := make([]history.Block, 0, len(blocks))
	for _, block := range blocks {
		// Thinking that was stored without a digest is sent, and the provider decides.
		if state, signedAfter, bound := strings.Cut(block.State, digestMark); bound && !strings.HasPrefix(state, verbatimPrefix) {
			if signedAfter != prefix {
				continue
			}
			block.State = state
		}
		kept = append(kept, block)
	}
	return kept
}

// digest is a checksum. A collision costs one refused request, which is then repaired.
type digest uint32

func (d digest) String() string { return strconv.FormatUint(uint64(d), 36) }

func (d *digest) addBytes(data []byte) { *d = digest(crc32.Update(uint32(*d), crc32.IEEETable, data)) }

func (d *digest) add(texts ...string) {
	for _, text := range texts {
		d.addBytes([]byte(text))
	}
}

func (d *digest) addBlock(block history.Block) {
	switch {
	case block.Kind == history.BlockReasoning: // thinking may be left out without harm to what follows it
	case block.Image != nil:
		d.addBytes(block.Image.Data)
	case block.Call != nil:
		d.add(api.CallID(block.Call), block.Call.Name, block.Call.Arguments)
	case block.Result != nil:
		d.add(block.Result.Text)
		for _, image := range block.Result.Images {
			d.addBytes(image.Data)
		}
	default:
		d.add(block.Text)
	}
}
