package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/turn/model"
)

// shortestSecret keeps placeholders, such as the key "ollama", from being blanked out of ordinary text.
const shortestSecret = 10

func (s *Settings) noteSecrets(c entry) {
	s.Secrets = append(s.Secrets, c.key)
	s.noteURL(c.url)
	for name, values := range c.headers {
		s.noteIfSecret(name, values[0])
	}
}

// gatherSecrets adds those that no entry holds, and tidies the list.
func (s *Settings) gatherSecrets(in Input) {
	for _, provider := range model.Providers() {
		for _, variable := range provider.KeyVariables {
			key, _ := ParseKey(in.getenv(variable))
			s.Secrets = append(s.Secrets, key)
		}
	}
	s.noteURL(s.Store)
	for _, server := range s.MCPServers {
		s.noteURL(server.URL)
		for _, variable := range slices.Concat(server.Env, server.Headers) {
			s.noteIfSecret(variable.Name, variable.Value)
		}
	}
	s.Secrets = slices.DeleteFunc(s.Secrets, func(secret string) bool { return len(secret) < shortestSecret })
	// Longest first, so that one that contains another is blanked whole.
	slices.SortFunc(s.Secrets, func(a, b string) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return strings.Compare(a, b)
	})
	s.Secrets = slices.Compact(s.Secrets)
}

func (s *Settings) noteURL(address string) {
	parsed, err := url.Parse(address)
	if err != nil {
		return
	}
	password, _ := parsed.User.Password()
	s.Secrets = append(s.Secrets, password)
	for name, values := range parsed.Query() {
		s.noteIfSecret(name, values[0])
	}
}

func (s *Settings) noteIfSecret(name, text string) {
	name = strings.ToLower(name)
	marks := []string{"key", "token", "secret", "password", "auth", "cookie"}
	if words := strings.Fields(text); len(words) > 0 && slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(name, mark) }) {
		s.Secrets = append(s.Secrets, words[len(words)-1]) // without a scheme such as Bearer
	}
}
