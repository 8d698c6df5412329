package mcp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/png"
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
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	attached := []history.Image{{MIME: "image/png", Data: picture.Bytes()}}
	for raw, want := range map[string]turn.Result{
		`{"content":[]}`: {Text: "(no output)"},
		`{"content":[{"type":"text","text":"no"}],"isError":true}`:                              {Text: "no", Failed: true},
		`{"structuredContent":{"a":1}}`:                                                         {Text: `{"a":1}`},
		`{"content":[{"type":"text","text":"{ \"a\": 1 }"}],"structuredContent":{"a":1}}`:       {Text: `{ "a": 1 }`},
		`{"content":[{"type":"text","text":"hi"}],"structuredContent":{"result":"hi"}}`:         {Text: "hi"},
		`{"content":[{"type":"text","text":"Found:"}],"structuredContent":{"a":1}}`:             {Text: "Found:\n\n{\"a\":1}"},
		`{"content":[{"type":"image","mimeType":"image/jpeg","data":"PICTURE"}]}`:               {Text: "[Image: image/png, attached]", Images: attached},
		`{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAAA"}]}`:                   {Text: "[Audio: audio/wav, 3 bytes, not shown]"},
		`{"content":[{"type":"resource_link","uri":"x://a","name":"A","description":"about"}]}`: {Text: "[A](x://a) about"},
		`{"content":[{"type":"resource","resource":{"uri":"x://a","text":"body"}}]}`:            {Text: "Resource x://a:\nbody"},
		`{"content":[{"type":"resource","resource":{"uri":"x://a","blob":"Ym9keQ=="}}]}`:        {Text: "Resource x://a:\nbody"},
		`{"content":[{"type":"resource","resource":{"uri":"x://a","blob":"PICTURE"}}]}`:         {Text: "[Resource x://a: image/png, attached]", Images: attached},
	} {
		raw = strings.ReplaceAll(raw, "PICTURE", base64.StdEncoding.EncodeToString(picture.Bytes()))
		var reply sdk.CallToolResult
		require.NoError(t, json.Unmarshal([]byte(raw), &reply))
		assert.Equal(t, want, convertResult(t.Context(), &reply), raw)
	}
}
