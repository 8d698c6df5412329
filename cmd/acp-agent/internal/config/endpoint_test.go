package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func TestAKeyGoesOnlyWhereItWasMeantTo(t *testing.T) {
	const anthropic, openai = "https://api.anthropic.com", "https://api.openai.com/v1"
	for name, c := range map[string]struct{ file, line, want string }{
		"the variable picks the provider": {"", "OPENAI_API_KEY=o", "openai " + openai + " o"},
		"the first of two":                {"", "OPENAI_API_KEY=o ANTHROPIC_API_KEY=a", "anthropic " + anthropic + " a"},
		"the key's make picks it":         {"", "OPENAI_API_KEY=o ACP_AGENT_API_KEY=sk-ant-1", "anthropic " + anthropic + " sk-ant-1"},
		"the model's name picks it":       {"", "ANTHROPIC_API_KEY=a --model ollama/q", "ollama http://localhost:11434/v1 "},
		"a section picks it":              {"[providers.openai]\napi_key='f'", "", "openai " + openai + " f"},
		"ours beats the usual variable":   {"", "OPENAI_API_KEY=o ACP_AGENT_API_KEY=k --provider openai", "openai " + openai + " k"},
		"the variable beats the file":     {"provider='openai'\napi_key='f'", "OPENAI_API_KEY=o", "openai " + openai + " o"},
		"an unknown address gets none":    {"", "OPENAI_API_KEY=o --base-url http://h/v1", "openai-compatible http://h/v1 "},
		"a named provider's gateway":      {"", "ANTHROPIC_API_KEY=a --provider anthropic --base-url http://h/v1/messages", "anthropic http://h a"},
		"a gateway's own key wins":        {"provider='openai'\nbase_url='http://h/v1'\napi_key='f'", "OPENAI_API_KEY=o", "openai http://h/v1 f"},
		"the file's is for its provider":  {"provider='anthropic'\napi_key='f'\nbase_url='http://h'", "--provider openai", "openai " + openai + " "},
		"the file's is for its address":   {"base_url='http://a/v1'\napi_key='f'", "--base-url http://b/v1", "openai-compatible http://b/v1 "},
		"another vendor's address":        {"", "OPENAI_API_KEY=o GROQ_API_KEY=g --provider openai --base-url https://api.groq.com/openai/v1", "openai https://api.groq.com/openai/v1 g"},
		"another vendor's key":            {"", "ACP_AGENT_API_KEY=sk-ant-1 --provider openai", "openai " + openai + " "},
		"the vendor's address variable":   {"", "OPENAI_API_KEY=o OPENAI_BASE_URL=http://h/v1", "openai http://h/v1 o"},
		"a key for that address":          {"", "OPENAI_API_KEY=o OPENAI_BASE_URL=http://h/v1 --provider openai --base-url " + openai, "openai " + openai + " "},
		"a key of unknown make":           {"", "ACP_AGENT_API_KEY=k OPENAI_API_KEY=o", "  "},
		"a provider of the user's":        {"provider='Work'\n[providers.work]\nbase_url='http://h'\nformat='gemini'\napi_key='f'", "", "work http://h f"},
	} {
		endpoint, _, _ := load(t, c.file, c.line).Main()
		assert.Equal(t, c.want, strings.Join([]string{endpoint.Name, endpoint.BaseURL, endpoint.Key}, " "), name)
	}
}

func TestAFallbackHasItsOwnCredentials(t *testing.T) {
	s := load(t, "provider='anthropic'\napi_key='a'\nbase_url='http://h'\nheaders={X-Team='t'}\ncontext_window=9\n"+
		"[prices.'openai/m']\ninput=1\noutput=2", "OPENAI_API_KEY=o")
	endpoint, name, err := s.Find("openai/m")
	require.NoError(t, err)
	other := s.ModelConfig(endpoint, name)
	assert.Equal(t, []string{"m", "o", "https://api.openai.com/v1"}, []string{other.Name, other.APIKey, other.BaseURL})
	assert.Empty(t, other.Headers)
	assert.Zero(t, other.ContextWindow)
	assert.Equal(t, &turn.Price{Input: history.Dollar, Output: 2 * history.Dollar}, other.Price)

	endpoint, name, err = s.Main()
	require.NoError(t, err)
	main := s.ModelConfig(endpoint, name)
	assert.Equal(t, "t", main.Headers.Get("X-Team"))
	assert.Equal(t, 9, main.ContextWindow)

	_, _, err = s.Find("gemini/m")
	assert.ErrorContains(t, err, "GEMINI_API_KEY")
}

func TestASlashInAChatModelsNameIsNoProvider(t *testing.T) {
	endpoint, name, err := load(t, "", "GROQ_API_KEY=g").Find("openai/gpt-oss-20b")
	require.NoError(t, err)
	assert.Equal(t, "groq openai/gpt-oss-20b", endpoint.Name+" "+name)

	endpoint, name, err = load(t, "", "OPENROUTER_API_KEY=r --model anthropic/claude").Main()
	require.NoError(t, err)
	assert.Equal(t, "openrouter anthropic/claude", endpoint.Name+" "+name)
}

func TestTheFilesModelsStayWithItsProvider(t *testing.T) {
	s := load(t, "provider='anthropic'\nmodel='big'\nreview_model='small'", "--provider openai")
	assert.Empty(t, s.Model)
	assert.Equal(t, "anthropic/small", s.ReviewModel)
}

func TestAMissingProviderOrKeyAsksForAuthentication(t *testing.T) {
	for _, line := range []string{"", "--provider anthropic"} {
		_, _, err := load(t, "", line).Main()
		var failure *turn.ModelError
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, turn.FailureAuth, failure.Kind)
		assert.Contains(t, failure.Message, "ANTHROPIC_API_KEY")
		assert.Contains(t, failure.Message, "acp-agent setup")
	}
}

func TestEveryKeyThatWasSeenIsASecret(t *testing.T) {
	s := load(t, "api_key='overridden-key'\ntoken='overridden-token'\nstore='postgres://u:database-password@h/d'",
		"ACP_AGENT_API_KEY=the-key-in-use ACP_AGENT_TOKEN=the-token-in-use XAI_API_KEY=an-unused-key GROQ_API_KEY=none")
	assert.ElementsMatch(t, []string{"overridden-key", "overridden-token", "database-password", "the-key-in-use", "the-token-in-use", "an-unused-key"}, s.Secrets)
}
