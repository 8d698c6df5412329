package web_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/rules"
	"github.com/acpagent/acp-agent/turn/tool/web"
)

// searcher is a scripted model whose provider answers searches with its responses, and the last one from then on.
type searcher struct {
	*acptest.Model
	responses []turn.Response
	searches  []turn.Request
}

func (s *searcher) Prepare(request turn.Request) (turn.Call, error) {
	if !request.WebSearch {
		return s.Model.Prepare(request)
	}
	response := s.responses[min(len(s.searches), len(s.responses)-1)]
	s.searches = append(s.searches, request)
	return turn.Call{Send: func(context.Context, func(turn.Delta)) (turn.Response, error) { return response, nil }}, nil
}

func newSearcher(responses ...turn.Response) *searcher {
	s := &searcher{Model: acptest.NewModel(acptest.Call("web_search", `{"query":"go 2"}`), acptest.Say("Done.")), responses: responses}
	s.SetInfo(turn.ModelInfo{Provider: "p", Name: "m", Searches: true})
	return s
}

// search runs a turn in agent, with the model and the tool added, and returns the result that the model got.
func (s *searcher) search(t *testing.T, agent turn.Agent) *history.ToolResult {
	agent.Model = s
	agent.Tools = []turn.Tool{web.Search{}}
	acptest.Connect(t, &acp.Server{Agent: &agent}, &acptest.Options{Permission: acptest.RejectOnce}).NewSession(t.TempDir()).Prompt("Search")
	messages := s.Requests()[1].Messages
	return messages[2].Blocks[0].Result
}

func said(text string) []history.Block { return []history.Block{history.Text(text)} }

var unasked = turn.Agent{Mode: turn.ModeUnrestricted}

func TestASearchGoesOnAfterAPauseAndGivesFindingsWithTheirURLs(t *testing.T) {
	s := newSearcher(
		turn.Response{Blocks: said("Looking. "), Finish: turn.FinishPause, Sources: []turn.Source{{URL: "https://seen.test"}}},
		turn.Response{Blocks: said("Not yet."), Sources: []turn.Source{{URL: "https://a.test", Title: "A"}, {URL: "https://b.test"}}})
	assert.Equal(t, "Looking. Not yet.\n\nSources:\n- https://a.test A\n- https://b.test", s.search(t, unasked).Text)
	require.Len(t, s.searches, 2)
	assert.Equal(t, []history.Message{history.UserMessage("go 2"), {Role: history.RoleAssistant, Source: "p/m", Blocks: said("Looking. ")}}, s.searches[1].Messages)
	assert.Empty(t, s.searches[0].Tools)
}

func TestASearchThatFallsShortSaysSo(t *testing.T) {
	once := history.Usage{Searches: 1}
	for want, response := range map[string]turn.Response{
		"Error: the provider ran no search":            {Blocks: said("From memory.")},
		"Error: the provider refused this search: no":  {Finish: turn.FinishRefusal, Reason: "no"},
		"Error: the provider's search failed: too_big": {Reason: "too_big", Usage: once},
		"[The provider named no sources.]":             {Blocks: said("Sunny."), Usage: once},
		"[The search was cut short.]":                  {Finish: turn.FinishPause, Usage: once},
	} {
		s := newSearcher(response)
		assert.Contains(t, s.search(t, unasked).Text, want)
		assert.LessOrEqual(t, len(s.searches), 3)
	}
}

func TestASearchNeedsPermissionAsAFetchDoes(t *testing.T) {
	for _, test := range []struct {
		mode     turn.Mode
		rules    rules.Options
		searches int
	}{
		{turn.ModeAuto, rules.Options{}, 0},
		{turn.ModePlan, rules.Options{Allow: []string{"fetch(web_search)"}}, 1},
		{turn.ModeUnrestricted, rules.Options{Deny: []string{"fetch(*)"}}, 0},
	} {
		set, err := rules.New(test.rules)
		require.NoError(t, err)
		s := newSearcher(turn.Response{Usage: history.Usage{Searches: 1}})
		s.search(t, turn.Agent{Mode: test.mode, Rules: set})
		assert.Len(t, s.searches, test.searches, test.mode)
	}
}

// roles is a guard that notes each call that it is asked about.
type roles []string

func (r *roles) Settle(turn.Spend, history.Outcome) {}
func (r *roles) Reserve(_ context.Context, spend turn.Spend) error {
	*r = append(*r, spend.Role)
	return nil
}

func TestASearchIsOnTheBudgetUnderItsOwnRole(t *testing.T) {
	var seen roles
	newSearcher(turn.Response{}).search(t, turn.Agent{Mode: turn.ModeUnrestricted, Guard: &seen})
	assert.Equal(t, roles{"agent.main", "agent.search", "agent.main"}, seen)
}

func TestSearchIsOfferedOnlyWhereTheProviderHasIt(t *testing.T) {
	s := newSearcher(turn.Response{})
	s.search(t, unasked)
	assert.Len(t, s.Requests()[0].Tools, 1)

	s = newSearcher()
	s.SetInfo(turn.ModelInfo{Provider: "p", Name: "m"})
	assert.Contains(t, s.search(t, unasked).Text, "p/m can't search the web")
	assert.Empty(t, s.Requests()[0].Tools)
}
