package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// CallID returns the id that a call goes by on the wire.
func CallID(call *history.ToolCall) string { return cmp.Or(call.ProviderID, call.ID) }

// ResultID returns the [CallID] of the call that result answers.
func ResultID(result *history.ToolResult) string { return cmp.Or(result.ProviderID, result.CallID) }

// ResultText returns a result's text. Providers refuse a blank one.
func ResultText(result *history.ToolResult) string {
	if IsBlank(result.Text) {
		return "(no output)"
	}
	return result.Text
}

// Arguments returns a call's arguments as the JSON object that providers insist on.
func Arguments(call *history.ToolCall) string {
	if !jsonio.Is('{', call.Arguments) {
		return "{}"
	}
	return call.Arguments
}

// ResultImages returns the images and PDFs of tool results as the blocks of a user's message, for results that can hold only text.
func ResultImages(results ...history.Block) []history.Block {
	var blocks []history.Block
	for _, block := range results {
		result := block.Result
		if result == nil || len(result.Images) == 0 {
			continue
		}
		blocks = append(blocks, history.Text(fmt.Sprintf("Files returned by the call %s of %s:", ResultID(result), result.Name)))
		for i := range result.Images {
			blocks = append(blocks, history.Block{Kind: history.BlockImage, Image: &result.Images[i]})
		}
	}
	return blocks
}

// ThinkingBudget returns the thinking tokens that stand for an effort, for models that take no level.
func ThinkingBudget(effort string) int {
	switch effort {
	case "none", "minimal":
		return 1024
	case "low":
		return 4096
	case "high":
		return 16384
	case "xhigh":
		return 32768
	case "max":
		return 48000
	}
	return 8192
}

// IsBlank reports whether text is empty or only white space.
func IsBlank(text string) bool { return strings.TrimSpace(text) == "" }

// ContainsAny reports whether text contains any of the phrases.
func ContainsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// FileName returns the name under which a PDF is sent. OpenAI insists on one.
func FileName(pdf *history.Image) string { return cmp.Or(pdf.Name, "document.pdf") }
