package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/secret"
	"github.com/acpagent/acp-agent/turn/model"
)

func (s *Settings) noteSecrets(c entry) {
	s.Secrets = append(s.Secrets, c.key)
	s.noteURL(c.url)
	for name, values := range c.headers {
		s.noteIfSecret(name, values[0])
	}
}

// gatherSecrets adds those that no entry holds, and leaves out placeholders.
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
		s.Secrets = append(s.Secrets, server.OAuth.ClientSecret)
		for _, variable := range slices.Concat(server.Env, server.Headers) {
			s.noteIfSecret(variable.Name, variable.Value)
		}
	}
	// Much is gathered by its name alone, as in USE_AUTH=true. If that counted, a command would lose every variable that is "true".
	s.Secrets = slices.DeleteFunc(s.Secrets, func(value string) bool { return !secret.New(value).In(value) })
	s.Secrets = slices.DeleteFunc(s.Secrets, isVariable)
	slices.Sort(s.Secrets)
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
	if secret.Describes(name) {
		return
	}
	name = strings.ToLower(name)
	marks := []string{"key", "token", "secret", "password", "auth", "cookie"}
	words := strings.Fields(text)
	if len(words) > 0 && slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(name, mark) }) {
		s.Secrets = append(s.Secrets, words[len(words)-1]) // without a scheme such as Bearer
	}
}
