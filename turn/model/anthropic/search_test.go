package anthropic

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
)

const (
	searchCall    = `{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`
	searchResults = `{"type":"web_search_tool_result","tool_use_id":"s","content":[` +
		`{"type":"web_search_result","url":"https://a.test","title":"A","encrypted_content":"x"},{"url":"https://b.test","title":"B"}]}`
)

func searchStream(more ...string) apitest.Reply {
	return apitest.Stream(slices.Concat([]string{
		starts(0, searchCall), adds(0, `{"partial_json":"{\"query\""}`), adds(0, `{"partial_json":":\"go\"}"}`),
	}, more, []string{stop})...)
}

func TestASearchGivesItsTextThePagesItCitesAndItsCount(t *testing.T) {
	provider := apitest.Script(searchStream(starts(1, searchResults), starts(2, `{"type":"text","citations":[]}`),
		adds(2, `{"type":"citations_delta","citation":{"url":"https://b.test","title":"B"}}`), adds(2, `{"text":"Found."}`),
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"server_tool_use":{"web_search_requests":1}}}`))
	result := apitest.Send(t, New(provider.Config("", "m")), apitest.Search())
	assert.Contains(t, provider.Last(), `"tools":[{"type":"web_search_20260318","allowed_callers":["direct"],"name":"web_search","max_uses":5}]`)
	assert.Equal(t, []turn.Delta{{Text: "Found."}}, result.Deltas)
	assert.Equal(t, []turn.Source{{URL: "https://b.test", Title: "B"}}, result.Sources)
	assert.Equal(t, 1, result.Usage.Searches)
}

func TestAPausedSearchGoesBackAsItCame(t *testing.T) {
	provider := apitest.Script(searchStream(starts(1, searchResults), finishes("pause_turn")))
	m := New(provider.Config("", "claude-sonnet-5-6"))
	request := apitest.Search()
	result := apitest.Send(t, m, request)
	require.Equal(t, turn.FinishPause, result.Finish)
	assert.Len(t, result.Sources, 2, "nothing is cited yet")

	request.Messages = append(request.Messages, history.Message{Role: history.RoleAssistant, Source: m.Info().ID(), Blocks: result.Blocks})
	apitest.Send(t, m, request)
	assert.Contains(t, provider.Last(), `"content":[`+strings.Replace(searchCall, "{}", `{"query":"go"}`, 1)+","+searchResults+"]")
}

func TestASearchThatFailsSaysWhy(t *testing.T) {
	failed := starts(1, `{"type":"web_search_tool_result","content":{"type":"web_search_tool_result_error","error_code":"unavailable"}}`)
	result := apitest.Send(t, New(apitest.Script(searchStream(failed, finishes("end_turn"))).Config("", "m")), apitest.Search())
	assert.Equal(t, "unavailable", result.Reason)
}

func TestTheEarlierSearchIsUsedWhereTheLatestIsUnknown(t *testing.T) {
	repair := apitest.Repair{Refusal: "tools.0: Input tag 'web_search_20260318' does not match any of the expected tags", After: "web_search_20250305"}
	repair.Check(t, "vertex", "m", newModel, apitest.Search())
}

func FuzzSearch(f *testing.F) {
	f.Add(searchStream(starts(1, searchResults), finishes("pause_turn")).Body)
	f.Fuzz(func(t *testing.T, body string) {
		provider := apitest.Script(apitest.Reply{Body: body})
		m := New(provider.Config("", "claude-sonnet-5-6"))
		apitest.Send(t, m, apitest.Exchange(m.Info().ID(), apitest.Send(t, m, apitest.Search()).Blocks...))
		require.True(t, json.Valid([]byte(provider.Last())), provider.Last())
	})
}
