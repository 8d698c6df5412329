package acp

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	// frameBytes leaves room for the envelope under 64 KiB, where common Python clients fail.
	frameBytes = 60 << 10
	// inputBytes is the most of a call's raw input that is shown.
	inputBytes = 16 << 10
	// partBytes is the size of a card's part at the first try to make the card fit.
	partBytes    = 32 << 10
	titleBytes   = 1000
	maxLocations = 20
)

// toolCall is a tool call or an update of one, in either version.
type toolCall struct {
	Kind         string           `json:"sessionUpdate,omitempty"`
	ID           string           `json:"toolCallId"`
	Title        string           `json:"title,omitempty"`
	ToolKind     history.ToolKind `json:"kind,omitempty"`
	Name         string           `json:"name,omitempty"`
	Status       string           `json:"status,omitempty"`
	Locations    []location       `json:"locations,omitempty"`
	Content      []toolContent    `json:"content,omitempty"`
	RawInput     json.RawMessage  `json:"rawInput,omitempty"`
	Capabilities *controls        `json:"capabilities,omitempty"` // v2
	Meta         *terminalMeta    `json:"_meta,omitempty"`        // v1
}

type location struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
}

type toolContent struct {
	Type       string        `json:"type"`
	Content    *contentBlock `json:"content,omitempty"`
	TerminalID string        `json:"terminalId,omitempty"`
	SessionID  string        `json:"sessionId,omitempty"`

	Path    string  `json:"path,omitempty"` // a v1 diff
	OldText *string `json:"oldText,omitempty"`
	NewText *string `json:"newText,omitempty"`

	Changes []fileChange `json:"changes,omitempty"` // a v2 diff
	Patch   *patch       `json:"patch,omitempty"`
}

// describe returns all that a card says of a call, but for its content.
func describe(card history.Card) toolCall {
	call := toolCall{
		ID: card.CallID, Title: card.Title, ToolKind: card.Kind, Name: clip.Line(card.Name, 100),
		Status: string(card.Status), RawInput: json.RawMessage(card.Arguments),
	}
	for _, l := range card.Locations[:min(len(card.Locations), maxLocations)] {
		call.Locations = append(call.Locations, location(l))
	}
	return call
}

// shrink encodes what write returns, and halves the limit on its parts until that is small enough for every client.
func shrink[T any](write func(limit int) T) json.RawMessage {
	for limit := partBytes; ; limit /= 2 {
		if encoded := encode(write(limit)); len(encoded) <= frameBytes || limit < 256 {
			return encoded
		}
	}
}

// fit is shrink for a message about a card. write is given one whose Arguments are valid JSON.
func fit[T any](card history.Card, write func(history.Card) T) json.RawMessage {
	return shrink(func(limit int) T { return write(clipped(card, limit)) })
}

func clipped(card history.Card, limit int) history.Card {
	card.Title, card.Arguments = clip.Middle(card.Title, min(limit, titleBytes), ""), rawInput(card.Arguments, min(limit, inputBytes))
	card.Output, card.Command = clip.Middle(card.Output, limit, ""), clip.Middle(card.Command, limit, "")
	if limit < partBytes {
		card.Locations, card.Diffs = card.Locations[:min(len(card.Locations), 1)], slices.Clone(card.Diffs)
		for i := range card.Diffs {
			diff, share := &card.Diffs[i], limit/len(card.Diffs)
			diff.Old, diff.New = clip.Middle(diff.Old, share, ""), clip.Middle(diff.New, share, "")
		}
	}
	return card
}

// rawInput returns a call's arguments as JSON of about limit bytes at most. Long
// values are clipped where they stand and the object is marked, so clients still find `command` or `path`.
func rawInput(arguments string, limit int) string {
	arguments = strings.ToValidUTF8(arguments, "\uFFFD")
	if len(arguments) <= limit && json.Valid([]byte(arguments)) {
		return arguments
	}
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(arguments), &members) == nil && len(members) > 0 {
		share := limit / 2 / len(members)
		for name, value := range members {
			if text := string(value); len(value) > share {
				_ = json.Unmarshal(value, &text) // what isn't a string is clipped as its JSON
				members[name] = encode(clip.Middle(text, share, ""))
			}
		}
		members["_clipped"] = json.RawMessage("true")
		if object := encode(members); len(object) <= limit {
			return string(object)
		}
	}
	return string(encode(clip.Middle(arguments, limit/2, "")))
}

func textContent(markdown string) toolContent {
	return toolContent{Type: "content", Content: new(textBlock(markdown))}
}

// outputContent returns a call's output, unless its diff says it all. What came from a file or a program is shown as code.
func outputContent(card history.Card) []toolContent {
	switch {
	case strings.TrimSpace(card.Output) == "", card.Status == history.CallCompleted && len(card.Diffs) > 0:
		return nil
	case card.Kind == history.ToolThink, card.Kind == history.ToolFetch:
		return []toolContent{textContent(card.Output)}
	}
	return []toolContent{textContent(fenced("", card.Output))}
}

func fenced(language, text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}
