package api_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/chat"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
)

func askLocal(t *testing.T, provider, path, page, prompt string) apitest.Result {
	server := apitest.Script(apitest.Reply{Body: word + done})
	server.Pages = map[string]string{path: page}
	return apitest.Send(t, chat.New(server.Config(provider, "m")), turn.Request{Messages: []history.Message{history.UserMessage(prompt)}})
}

func TestALocalServerIsAskedForTheWindowThatItGave(t *testing.T) {
	for _, test := range []struct {
		provider, path, page string
		window               int
		remedy               string
	}{
		{"ollama", "/api/ps", `{"models":[{"name":"n","context_length":1},{"name":"m:latest","context_length":4096}]}`, 4096, "OLLAMA_CONTEXT_LENGTH"},
		{"ollama", "/api/ps", `{"models":[{"name":"m","context_length":65536}]}`, 65536, ""},
		{"ollama", "/api/ps", `{"models":[{"name":"m:7b","context_length":4096}]}`, 0, ""},
		{"ollama", "/api/ps", `<html>`, 0, ""},
		{"lmstudio", "/api/v1/models", `{"models":[{"key":"m","loaded_instances":[{"id":"x","config":{"context_length":8192}}]}]}`, 8192, "Load it with"},
	} {
		result := askLocal(t, test.provider, test.path, test.page, "hi")
		assert.Equal(t, "a", result.Text(), test.page)
		assert.Equal(t, test.window, result.ContextWindow, test.page)
		assert.Equal(t, test.remedy != "", len(result.Warnings) > 0, test.page)
		assert.Contains(t, strings.Join(result.Warnings, ""), test.remedy)
	}
}

func TestAnAnswerToAConversationThatOllamaCutIsAnOverflow(t *testing.T) {
	result := askLocal(t, "ollama", "/api/ps", `{"models":[{"name":"m","context_length":4096}]}`, strings.Repeat("word ", 5000))
	require.Equal(t, turn.FailureOverflow, result.Kind())
	assert.Equal(t, 4096, result.Failure.ContextWindow)
	assert.Contains(t, result.Failure.Message, "OLLAMA_CONTEXT_LENGTH")
}
