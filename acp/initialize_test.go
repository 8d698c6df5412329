package acp_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/mcp"
)

func uninitialized(t *testing.T, server *acp.Server) *acptest.Editor {
	return acptest.Connect(t, server, &acptest.Options{SkipInitialize: true})
}

func TestVersionIsNegotiatedFromNothingButTheNumber(t *testing.T) {
	editor := uninitialized(t, retaining(acptest.NewModel()))
	assert.Equal(t, -32600, editor.Start("session/new", `{}`).Failure().Code)
	for _, params := range []string{`{}`, `{"protocolVersion":"1"}`, `{"protocolVersion":1.5}`, `[]`} {
		assert.Equal(t, -32602, editor.Start("initialize", params).Failure().Code, params)
	}
	assert.Equal(t, -32022, editor.Start("initialize", `{"protocolVersion":0,"info":{}}`).Failure().Code)
	for asked, given := range map[int]int{0: 1, 1: 1, 2: 2, 65535: 2} {
		result := editor.Call("initialize", fmt.Sprintf(`{"protocolVersion":%d,"clientCapabilities":{"fs":7},"capabilities":[]}`, asked))
		assert.Equal(t, given, decoded[struct{ ProtocolVersion int }](t, result).ProtocolVersion)
	}

	editor.Call("session/list", "")
	assert.Equal(t, -32600, editor.Start("initialize", `{"protocolVersion":1}`).Failure().Code)
}

func TestHandshakeDoesNoWorkForTheAgent(t *testing.T) {
	server := &acp.Server{Configure: func() (*turn.Agent, error) { t.Error("configured"); return nil, errors.New("unused") }}
	assert.Contains(t, acptest.Connect(t, server, nil).Initialize(), `"agentInfo":{"name":"acp-agent"`)
}

func TestOnlyWhatWorksIsAdvertisedOrServed(t *testing.T) {
	plain := acptest.Connect(t, &acp.Server{Agent: &turn.Agent{Model: acptest.NewModel()}}, nil)
	for _, absent := range []string{`"loadSession":true`, `"list"`, `"resume"`, `"delete"`, `"http":true`, `"terminal"`} {
		assert.NotContains(t, plain.Initialize(), absent)
	}
	for _, method := range []string{"session/load", "session/resume", "session/list", "session/delete", "auth/login", "terminal/cancel", "_custom"} {
		assert.Equal(t, -32601, plain.Start(method, `{"sessionId":"x"}`).Failure().Code, method)
	}

	server := retaining(acptest.NewModel())
	server.MCP, server.SetupArgs = true, []string{"setup"}
	full := acptest.Connect(t, server, &acptest.Options{Capabilities: `{"auth":{"terminal":true}}`}).Initialize()
	for _, present := range []string{`"loadSession":true`, `"list":{}`, `"resume":{}`, `"delete":{}`, `"http":true`, `"args":["setup"]`} {
		assert.Contains(t, full, present)
	}
	assert.NotContains(t, acptest.Connect(t, server, nil).Initialize(), `"terminal"`)
}

func TestMissingKeyIsTheErrorOfNewSessionUntilAuthenticateFindsOne(t *testing.T) {
	var stored atomic.Bool
	editor := acptest.Connect(t, &acp.Server{Configure: func() (*turn.Agent, error) {
		if !stored.Load() {
			return nil, &turn.ModelError{Kind: turn.FailureAuth, Message: "set an API_KEY"}
		}
		return &turn.Agent{Model: acptest.NewModel()}, nil
	}}, nil)

	_, err := editor.OpenSession(acptest.Setup{Cwd: t.TempDir()})
	assert.Equal(t, &acptest.Error{Code: -32000, Message: "set an API_KEY"}, err)
	assert.Equal(t, -32000, editor.Start("authenticate", `{"methodId":"reload-credentials"}`).Failure().Code)
	assert.Equal(t, -32602, editor.Start("authenticate", `{"methodId":"other"}`).Failure().Code)

	stored.Store(true)
	assert.Equal(t, "{}", editor.Call("authenticate", `{"methodId":"reload-credentials"}`))
	assert.Equal(t, "end_turn", editor.NewSession(t.TempDir()).Prompt("hi"))
}

func TestOpenSessionRereadsTheKeyAfterItWasRefused(t *testing.T) {
	var current atomic.Pointer[acptest.Model]
	current.Store(acptest.NewModel(acptest.Fail(401, "expired")))
	_, s := open(t, &acp.Server{Configure: func() (*turn.Agent, error) { return &turn.Agent{Model: current.Load()}, nil }}, acptest.Options{})
	require.Equal(t, -32000, s.Start("one").Failure().Code)

	current.Store(acptest.NewModel(acptest.Say("new key")))
	s.Prompt("two")
	assert.Contains(t, s.Text(), "new key")
}

func TestLogoutHoldsForItsOwnConnectionUntilLogin(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version int) {
		server := retaining(acptest.NewModel())
		editor, s := open(t, server, acptest.Options{Version: version})
		_, other := open(t, server, acptest.Options{Version: version})

		editor.Call([]string{"logout", "auth/logout"}[version-1], "{}")
		assert.Equal(t, -32000, s.Start("hi").Failure().Code)
		assert.Equal(t, "end_turn", other.Prompt("hi"))
		editor.Call([]string{"authenticate", "auth/login"}[version-1], `{"methodId":"reload-credentials"}`)
		assert.Equal(t, "end_turn", s.Prompt("hi"))
	})
}

func TestZedIsGivenTheWholeCommandThatSetsUp(t *testing.T) {
	server := retaining(acptest.NewModel())
	zed := &acptest.Options{Capabilities: `{"_meta":{"terminal-auth":true}}`}
	assert.NotContains(t, acptest.Connect(t, server, zed).Initialize(), "terminal-auth", "there is nothing to run")

	server = retaining(acptest.NewModel())
	server.SetupArgs = []string{"setup"}
	server.SetupEnv = map[string]string{"CONFIG": "/a"}
	editor := acptest.Connect(t, server, zed)
	type command struct {
		Command, Label string
		Args           []string
		Env            map[string]string
	}
	setup := decoded[struct {
		AuthMethods []struct {
			ID, Type string
			Meta     map[string]command `json:"_meta"`
		}
	}](t, editor.Initialize()).AuthMethods[0]
	program, err := os.Executable()
	require.NoError(t, err)

	assert.Empty(t, setup.Type, "Zed doesn't offer the protocol's own type")
	assert.Equal(t, command{Command: program, Label: "Set up acp-agent", Args: append(os.Args[1:], "setup"), Env: server.SetupEnv}, setup.Meta["terminal-auth"])
	editor.Call("authenticate", fmt.Sprintf(`{"methodId":%q}`, setup.ID))
	assert.Equal(t, -32602, acptest.Connect(t, server, nil).Start("authenticate", `{"methodId":"setup"}`).Failure().Code)
}

func TestMCPIsAdvertisedWhenTheAgentHasTheExtension(t *testing.T) {
	server := retaining(acptest.NewModel())
	server.Agent.Extensions = []turn.Extension{offering(1, ""), mcp.Extension{}}
	assert.Contains(t, acptest.Connect(t, server, nil).Initialize(), `"mcpCapabilities":{"http":true,"sse":true}`)
	assert.Contains(t, acptest.Connect(t, server, &v2).Initialize(), `"mcp":{"stdio":{},"http":{}}`)
}

func TestPipedRequestsAreAnsweredAfterTheEndOfInput(t *testing.T) {
	in := `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":1}}` + "\n" +
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`, t.TempDir())
	var out strings.Builder
	require.NoError(t, retaining(acptest.NewModel()).Serve(t.Context(), strings.NewReader(in), &out))
	assert.Contains(t, out.String(), `"id":1,"result":{"sessionId"`)
}

func TestServerWithNoAgentSaysSo(t *testing.T) {
	assert.ErrorContains(t, new(acp.Server).Serve(t.Context(), strings.NewReader(""), io.Discard), "neither Agent nor Configure")
	_, err := acptest.Connect(t, &acp.Server{Agent: &turn.Agent{}}, nil).OpenSession(acptest.Setup{Cwd: t.TempDir()})
	assert.ErrorContains(t, err, "no Model")
}
