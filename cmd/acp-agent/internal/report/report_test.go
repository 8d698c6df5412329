package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/report"
	"github.com/acpagent/acp-agent/history"
)

func TestOutputCannotCloseItsFence(t *testing.T) {
	call := history.Block{Kind: history.BlockCall, Call: &history.ToolCall{ID: "c"}}
	text := report.Markdown(history.Info{}, []history.Event{
		{Message: &history.Message{Role: history.RoleAssistant, Blocks: []history.Block{call}}},
		{Card: &history.Card{CallID: "c", Title: "Read", Status: history.CallCompleted, Output: "```\n# not a heading"}},
	}, true)
	assert.Contains(t, text, "- Read (completed)\n\n````\n```\n# not a heading\n````\n")
}

func TestSearchIgnoresLetterCaseAndShowsThePlace(t *testing.T) {
	events := []history.Event{{Message: new(history.UserMessage(strings.Repeat("İȺ", 200) + " the ÉCLAIR\nrecipe"))}}
	excerpt, found := report.Search(events, "éclair")
	assert.True(t, found)
	assert.Contains(t, excerpt, "the ÉCLAIR recipe")
	_, found = report.Search(events, "tart")
	assert.False(t, found)
}

func TestTheListShowsEnoughOfEachID(t *testing.T) {
	text := report.Sessions([]report.Session{
		{Info: history.Info{ID: "12345678-aaaa-0", Title: "a\x1b\nb"}}, {Info: history.Info{ID: "12345678-bbbb-0"}},
	})
	assert.Regexp(t, `12345678-aaaa .*a\\x1b b\n12345678-bbbb `, text)
}

func TestAnUnreportedCountIsNotShownAsZero(t *testing.T) {
	text := report.Runs(history.Runs([]history.Event{{Run: "r", Receipt: &history.Receipt{CallID: "c", Role: "agent.main"}}}, false))
	assert.Regexp(t, `agent.main .*unknown +\? +\? +\?`, text)
	assert.Regexp(t, `total +1 +0\+ +\? +0\+`, text)
}

func TestACostAtListPriceIsLabelled(t *testing.T) {
	for _, listed := range []bool{true, false} {
		text := report.Runs(history.Runs([]history.Event{
			{Run: "r", Receipt: &history.Receipt{CallID: "c"}},
			{Run: "r", Outcome: &history.Outcome{CallID: "c", Usage: history.Usage{Cost: new(history.Dollar), ListPrice: listed}}},
		}, false))
		assert.Equal(t, listed, strings.Contains(text, "at list price"))
	}
}
