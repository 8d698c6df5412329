package turn_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

type trip struct {
	City  string `json:"city" jsonschema:"where to"`
	Days  *int   `json:"days,omitempty"`
	Stops []struct {
		By string `json:"by" enum:"rail,road"`
	} `json:"stops,omitempty"`
}

func TestTypedToolHoldsInputToTheSchemaOfItsStruct(t *testing.T) {
	travel := turn.NewTool(turn.ToolSpec{Name: "travel"}, func(_ context.Context, _ *turn.Env, in trip) (turn.Action, error) {
		return turn.Action{Title: in.City}, nil
	})
	assert.JSONEq(t, `{"type":"object","required":["city"],"properties":{
		"city":{"type":"string","description":"where to"},"days":{"type":"integer"},
		"stops":{"type":"array","items":{"type":"object","required":["by"],"properties":{"by":{"type":"string","enum":["rail","road"]}}}}}}`,
		string(travel.Spec().Schema))

	for input, fault := range map[string]string{
		`{"town":"Oslo"}`:                        `there is no parameter "town"; the parameters are city, days, stops`,
		`{"city":null}`:                          "city is required",
		`{"city":"Oslo","days":1.5}`:             "days must be an integer",
		`{"city":"Oslo","stops":[{}]}`:           "stops[0].by is required",
		`{"city":"Oslo","stops":[{"by":"air"}]}`: `stops[0].by is "air", but must be one of rail, road`,
	} {
		_, err := travel.Prepare(t.Context(), nil, []byte(input))
		assert.ErrorContains(t, err, fault)
	}
	action, err := travel.Prepare(t.Context(), nil, []byte(`{"city":"Oslo","days":null,"reason":"a remark","unused":false}`))
	require.NoError(t, err)
	assert.Equal(t, "Oslo", action.Title)
}

func TestFuncDoesNotRunWithoutARequiredField(t *testing.T) {
	agent, scripted, heard := echoAgent(acptest.Call("echo", `{"words":"a"}`), acptest.Call("echo", `{}`))
	newHost(t, agent).say("go")
	assert.Empty(t, heard.texts)
	assert.Contains(t, lastSent(scripted), "text is required")
}

func TestFuncTakesNullForARequiredPointer(t *testing.T) {
	type input struct {
		Note *string `json:"note"`
		Trip *trip   `json:"trip"`
	}
	save := turn.Func[input]{Name: "save"}
	assert.Contains(t, string(save.Spec().Schema), `"note":{"type":["null","string"]}`)
	_, err := save.Prepare(t.Context(), nil, []byte(`{"note":null,"trip":null}`))
	require.NoError(t, err)
	_, err = save.Prepare(t.Context(), nil, []byte(`{"trip":null}`))
	require.ErrorContains(t, err, "note is required")
	_, err = save.Prepare(t.Context(), nil, []byte(`{"note":"a","trip":{}}`))
	assert.ErrorContains(t, err, "trip.city is required")
}

type features turn.Features

func (f features) Open(context.Context, turn.Workspace) (turn.Features, error) {
	return turn.Features(f), nil
}

type panickingRules struct{ turn.Rules }

func (panickingRules) Check(string, turn.Access) turn.Ruling { panic("broken rules") }

func TestPanicsInRulesAndInCloseAreContained(t *testing.T) {
	agent := &turn.Agent{
		Model: acptest.NewModel(echo("a")), Tools: []turn.Tool{new(echoes).tool(turn.EffectExternal)},
		Rules: panickingRules{}, Extensions: []turn.Extension{features{Close: func() { panic("broken close") }}},
	}
	s := edit(t, agent, nil)
	assert.Equal(t, "end_turn", s.Prompt("go"))
	assert.Equal(t, []string{"failed"}, statuses(s))
}

func TestModelThatDoesNotStreamIsShown(t *testing.T) {
	whole := turn.ModelFunc(func(context.Context, turn.Request, func(turn.Delta)) (turn.Response, error) {
		return turn.Response{Blocks: []history.Block{history.Text("All at once.")}}, nil
	})
	s := edit(t, &turn.Agent{Model: whole}, nil)
	s.Prompt("go")
	assert.Equal(t, "All at once.", s.Text())
}

func TestSessionThatFailsToOpenIsNotLeftInTheStore(t *testing.T) {
	store := history.NewMemoryStore()
	_, err := newRegistry(t, &turn.Agent{}, store).New(t.Context(), turn.Workspace{Cwd: t.TempDir()}, nil)
	require.ErrorContains(t, err, "no Model")
	page, err := store.List(t.Context(), history.Query{})
	require.NoError(t, err)
	assert.Empty(t, page.Sessions)
}

// flakyCatalog lists its model once, and fails from then on.
type flakyCatalog struct {
	turn.Catalog
	info  turn.ModelInfo
	asked bool
}

func (c *flakyCatalog) List(context.Context) ([]turn.ModelInfo, error) {
	if c.asked {
		return nil, errors.New("offline")
	}
	c.asked = true
	return []turn.ModelInfo{c.info}, nil
}

func TestSessionWithoutAnEditorLearnsItsWindowAndAFailedListKeepsIt(t *testing.T) {
	scripted := acptest.NewModel()
	info := scripted.Info()
	info.ContextWindow = 54_321
	scripted.SetInfo(turn.ModelInfo{Provider: info.Provider, Name: info.Name})
	h := newHost(t, &turn.Agent{Model: scripted, Catalog: &flakyCatalog{info: info}})
	h.say("go")
	assert.Equal(t, 54_321, h.Engine().Context().Size)

	h.Engine().FetchModels(t.Context())
	assert.Equal(t, 54_321, h.Engine().Context().Size)
}

func TestAgentsSecretsReachToolsAndStayKnownOnceRenewed(t *testing.T) {
	t.Setenv("MY_KEY", "first-0123456789")
	token := "token-0123456789"
	leak := tool("leak", func(_ context.Context, env *turn.Env) (string, error) {
		token = "renewed-0123456789"
		assert.NotContains(t, env.Run().Secrets().Environ(), "MY_KEY=first-0123456789")
		return "first-0123456789-tail token-0123456789 " + token, nil
	})
	scripted := acptest.NewModel(acptest.Call("leak", "{}"))
	newHost(t, &turn.Agent{
		Model: scripted, Tools: []turn.Tool{leak},
		Secrets: []string{"first-0123456789", "first-0123456789-tail"}, MoreSecrets: func() []string { return []string{token} },
	}).say("go")
	assert.Contains(t, lastSent(scripted), strings.Repeat("[secret] ", 2)+"[secret]\n")
}
