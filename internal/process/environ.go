package process

import (
	"os"
	"slices"
	"strings"
)

// A shorter secret is a placeholder, such as a local server's "none". Looking
// for it inside values would take PATH and the like away.
const minSecretBytes = 12

// Environ returns this process's environment without the agent's settings, the
// usual model key variables, and any variable whose value contains one of the secrets.
func Environ(secrets []string) []string {
	return slices.DeleteFunc(append([]string{}, os.Environ()...), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return isPrivate(strings.ToUpper(name)) || slices.ContainsFunc(secrets, func(secret string) bool {
			return secret != "" && value == secret || len(secret) >= minSecretBytes && strings.Contains(value, secret)
		})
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
