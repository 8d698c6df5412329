// Package model describes model providers and how to reach them.
//
// The clients are in its subpackages, one for each wire format, so that a program links only those it uses:
//
//	local := chat.New(model.Config{Provider: "ollama", Name: "qwen3"})
package model

import (
	"net/http"
	"slices"
	"time"

	"github.com/acpagent/acp-agent/turn"
)

// Config selects one model. Clients read no key from the environment: see [Provider.KeyVariables].
type Config struct {
	// Provider is a name from [Providers], whose URL and quirks then apply, or a name of your own.
	// It defaults to the first provider of the client's format.
	Provider string
	// Name is the provider's name for the model. It defaults to [Provider.DefaultModel].
	// With neither, the client can only list models.
	Name string
	// BaseURL defaults to the provider's. It ends in "/v1" for the two OpenAI formats,
	// and is the bare origin for the others. Its query is sent with every request.
	BaseURL string
	// APIKey may be empty for a local server, or if Headers or HTTPClient bring the credentials.
	APIKey string
	// Headers are sent with every request, and replace the client's own of the same name.
	Headers http.Header
	// ContextWindow is in tokens, and zero if unknown. A client's List may give it.
	ContextWindow int
	// MaxOutputTokens applies to requests that set no limit of their own.
	MaxOutputTokens int
	// Price gives a cost to calls for which the provider reports none. It is nil if unknown.
	Price *turn.Price
	// FirstTokenTimeout bounds the wait for the start of an answer, and defaults to ten minutes.
	// StallTimeout bounds each later wait, and defaults to five. Keep-alives extend neither.
	FirstTokenTimeout, StallTimeout time.Duration
	// HTTPClient defaults to a shared one that honours the proxy variables. Redirects are never followed.
	HTTPClient *http.Client
}

// Format is a wire format. Its value is the name of the subpackage that speaks it.
type Format string

// The wire formats.
const (
	FormatChat      Format = "chat"      // OpenAI Chat Completions
	FormatResponses Format = "responses" // OpenAI Responses
	FormatAnthropic Format = "anthropic" // Anthropic Messages
	FormatGemini    Format = "gemini"    // Google Gemini
)

// Provider is a vendor or server that is known by name.
type Provider struct {
	// Name is the value for [Config.Provider].
	Name string
	// Format names the client that suits it best.
	Format Format
	// BaseURL is empty if the user must give one.
	BaseURL string
	// KeyVariables are the environment variables that usually hold the key, in order of preference.
	KeyVariables []string
	// NeedsKey is set if the provider's own service refuses requests without a key.
	NeedsKey bool
	// DefaultModel is empty if the provider has no obvious one. It may change with any release.
	DefaultModel string
}

// Providers returns the known providers, in the order in which to look for their keys. The caller owns the result.
func Providers() []Provider {
	hosted := func(name string, format Format, url, model string, variables ...string) Provider {
		return Provider{Name: name, Format: format, BaseURL: url, KeyVariables: variables, NeedsKey: true, DefaultModel: model}
	}
	return []Provider{
		hosted("anthropic", FormatAnthropic, "https://api.anthropic.com", "claude-sonnet-5-6", "ANTHROPIC_API_KEY"),
		hosted("openai", FormatResponses, "https://api.openai.com/v1", "gpt-6.1-terra", "OPENAI_API_KEY"),
		hosted("gemini", FormatGemini, "https://generativelanguage.googleapis.com", "gemini-flash-latest", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
		{Name: "openai-compatible", Format: FormatChat},
		{Name: "ollama", Format: FormatChat, BaseURL: "http://localhost:11434/v1"},
		{Name: "llama.cpp", Format: FormatChat, BaseURL: "http://localhost:8080/v1"},
		{Name: "lmstudio", Format: FormatChat, BaseURL: "http://localhost:1234/v1"},
		hosted("openrouter", FormatChat, "https://openrouter.ai/api/v1", "", "OPENROUTER_API_KEY"),
		hosted("deepseek", FormatChat, "https://api.deepseek.com/v1", "deepseek-flash", "DEEPSEEK_API_KEY"),
		hosted("groq", FormatChat, "https://api.groq.com/openai/v1", "", "GROQ_API_KEY"),
		hosted("mistral", FormatChat, "https://api.mistral.ai/v1", "mistral-medium-latest", "MISTRAL_API_KEY"),
		hosted("xai", FormatChat, "https://api.x.ai/v1", "", "XAI_API_KEY"),
		hosted("azure", FormatResponses, "", "", "AZURE_OPENAI_API_KEY"),
	}
}

// Lookup returns the provider of that name.
func Lookup(name string) (Provider, bool) {
	providers := Providers()
	if i := slices.IndexFunc(providers, func(p Provider) bool { return p.Name == name }); i >= 0 {
		return providers[i], true
	}
	return Provider{}, false
}
