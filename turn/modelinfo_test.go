package turn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// described is a model with that info, which answers with reply.
type described struct {
	turn.ModelFunc
	info turn.ModelInfo
}

func (d described) Info() turn.ModelInfo { return d.info }

func answering(info turn.ModelInfo, reply func(turn.Request) (turn.Response, error)) turn.Model {
	info.Provider, info.Name = "p", "m"
	return described{info: info, ModelFunc: func(_ context.Context, request turn.Request, _ func(turn.Delta)) (turn.Response, error) {
		response, err := reply(request)
		response.Blocks = append(response.Blocks, history.Text("ok"))
		return response, err
	}}
}

func TestTheSettingsWinOverTheProvidersListAndThatOverPublishedFigures(t *testing.T) {
	published := &turn.ModelInfo{ContextWindow: 3, MaxOutputTokens: 3, Price: &turn.Price{Input: 3}, TextOnly: true}
	got := turn.ModelInfo{ContextWindow: 1, Published: published}.Completed(turn.ModelInfo{ContextWindow: 2, MaxOutputTokens: 2})
	assert.Equal(t, turn.ModelInfo{ContextWindow: 1, MaxOutputTokens: 2, Price: published.Price, TextOnly: true, Published: published}, got)
}

func TestAListPriceHasTiersAndFeesAndIsLabelled(t *testing.T) {
	const dollar = history.Dollar
	long := turn.Price{Input: 20 * dollar, Output: 100 * dollar, Search: dollar / 100}
	price := &turn.Price{Input: 10 * dollar, Output: 50 * dollar, List: true, Tier: &turn.Tier{Above: 100_000, Price: long}}
	for want, usage := range map[string]history.Usage{
		"1.05, at list price":    {InputTokens: new(100_000), OutputTokens: new(1000)},
		"2.12002, at list price": {InputTokens: new(100_001), OutputTokens: new(1000), Searches: 2},
		"7":                      {InputTokens: new(1), OutputTokens: new(1), Cost: new(7 * dollar)},
	} {
		model := answering(turn.ModelInfo{Published: &turn.ModelInfo{Price: price}}, func(turn.Request) (turn.Response, error) {
			return turn.Response{Usage: usage}, nil
		})
		s := edit(t, &turn.Agent{Model: model}, nil)
		s.Prompt("go")
		s.Prompt("/usage")
		assert.Contains(t, s.Text(), "The cost so far is $"+want+".")
	}
}

func TestAModelIsSentANoteInPlaceOfWhatItCannotTake(t *testing.T) {
	picture := history.Image{MIME: "image/png", Data: []byte("png")}
	pdf := history.Image{MIME: "application/pdf", Data: []byte("pdf"), Name: "a.pdf"}
	show := turn.NewTool(turn.ToolSpec{Name: "show"}, func(context.Context, *turn.Env, struct{}) (turn.Action, error) {
		return turn.Action{Access: turn.Access{Effect: turn.EffectNone}, Run: func(context.Context) (turn.Result, error) {
			return turn.Result{Text: "Shown.", Images: []history.Image{picture, pdf}}, nil
		}}, nil
	})
	for _, test := range []struct {
		info  turn.ModelInfo
		sent  []history.Image
		notes int
	}{
		{turn.ModelInfo{ReadsPDF: true}, []history.Image{picture, pdf}, 0},
		{turn.ModelInfo{}, []history.Image{picture}, 1},
		{turn.ModelInfo{ReadsPDF: true, TextOnly: true}, nil, 2},
	} {
		scripted := acptest.NewModel(acptest.Call("show", "{}"))
		scripted.SetInfo(test.info)
		s := edit(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{show}}, nil)
		s.Prompt("look")
		s.Prompt("again")

		result := scripted.Requests()[1].Messages[2].Blocks[0].Result
		assert.Equal(t, test.sent, result.Images)
		assert.Equal(t, test.notes, strings.Count(result.Text, "is left out"))
		assert.Equal(t, min(test.notes, 1), strings.Count(s.Text(), "takes no PDFs"))
	}
}

func TestAWindowThatTheServerNamesIsLearnedAndItsWarningShownOnce(t *testing.T) {
	var windows []int
	model := answering(turn.ModelInfo{ContextWindow: 900_000}, func(request turn.Request) (turn.Response, error) {
		windows = append(windows, request.Info.ContextWindow)
		return turn.Response{ContextWindow: 50_000, Warnings: []string{"100% too small"}}, nil
	})
	s := edit(t, &turn.Agent{Model: model}, nil)
	s.Prompt("one")
	s.Prompt("two")
	assert.Equal(t, []int{900_000, 50_000}, windows)
	assert.Equal(t, 1, strings.Count(s.Text(), "100% too small"))
}
