package turn

import (
	"context"

	"github.com/acpagent/acp-agent/internal/secret"
	"github.com/acpagent/acp-agent/turn/internal/vault"
)

// Secrets are a session's credentials, as an extension or a hook may use them: it can keep them
// out of text and out of programs, but not list them. A value stays current as keys are renewed.
// It is safe for concurrent use, and the zero value knows no secret.
type Secrets struct {
	vault *vault.Vault
	more  []string
}

// With returns the secrets together with more of the caller's own.
func (s Secrets) With(values ...string) Secrets {
	return Secrets{vault: s.vault, more: append(values[:len(values):len(values)], s.more...)}
}

// Add makes values secrets of the whole session from now on, as for a token that an extension has obtained.
// On the zero value it does nothing.
func (s Secrets) Add(values ...string) {
	if s.vault != nil {
		s.vault.Add(values...)
	}
}

// Redact returns text with "[secret]" in the place of each secret: the agent's, and once a tool has been called,
// the user's credentials from the environment, .env files and package managers' configs.
func (s Secrets) Redact(text string) string {
	if s.vault != nil && len(s.more) == 0 {
		return s.vault.Redact(text)
	}
	return s.set((*vault.Vault).Set).Redact(text)
}

// Environ returns the environment for a child process: this one's, without the agent's
// settings, the usual variables for model keys, and any variable that holds one of the agent's secrets.
func (s Secrets) Environ() []string { return s.set((*vault.Vault).Keys).Environ() }

func (s Secrets) set(of func(*vault.Vault) secret.Set) secret.Set {
	if s.vault == nil {
		return secret.New(s.more...)
	}
	return of(s.vault).With(s.more...)
}

// searchSecrets has the session learn the user's credentials that a call may bring up, or that its result shows.
func (r *Run) searchSecrets(ctx context.Context, arguments, result string) {
	r.searchNear(ctx)
	r.searchNamed(ctx, arguments, result)
}

// searchNear and searchNamed are the two parts of that.
func (r *Run) searchNear(ctx context.Context) {
	r.engine.secrets.SearchNear(ctx, r.engine.project.Roots())
}

func (r *Run) searchNamed(ctx context.Context, arguments, result string) {
	r.engine.secrets.Search(ctx, r.engine.project.Roots(), r.turn, arguments, result)
}
