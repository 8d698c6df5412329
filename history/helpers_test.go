package history_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func prompt(run, text string) history.Event {
	return history.Event{Run: run, Message: new(history.UserMessage(text))}
}

func reply(run string, blocks ...history.Block) history.Event {
	return history.Event{Run: run, Message: &history.Message{Role: history.RoleAssistant, Source: "model", Blocks: blocks}}
}

func answer(run, text string) history.Event { return reply(run, history.Text(text)) }

func aside(text string) history.Event {
	e := prompt("", text)
	e.Message.Aside = true
	return e
}

func call(id string) history.Block {
	return history.Block{Kind: history.BlockCall, Call: &history.ToolCall{ID: id, ProviderID: "p-" + id, Name: "tool", Arguments: `{"a":1}`}}
}

func thought(text string) history.Block {
	return history.Block{Kind: history.BlockReasoning, Text: text, State: "signed"}
}

func picture() history.Block {
	return history.Block{Kind: history.BlockImage, Image: &history.Image{MIME: "image/png", Data: []byte{1}}}
}

func result(run, id, text string) history.Event {
	return history.Event{Run: run, Result: &history.ToolResult{CallID: id, Text: text}}
}

func compaction(through int64, summary string) history.Event {
	return history.Event{Compaction: &history.Compaction{Through: through, Summary: summary}}
}

func logOf(t *testing.T, events ...history.Event) *history.Log {
	t.Helper()
	log := history.NewLog(nil, nil)
	require.NoError(t, log.Append(events...))
	return log
}

// outline gives a line for each message. Of a text with paragraphs, such as a summary, it gives the last.
func outline(log *history.Log) []string {
	var lines []string
	for _, m := range log.Messages() {
		line := string(m.Role) + ":"
		for _, b := range m.Blocks {
			switch {
			case b.Kind == history.BlockText:
				paragraphs := strings.Split(b.Text, "\n\n")
				line += " " + paragraphs[len(paragraphs)-1]
			case b.Call != nil:
				line += fmt.Sprintf(" call(%s)", b.Call.ID)
			case b.Result != nil && b.Result.Failed:
				line += fmt.Sprintf(" %s failed", b.Result.CallID)
			case b.Result != nil:
				line += fmt.Sprintf(" %s=%s", b.Result.CallID, b.Result.Text)
			default:
				line += " " + string(b.Kind)
			}
		}
		lines = append(lines, line)
	}
	return lines
}
