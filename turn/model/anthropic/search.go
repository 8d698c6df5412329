package anthropic

import (
	"cmp"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// verbatimPrefix marks the State that holds a block of the provider's own tool, as JSON.
// A search that is paused goes on only if those blocks come back.
const verbatimPrefix = "verbatim:"

var latestSearch = &api.Feature{
	Refusals: []string{"web_search_20260318", "allowed_callers"},
	Change:   "The earlier version of the provider's search is used.",
}

func (e *encoder) searchTool() {
	const maxSearches = 5
	e.Object(func() {
		if e.attempt.Uses(latestSearch) {
			e.Field("type", "web_search_20260318")
			e.Key("allowed_callers").Raw(`["direct"]`) // the default runs it from code, which not every model can
		} else {
			e.Field("type", "web_search_20250305")
		}
		e.Field("name", "web_search")
		e.Key("max_uses").Int(maxSearches)
	})
}

// page is a search result, or a citation of one.
type page struct {
	URL   string `json:"url"`
	Title string `json:"title"`
}

// startSearch keeps the call of the provider's search. Its input follows in deltas.
func (d *decoder) startSearch(call *piece) *openBlock {
	open := &openBlock{Part: d.answer.Open(history.BlockReasoning), input: new(strings.Builder)}
	open.LateState = func() string {
		var w jsonio.Writer
		w.Object(func() {
			w.Field("type", call.Type)
			w.Field("id", call.ID)
			w.Field("name", call.Name)
			w.Key("input").Raw(api.Arguments(&history.ToolCall{Arguments: cmp.Or(open.input.String(), string(call.Input))}))
		})
		return verbatimPrefix + string(w.Bytes())
	}
	return open
}

// addResults keeps the results of a search, or notes the error that stands in their place.
func (d *decoder) addResults(results *piece) {
	content := string(results.Content)
	if !jsonio.Is('[', content) && !jsonio.Is('{', content) {
		return
	}
	var w jsonio.Writer
	w.Object(func() {
		w.Field("type", results.Type)
		w.Field("tool_use_id", results.CallID)
		w.Key("content").Raw(content)
	})
	d.answer.Open(history.BlockReasoning).State = verbatimPrefix + string(w.Bytes())
	d.answer.Advance()

	var found []page
	var failure struct {
		Code string `json:"error_code"`
	}
	if jsonio.Unmarshal([]byte(content), &found) == nil {
		for _, p := range found {
			d.answer.Found(turn.Source(p))
		}
	} else if jsonio.Unmarshal([]byte(content), &failure) == nil {
		d.answer.Explain(failure.Code)
	}
}
