package anthropic

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
)

func TestThinkingGoesBackOnlyAfterThePrefixThatItWasSignedWith(t *testing.T) {
	for name, change := range map[string]func(*turn.Request){
		"nothing":      func(*turn.Request) {},
		"a summary":    func(r *turn.Request) { r.Messages[0] = history.UserMessage("a summary") },
		"instructions": func(r *turn.Request) { r.System = "other" },
		"tools":        func(r *turn.Request) { r.Tools = []turn.ToolSpec{{Name: "new"}} },
	} {
		for model, binds := range map[string]bool{"claude-sonnet-5-6": true, "claude-haiku-4-5": false} {
			provider := apitest.Script(fullStream())
			m := New(provider.Config("", model))
			request := apitest.Exchange(m.Info().ID(), apitest.Send(t, m, apitest.Hello()).Blocks...)
			change(&request)
			apitest.Send(t, m, request)

			kept := name == "nothing" || !binds
			assert.Equal(t, kept, strings.Contains(provider.Last(), `"signature":"sig"}`), "%s, %s", name, model)
			assert.Equal(t, kept, strings.Contains(provider.Last(), `"data":"opaque"}`), "%s, %s", name, model)
			assert.Contains(t, provider.Last(), `{"type":"tool_use","id":"a"`)
			assert.Equal(t, history.BlockReasoning, request.Messages[1].Blocks[0].Kind, "the request is the caller's")
		}
	}
}

func TestThinkingFromAfterAChangeIsKept(t *testing.T) {
	provider := apitest.Script(fullStream())
	m := New(provider.Config("", "claude-sonnet-5-6"))
	request := apitest.Exchange(m.Info().ID(), apitest.Send(t, m, apitest.Hello()).Blocks...)
	request.System = "other"
	later := apitest.Exchange(m.Info().ID(), apitest.Send(t, m, request).Blocks...)
	request.Messages = append(request.Messages, later.Messages[1:]...)
	apitest.Send(t, m, request)
	assert.Equal(t, 1, strings.Count(provider.Last(), `"signature":"sig"}`))
	assert.Less(t, strings.Index(provider.Last(), "tool_result"), strings.Index(provider.Last(), "signature"))
}
