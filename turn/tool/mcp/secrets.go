package mcp

import (
	"net/url"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/internal/secret"
	"github.com/acpagent/acp-agent/turn"
)

// keyPathBytes is the shortest path of a server's URL that is taken to have a key in it.
const keyPathBytes = 24

// secrets are the session's, with the credentials in one server's settings.
type secrets struct {
	turn.Secrets
	// passwords count even where they are too short for the session's secrets.
	passwords secret.Set
	tokens    *loginTokens
}

// loginTokens are those of the user's login at a server. Outside a session, nothing else remembers them.
type loginTokens struct {
	mu    sync.Mutex
	known secret.Set
}

// keep makes a login's tokens secret, for this server and for its session if it has one.
func (s secrets) keep(tokens ...string) {
	s.Add(tokens...)
	s.tokens.mu.Lock()
	defer s.tokens.mu.Unlock()
	s.tokens.known = s.tokens.known.With(tokens...)
}

func (s secrets) redact(text string) string {
	s.tokens.mu.Lock()
	tokens := s.tokens.known
	s.tokens.mu.Unlock()
	return s.passwords.Redact(s.Redact(tokens.Redact(text)))
}

// secretsOf finds the credentials in a server's settings. Any other
// value is left alone, since results have it for reasons of their own.
func secretsOf(config turn.MCPServer, session turn.Secrets) secrets {
	var found secret.Credentials
	for _, setting := range slices.Concat(config.Env, config.Headers) {
		found.AddSetting(setting.Name, setting.Value)
	}
	found.AddArguments(config.Args)
	found.Passwords = append(found.Passwords, config.OAuth.ClientSecret)
	found.AddURL(config.URL)
	// Hosted servers often take their key in the path, under no name.
	if address, err := url.Parse(config.URL); err == nil && len(address.EscapedPath()) >= keyPathBytes {
		found.Keys = append(found.Keys, address.EscapedPath())
	}
	return secrets{
		Secrets:   session.With(slices.Concat(found.Keys, found.Passwords)...),
		passwords: secret.Set{}.WithPasswords(found.Passwords...),
		tokens:    &loginTokens{},
	}
}
