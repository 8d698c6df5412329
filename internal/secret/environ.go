package secret

import (
	"os"
	"slices"
	"strings"
)

// Environ returns this process's environment, never nil, without the agent's settings,
// the usual variables for model keys, and any variable that holds one of the secrets.
func (s Set) Environ() []string {
	return slices.DeleteFunc(append([]string{}, os.Environ()...), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return isPrivate(strings.ToUpper(name)) || slices.Contains(s.values, value) || s.In(value)
	})
}

func isPrivate(name string) bool {
	switch name {
	case "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY",
		"OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY", "XAI_API_KEY":
		return true
	}
	return strings.HasPrefix(name, "ACP_AGENT_")
}
