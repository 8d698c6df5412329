package history_test

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func sentAs(resource history.Resource) string {
	prompt := history.Message{Role: history.RoleUser, Blocks: []history.Block{{Kind: history.BlockResource, Resource: &resource}}}
	return history.NewLog(nil, []history.Event{{Seq: 1, Message: &prompt}}).Messages()[0].Text()
}

func TestAMentionedFileReachesTheModelAsAPathWithItsLines(t *testing.T) {
	for uri, want := range map[string]string{
		"file:///src/my%20app/%5Bid%5D/caf%C3%A9.go": `path="/src/my app/[id]/café.go"`,
		"file:///a.go#L3:9":                          `path="/a.go" lines="3-9"`,
		"file:///a.go#L3-L9":                         `path="/a.go" lines="3-9"`,
		"file:///a.go?symbol=Total#L3:3":             `path="/a.go" lines="3"`,
		"file://localhost/a.go#L7":                   `path="/a.go" lines="7"`,
		"file:/a%23L1.go":                            `path="/a#L1.go"`,
		"file:///C#Lib/100% sure?.cs":                `path="/C#Lib/100% sure?.cs"`,
		"file:///c%3A/src/a.go":                      `path="c:/src/a.go"`,
		`file://C:\src\a.go`:                         `path="C:\src\a.go"`,
		"file://server/share/a.go":                   `path="//server/share/a.go"`,
	} {
		assert.Equal(t, "<mention "+want+"/>", sentAs(history.Resource{URI: uri}))
		assert.Equal(t, "<attachment "+want+">\ntext\n</attachment>", sentAs(history.Resource{URI: uri, Content: new("text")}))
	}
	assert.Equal(t, "[docs](https://example.com/a%20b#L3)", sentAs(history.Resource{URI: "https://example.com/a%20b#L3", Name: "docs"}))
}

func FuzzFileURI(f *testing.F) {
	f.Add("a b/#L1?symbol=%41")
	f.Fuzz(func(t *testing.T, name string) {
		require.NotEmpty(t, sentAs(history.Resource{URI: "file:" + name}))
		if path := "/dir/" + name; utf8.ValidString(name) && !strings.Contains(name, "\x00") {
			uri := url.URL{Scheme: "file", Path: path, Fragment: "L1:2"}
			require.Equal(t, `<mention path="`+path+`" lines="1-2"/>`, sentAs(history.Resource{URI: uri.String()}))
		}
	})
}
