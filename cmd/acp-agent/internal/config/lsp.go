package config

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/acpagent/acp-agent/turn/tool/diagnostics"
)

func (s *Settings) addLanguageServer(name string, v *value) error {
	server := diagnostics.Server{Name: name}
	err := fields(
		field{"command", text(&server.Command)},
		field{"args", array(&server.Args)},
		field{"env", variables(&server.Env)},
		field{"extensions", list(&server.Extensions)},
		field{"language", text(&server.Language)},
		field{"options", scalar(&server.Options, jsonObject)},
	)(v)
	if err != nil {
		return err
	}
	if server.Command == "" || len(server.Extensions) == 0 {
		return errors.New(`needs a command, and extensions such as [".rb"]`)
	}
	server.Command = s.expandHome(server.Command)
	for i, argument := range server.Args {
		server.Args[i] = s.expandHome(argument)
	}
	for i, extension := range server.Extensions {
		server.Extensions[i] = "." + strings.TrimLeft(extension, "*.")
	}
	s.LSPServers = append(s.LSPServers, server)
	return nil
}

func jsonObject(text string) (json.RawMessage, error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") || !json.Valid([]byte(text)) {
		return nil, errors.New(`must be a JSON object in a string, such as '{"strict": true}'`)
	}
	return json.RawMessage(text), nil
}
