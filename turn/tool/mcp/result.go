package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

const (
	maxImages = 8
	// maxImageBytes is 5 MB once encoded, the least that a provider takes.
	maxImageBytes = 3_750_000
)

// contents gathers the parts of a result.
type contents struct {
	texts  []string
	images []history.Image
}

func convertResult(reply *sdk.CallToolResult) turn.Result {
	var c contents
	for _, part := range reply.Content {
		c.add(part)
	}
	if structured, err := json.Marshal(reply.StructuredContent); err == nil && reply.StructuredContent != nil && !c.repeats(structured) {
		c.texts = append(c.texts, string(structured))
	}
	text := strings.Join(c.texts, "\n\n")
	if strings.TrimSpace(text) == "" {
		text = "(no output)"
	}
	return turn.Result{Text: text, Images: c.images, Failed: reply.IsError}
}

// repeats reports whether the text already carries the structured result, as servers are asked to make it.
func (c *contents) repeats(structured []byte) bool {
	return slices.ContainsFunc(c.texts, func(text string) bool {
		if quoted, err := json.Marshal(text); err == nil && text != "" && strings.HasSuffix(string(structured), ":"+string(quoted)+"}") {
			var members map[string]json.RawMessage // a lone member that wraps the text, as in {"result": text}
			return json.Unmarshal(structured, &members) == nil && len(members) == 1
		}
		var value any
		if json.Unmarshal([]byte(text), &value) != nil {
			return false
		}
		canonical, err := json.Marshal(value)
		return err == nil && string(canonical) == string(structured)
	})
}

func (c *contents) add(part sdk.Content) {
	switch part := part.(type) {
	case *sdk.TextContent:
		c.texts = append(c.texts, part.Text)
	case *sdk.ImageContent:
		c.addBinary("Image", part.MIMEType, part.Data)
	case *sdk.AudioContent:
		c.addBinary("Audio", part.MIMEType, part.Data)
	case *sdk.ResourceLink:
		c.texts = append(c.texts, strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", cmp.Or(part.Title, part.Name), part.URI, part.Description)))
	case *sdk.EmbeddedResource:
		if part.Resource != nil {
			c.addResource(part.Resource)
		}
	default:
		c.texts = append(c.texts, "[Content of a kind that can't be shown]")
	}
}

func (c *contents) addResource(resource *sdk.ResourceContents) {
	if len(resource.Blob) == 0 || utf8.Valid(resource.Blob) && strings.HasPrefix(http.DetectContentType(resource.Blob), "text/") {
		c.texts = append(c.texts, fmt.Sprintf("Resource %s:\n%s%s", resource.URI, resource.Text, resource.Blob))
		return
	}
	c.addBinary("Resource "+resource.URI, resource.MIMEType, resource.Blob)
}

// addBinary goes by the bytes and not by the label, since providers refuse an image whose label is wrong.
func (c *contents) addBinary(what, label string, data []byte) {
	actual := http.DetectContentType(data)
	viewable := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, actual)
	if viewable && len(data) <= maxImageBytes && len(c.images) < maxImages {
		c.images = append(c.images, history.Image{MIME: actual, Data: data})
		c.texts = append(c.texts, fmt.Sprintf("[%s: %s, attached]", what, actual))
		return
	}
	c.texts = append(c.texts, fmt.Sprintf("[%s: %s, %d bytes, not shown]", what, cmp.Or(label, actual), len(data)))
}
