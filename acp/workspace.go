package acp

import (
	"cmp"
	"strings"

	"github.com/acpagent/acp-agent/turn"
)

// setupParams are those of session/new, load, resume and fork.
type setupParams struct {
	sessionParams
	Cwd          string               `json:"cwd"`
	Directories  []string             `json:"additionalDirectories"`
	MCPServers   []lenient[mcpServer] `json:"mcpServers"`
	SystemPrompt *struct {
		Mode    string         `json:"mode"`
		Content []contentBlock `json:"content"`
	} `json:"systemPrompt"`
	ReplayFrom *struct {
		Type string `json:"type"`
	} `json:"replayFrom"`
}

type mcpServer struct {
	Type    string     `json:"type"`
	Name    string     `json:"name"`
	Command string     `json:"command"`
	Args    []string   `json:"args"`
	Env     []variable `json:"env"`
	URL     string     `json:"url"`
	Headers []variable `json:"headers"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (p setupParams) workspace() (turn.Workspace, error) {
	workspace := turn.Workspace{SessionID: p.SessionID, Cwd: p.Cwd, Dirs: p.Directories}
	if p.Cwd == "" {
		return workspace, invalidParams("cwd is missing")
	}
	for _, entry := range p.MCPServers {
		if server := entry.value; entry.present {
			workspace.MCPServers = append(workspace.MCPServers, turn.MCPServer{
				Name: server.Name, Transport: cmp.Or(server.Type, "stdio"), Command: server.Command, Args: server.Args,
				Env: variables(server.Env), URL: server.URL, Headers: variables(server.Headers),
			})
		}
	}
	if p.SystemPrompt == nil {
		return workspace, nil
	}
	if mode := p.SystemPrompt.Mode; mode != "append" && mode != "override" {
		return workspace, invalidParams("systemPrompt.mode is %.40q; use append or override", mode)
	}
	var texts []string
	for _, block := range p.SystemPrompt.Content {
		if block.Type != "text" || block.Text == nil {
			return workspace, invalidParams("systemPrompt takes only text blocks")
		}
		texts = append(texts, *block.Text)
	}
	workspace.SystemPrompt, workspace.ReplacePrompt = strings.Join(texts, "\n\n"), p.SystemPrompt.Mode == "override"
	return workspace, nil
}

func variables(wire []variable) []turn.Variable {
	var converted []turn.Variable
	for _, v := range wire {
		converted = append(converted, turn.Variable(v))
	}
	return converted
}
