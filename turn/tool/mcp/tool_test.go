package mcp

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func TestToolNamesAreLegalUniqueAndStable(t *testing.T) {
	assert.Equal(t, "my_server__get-issue", toolName("my_server", "get-issue"))
	assert.Equal(t, "a_b-2e7336__c", toolName("a.b", "c"), "saved rules depend on this form")
	long := strings.Repeat("x", 60)
	names := []string{"", "a", "a_", "_a", "a__b", "b__c", "b", "c", "a.b", "a b", "a_b", "1", "-", "日本", "中国", long, long + "y"}
	seen := map[string]bool{}
	for _, server := range names {
		prefix, _, _ := strings.Cut(toolName(server, "t"), separator)
		for _, tool := range names[1:] {
			name := toolName(server, tool)
			assert.Regexp(t, `^[A-Za-z][A-Za-z0-9_-]{0,63}$`, name)
			assert.True(t, strings.HasPrefix(name, prefix+separator), name)
			assert.False(t, seen[name], name)
			seen[name] = true
		}
	}
}

func TestASchemaIsReducedUnlessItIsTooLarge(t *testing.T) {
	got, err := inputSchema(`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"a":true}}}}`)
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"object","properties":{"a":{}}}`, string(got))
	_, err = inputSchema(`{"title":"` + strings.Repeat("x", maxSchemaBytes) + `"}`)
	assert.ErrorContains(t, err, "over 64 KiB")
}

func TestEveryKindOfResultReachesTheModel(t *testing.T) {
	png := []history.Image{{MIME: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")}}
	for raw, want := range map[string]turn.Result{
		`{"content":[]}`: {Text: "(no output)"},
		`{"content":[{"type":"text","text":"no"}],"isError":true}`:                              {Text: "no", Failed: true},
		`{"structuredContent":{"a":1}}`:                                                         {Text: `{"a":1}`},
		`{"content":[{"type":"text","text":"{ \"a\": 1 }"}],"structuredContent":{"a":1}}`:       {Text: `{ "a": 1 }`},
		`{"content":[{"type":"text","text":"hi"}],"structuredContent":{"result":"hi"}}`:         {Text: "hi"},
		`{"content":[{"type":"text","text":"Found:"}],"structuredContent":{"a":1}}`:             {Text: "Found:\n\n{\"a\":1}"},
		`{"content":[{"type":"image","mimeType":"image/jpeg","data":"iVBORw0KGgo="}]}`:          {Text: "[Image: image/png, attached]", Images: png},
		`{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAAA"}]}`:                   {Text: "[Audio: audio/wav, 3 bytes, not shown]"},
		`{"content":[{"type":"resource_link","uri":"x://a","name":"A","description":"about"}]}`: {Text: "[A](x://a) about"},
		`{"content":[{"type":"resource","resource":{"uri":"x://a","text":"body"}}]}`:            {Text: "Resource x://a:\nbody"},
		`{"content":[{"type":"resource","resource":{"uri":"x://a","blob":"Ym9keQ=="}}]}`:        {Text: "Resource x://a:\nbody"},
		`{"content":[{"type":"resource","resource":{"uri":"x://a","blob":"iVBORw0KGgo="}}]}`:    {Text: "[Resource x://a: image/png, attached]", Images: png},
	} {
		var reply sdk.CallToolResult
		require.NoError(t, json.Unmarshal([]byte(raw), &reply))
		assert.Equal(t, want, convertResult(&reply), raw)
	}
}

func TestSecretsAreBlankedInEachSpelling(t *testing.T) {
	redactor := newRedactor(turn.MCPServer{
		Headers: []turn.Variable{{Name: "Authorization", Value: "Bearer abc123"}},
		Env:     []turn.Variable{{Name: "A", Value: `long "value"`}, {Name: "DB", Value: "postgres://me:hunter2@db/x"}, {Name: "B", Value: "true"}},
	}, nil)
	assert.Equal(t, "[secret] [secret] [secret] [secret] [secret] true",
		redactor.Replace(`Bearer abc123 abc123 long \"value\" long+%22value%22 hunter2 true`))
}

func TestPlainSettingsDoNotGarbleResults(t *testing.T) {
	dir := t.TempDir()
	redactor := newRedactor(turn.MCPServer{Env: []turn.Variable{
		{Name: "ROOT", Value: dir}, {Name: "NODE_ENV", Value: "production"}, {Name: "HOOK", Value: "/T0/canary"},
	}}, nil)
	assert.Equal(t, dir+"/production.go [secret]", redactor.Replace(dir+"/production.go /T0/canary"))
}
