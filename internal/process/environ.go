package process

import "github.com/acpagent/acp-agent/internal/secret"

// Environ is [secret.Set.Environ] for a list of secrets.
func Environ(secrets []string) []string { return secret.Set{}.With(secrets...).Environ() }
