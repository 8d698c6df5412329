package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
)

const (
	reloadMethod = "reload-credentials"
	setupMethod  = "setup"
)

// offers is what the client can do. Nothing that is gated is used without its gate.
type offers struct {
	readFiles, writeFiles bool
	forms, terminalAuth   bool
	notices, compaction   bool
	subagents             bool
	// terminalOutput is Zed's extension for showing a command that the agent runs.
	terminalOutput bool
}

type initializeParams struct {
	ProtocolVersion    *int                        `json:"protocolVersion"`
	ClientCapabilities lenient[clientCapabilities] `json:"clientCapabilities"` // v1
	Capabilities       lenient[clientCapabilities] `json:"capabilities"`       // v2
	Info               lenient[marker]             `json:"info"`               // v2
}

type clientCapabilities struct {
	FS lenient[struct {
		Read  lenient[bool] `json:"readTextFile"`
		Write lenient[bool] `json:"writeTextFile"`
	}] `json:"fs"`
	Auth lenient[struct {
		Terminal json.RawMessage `json:"terminal"`
	}] `json:"auth"`
	Elicitation lenient[struct {
		Form lenient[marker] `json:"form"`
	}] `json:"elicitation"`
	Session lenient[struct {
		Notices    lenient[marker] `json:"notices"`
		Compaction lenient[marker] `json:"compaction"`
	}] `json:"session"`
	Subagents lenient[marker] `json:"subagents"`
	Meta      lenient[struct {
		TerminalOutput lenient[bool] `json:"terminal_output"`
	}] `json:"_meta"`
}

type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type authMethod struct {
	ID          string   `json:"id,omitempty"`       // v1
	MethodID    string   `json:"methodId,omitempty"` // v2
	Type        string   `json:"type,omitempty"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Args        []string `json:"args,omitempty"`
}

type systemPromptCapability struct {
	Mode struct {
		Override marker `json:"override"`
	} `json:"mode"`
}

// extensionsMeta advertises steering where the vendors' adapters do.
var extensionsMeta = json.RawMessage(`{"steering":{"supported":true}}`)

type initializeResultV1 struct {
	ProtocolVersion int `json:"protocolVersion"`
	Capabilities    struct {
		LoadSession bool `json:"loadSession"`
		Prompt      struct {
			Image           bool `json:"image"`
			EmbeddedContext bool `json:"embeddedContext"`
		} `json:"promptCapabilities"`
		MCP struct {
			HTTP bool `json:"http"`
			SSE  bool `json:"sse"`
		} `json:"mcpCapabilities"`
		Session struct {
			Close        marker                 `json:"close"`
			Fork         marker                 `json:"fork"`
			Directories  marker                 `json:"additionalDirectories"`
			SystemPrompt systemPromptCapability `json:"systemPrompt"`
			List         *marker                `json:"list,omitempty"`
			Resume       *marker                `json:"resume,omitempty"`
			Delete       *marker                `json:"delete,omitempty"`
		} `json:"sessionCapabilities"`
	} `json:"agentCapabilities"`
	AuthMethods []authMethod    `json:"authMethods"`
	Info        implementation  `json:"agentInfo"`
	Meta        json.RawMessage `json:"_meta"`
}

type initializeResultV2 struct {
	ProtocolVersion int            `json:"protocolVersion"`
	Info            implementation `json:"info"`
	Capabilities    struct {
		Session struct {
			Prompt struct {
				Image           marker `json:"image"`
				EmbeddedContext marker `json:"embeddedContext"`
			} `json:"prompt"`
			MCP struct {
				Stdio *marker `json:"stdio,omitempty"`
				HTTP  *marker `json:"http,omitempty"`
			} `json:"mcp"`
			Directories  marker                 `json:"additionalDirectories"`
			SystemPrompt systemPromptCapability `json:"systemPrompt"`
			Delete       *marker                `json:"delete,omitempty"`
		} `json:"session"`
	} `json:"capabilities"`
	AuthMethods []authMethod    `json:"authMethods"`
	Meta        json.RawMessage `json:"_meta"`
}

// initialize needs nothing but the version, and does no work that could be slow.
func (c *connection) initialize(request *Request) error {
	if c.inUse {
		return &Error{Code: codeInvalidRequest, Message: "initialize can't be repeated once the connection is in use"}
	}
	params, err := decode[initializeParams](request)
	if err != nil {
		return err
	}
	switch asked := params.ProtocolVersion; {
	case asked == nil || *asked < 0:
		return invalidParams("protocolVersion must be a whole number, such as 1")
	case *asked == 0 && params.Info.present:
		return &Error{
			Code: codeUnsupportedVersion, Message: "protocol versions 1 and 2 are supported",
			Data: json.RawMessage(`{"requested":0,"supported":[1,2]}`),
		}
	case *asked < 2:
		c.version, c.offers = 1, offersV1(params.ClientCapabilities.value)
		request.Reply(encode(c.resultV1()))
	default:
		c.version, c.offers = 2, offersV2(params.Capabilities.value)
		request.Reply(encode(c.resultV2()))
	}
	return nil
}

func offersV1(client clientCapabilities) offers {
	return offers{
		readFiles: client.FS.value.Read.value, writeFiles: client.FS.value.Write.value,
		forms: client.Elicitation.value.Form.present, terminalAuth: string(client.Auth.value.Terminal) == "true",
		notices: client.Session.value.Notices.present, compaction: client.Session.value.Compaction.present,
		subagents: client.Subagents.present, terminalOutput: client.Meta.value.TerminalOutput.value,
	}
}

func offersV2(client clientCapabilities) offers {
	terminal := client.Auth.value.Terminal
	return offers{
		forms: client.Elicitation.value.Form.present, terminalAuth: len(terminal) > 0 && terminal[0] == '{',
		notices: true, compaction: true, subagents: true,
	}
}

func (c *connection) resultV1() initializeResultV1 {
	s := c.server
	result := initializeResultV1{ProtocolVersion: 1, Info: s.info(), AuthMethods: c.authMethods(), Meta: extensionsMeta}
	can, retained := &result.Capabilities, markerIf(s.RetainHistory)
	can.Prompt.Image, can.Prompt.EmbeddedContext = true, true
	can.MCP.HTTP, can.MCP.SSE = s.MCP, s.MCP
	can.LoadSession, can.Session.List, can.Session.Resume, can.Session.Delete = s.RetainHistory, retained, retained, retained
	return result
}

func (c *connection) resultV2() initializeResultV2 {
	s := c.server
	result := initializeResultV2{ProtocolVersion: 2, Info: s.info(), AuthMethods: c.authMethods(), Meta: extensionsMeta}
	can := &result.Capabilities.Session
	can.MCP.Stdio, can.MCP.HTTP, can.Delete = markerIf(s.MCP), markerIf(s.MCP), markerIf(s.RetainHistory)
	return result
}

func (s *Server) info() implementation {
	return implementation{Name: cmp.Or(s.Name, "acp-agent"), Version: cmp.Or(s.Version, "0.0.0")}
}

// authMethods always has one that the agent handles, since some clients offer no terminal.
func (c *connection) authMethods() []authMethod {
	methods := []authMethod{{ID: reloadMethod, Name: "Reread the settings", Description: "Use the API key that is now in the agent's settings"}}
	if c.offers.terminalAuth && len(c.server.SetupArgs) > 0 {
		setup := authMethod{ID: setupMethod, Type: "terminal", Name: "Set up", Description: "Pick a provider and enter its key", Args: c.server.SetupArgs}
		methods = []authMethod{setup, methods[0]}
	}
	if c.version == 2 {
		for i := range methods {
			m := &methods[i]
			m.ID, m.MethodID, m.Type = "", m.ID, cmp.Or(m.Type, "agent")
		}
	}
	return methods
}

func (c *connection) login(request *Request) error {
	params, err := decode[struct {
		MethodID string `json:"methodId"`
	}](request)
	if err != nil {
		return err
	}
	if params.MethodID != reloadMethod {
		return invalidParams("there is no authentication method %.40q; use %q", params.MethodID, reloadMethod)
	}
	if err := c.registry.Authenticate(); err != nil {
		return err
	}
	c.loggedOut.Store(false)
	request.Reply(emptyResult)
	return nil
}

// logout ends this connection's use of the credentials. It leaves them stored, since other connections share them.
func (c *connection) logout(request *Request) error {
	c.loggedOut.Store(true)
	request.Reply(emptyResult)
	return nil
}

func (c *connection) checkLogin() error {
	if c.loggedOut.Load() {
		return &Error{Code: codeAuthRequired, Message: fmt.Sprintf("this connection is logged out; log in with %q", reloadMethod)}
	}
	return nil
}
