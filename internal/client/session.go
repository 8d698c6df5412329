package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// Implementation names a program.
type Implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Hello is what a client says of itself.
type Hello struct {
	// Version is the protocol version to ask for. Zero means 1.
	Version int
	Info    Implementation
	// Capabilities are sent as they are. If nil, they follow from the connection's callbacks.
	Capabilities json.RawMessage
}

// Initialize makes the handshake and returns the agent's whole answer.
// From then on the connection speaks the version that the agent chose.
func (c *Conn) Initialize(ctx context.Context, hello Hello) (json.RawMessage, error) {
	params := struct {
		Version        int             `json:"protocolVersion"`
		InfoV1         Implementation  `json:"clientInfo,omitzero"`
		CapabilitiesV1 json.RawMessage `json:"clientCapabilities,omitempty"`
		InfoV2         Implementation  `json:"info,omitzero"`
		CapabilitiesV2 json.RawMessage `json:"capabilities,omitempty"`
	}{Version: cmp.Or(hello.Version, 1)}
	if hello.Capabilities == nil {
		hello.Capabilities = c.capabilities(params.Version)
	}
	if params.Version == 1 {
		params.InfoV1, params.CapabilitiesV1 = hello.Info, hello.Capabilities
	} else {
		params.InfoV2, params.CapabilitiesV2 = hello.Info, hello.Capabilities
	}
	return c.start("initialize", params, c.adopt).Wait(ctx)
}

func (c *Conn) capabilities(version int) json.RawMessage {
	type files struct {
		Read  bool `json:"readTextFile"`
		Write bool `json:"writeTextFile"`
	}
	var capabilities struct {
		Files       files           `json:"fs,omitzero"`
		Elicitation json.RawMessage `json:"elicitation,omitempty"`
	}
	if version == 1 {
		capabilities.Files = files{c.options.ReadFile != nil, c.options.WriteFile != nil}
	}
	if c.options.Elicit != nil {
		capabilities.Elicitation = json.RawMessage(`{"form":{}}`)
	}
	raw, _ := json.Marshal(capabilities) // plain data, which can't fail
	return raw
}

// adopt notes the version that a successful initialize agreed on.
func (c *Conn) adopt(call *Call) {
	var result struct {
		Version int `json:"protocolVersion"`
	}
	if json.Unmarshal(call.result, &result) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = result.Version
}

// Version is the agreed protocol version, and zero before the handshake.
func (c *Conn) Version() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.version
}

// Setup is where a session works, and with what.
type Setup struct {
	// Cwd is an absolute path.
	Cwd                   string   `json:"cwd"`
	AdditionalDirectories []string `json:"additionalDirectories,omitempty"`
	// MCPServers are in the protocol's own form.
	MCPServers []json.RawMessage `json:"mcpServers"`
}

type setupParams struct {
	SessionID string `json:"sessionId,omitempty"`
	Setup
	ReplayFrom json.RawMessage `json:"replayFrom,omitempty"`
}

func (c *Conn) setUp(ctx context.Context, method string, params setupParams) (json.RawMessage, error) {
	if params.MCPServers == nil {
		params.MCPServers = []json.RawMessage{}
	}
	return c.Start(method, params).Wait(ctx)
}

// NewSession returns the id of a new session, and the agent's whole answer.
func (c *Conn) NewSession(ctx context.Context, setup Setup) (string, json.RawMessage, error) {
	result, err := c.setUp(ctx, "session/new", setupParams{Setup: setup})
	if err != nil {
		return "", nil, err
	}
	var session sessionParams
	if json.Unmarshal(result, &session) != nil || session.ID == "" {
		return "", nil, fmt.Errorf("the result of session/new names no session: %.200s", result)
	}
	return session.ID, result, nil
}

// LoadSession opens a stored session. Its conversation is replayed as updates before the call returns.
func (c *Conn) LoadSession(ctx context.Context, id string, setup Setup) (json.RawMessage, error) {
	if c.Version() < 2 {
		return c.setUp(ctx, "session/load", setupParams{SessionID: id, Setup: setup})
	}
	return c.setUp(ctx, "session/resume", setupParams{id, setup, json.RawMessage(`{"type":"start"}`)})
}

// ResumeSession opens a stored session without a replay.
func (c *Conn) ResumeSession(ctx context.Context, id string, setup Setup) (json.RawMessage, error) {
	return c.setUp(ctx, "session/resume", setupParams{SessionID: id, Setup: setup})
}

type sessionParams struct {
	ID string `json:"sessionId"`
}

// CloseSession stops a session's work and releases it.
func (c *Conn) CloseSession(ctx context.Context, id string) error {
	return c.Call(ctx, "session/close", sessionParams{id}, nil)
}

// SetOption sets a config option of the select type, and returns the agent's whole answer.
func (c *Conn) SetOption(ctx context.Context, sessionID, option, value string) (json.RawMessage, error) {
	params := struct {
		sessionParams
		Option string `json:"configId"`
		Type   string `json:"type,omitempty"`
		Value  string `json:"value"`
	}{sessionParams{sessionID}, option, "", value}
	if c.Version() >= 2 {
		params.Type = "id"
	}
	return c.Start("session/set_config_option", params).Wait(ctx)
}
