package acp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	// chunkBytes of text stay under the limit of one update, even if every byte needs a six-byte escape.
	chunkBytes = 8 << 10
	// inlineImageBytes is the largest image that fits in an update.
	inlineImageBytes = 40 << 10
)

type contentBlock struct {
	Type     string            `json:"type"`
	Text     *string           `json:"text,omitempty"`
	Data     string            `json:"data,omitempty"`
	MIME     string            `json:"mimeType,omitempty"`
	URI      string            `json:"uri,omitempty"`
	Name     string            `json:"name,omitempty"`
	Resource *embeddedResource `json:"resource,omitempty"`
}

type embeddedResource struct {
	URI  string  `json:"uri"`
	Text *string `json:"text,omitempty"`
	Blob string  `json:"blob,omitempty"`
}

func textBlock(text string) contentBlock { return contentBlock{Type: "text", Text: &text} }

// readPrompt converts a prompt's content. Anything that it can't take is refused, never dropped.
func readPrompt(content []contentBlock) (history.Message, error) {
	message := history.Message{Role: history.RoleUser}
	for i, wire := range content {
		block, err := wire.read()
		if err != nil {
			return message, invalidParams("block %d of the prompt: %v", i+1, err)
		}
		message.Blocks = append(message.Blocks, block)
	}
	return message, nil
}

func (b contentBlock) read() (history.Block, error) {
	switch {
	case b.Type == "text" && b.Text != nil:
		return history.Text(*b.Text), nil
	case b.Type == "resource_link" && b.URI != "":
		return resourceBlock(b.URI, b.Name, nil), nil
	case b.Type == "resource" && b.Resource != nil:
		return b.Resource.read()
	case b.Type == "image":
		data, err := decodeBase64(b.Data)
		if err != nil {
			return history.Block{}, err
		}
		if image, ok := imageBlock(data); ok {
			return image, nil
		}
		return history.Block{}, errors.New("the image is not a PNG, JPEG, GIF or WebP")
	}
	return history.Block{}, fmt.Errorf("type %.40q is incomplete or not supported; send text, image, resource or resource_link", b.Type)
}

func (r *embeddedResource) read() (history.Block, error) {
	if r.Text != nil {
		return resourceBlock(r.URI, "", r.Text), nil
	}
	data, err := decodeBase64(r.Blob)
	if err != nil {
		return history.Block{}, err
	}
	if image, ok := imageBlock(data); ok {
		return image, nil
	}
	text := string(data)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		text = fmt.Sprintf("(%d bytes of binary data, which can't be shown)", len(data))
	}
	return resourceBlock(r.URI, "", &text), nil
}

func resourceBlock(uri, name string, content *string) history.Block {
	return history.Block{Kind: history.BlockResource, Resource: &history.Resource{URI: uri, Name: cmp.Or(name, path.Base(uri)), Content: content}}
}

func decodeBase64(text string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, errors.New("its data is not base64")
	}
	return data, nil
}

// imageBlock goes by the bytes, since a provider refuses an image whose stated type is wrong.
func imageBlock(data []byte) (history.Block, bool) {
	var mime string
	switch {
	case bytes.HasPrefix(data, []byte("\x89PNG\r\n\x1a\n")):
		mime = "image/png"
	case bytes.HasPrefix(data, []byte("\xff\xd8\xff")):
		mime = "image/jpeg"
	case bytes.HasPrefix(data, []byte("GIF87a")), bytes.HasPrefix(data, []byte("GIF89a")):
		mime = "image/gif"
	case len(data) > 12 && string(data[:4]) == "RIFF" && string(data[8:12]) == "WEBP":
		mime = "image/webp"
	}
	return history.Block{Kind: history.BlockImage, Image: &history.Image{MIME: mime, Data: data}}, mime != ""
}

// writeBlock returns a block as pieces that each fit in an update. A large image is only described.
func writeBlock(b history.Block) []contentBlock {
	switch {
	case b.Hidden:
		return nil
	case b.Resource != nil:
		return []contentBlock{{Type: "resource_link", URI: clip.Head(b.Resource.URI, chunkBytes/2), Name: cmp.Or(clip.Line(b.Resource.Name, 200), "attachment")}}
	case b.Image != nil && len(b.Image.Data) <= inlineImageBytes:
		return []contentBlock{{Type: "image", MIME: b.Image.MIME, Data: base64.StdEncoding.EncodeToString(b.Image.Data)}}
	case b.Image != nil:
		return []contentBlock{textBlock(fmt.Sprintf("[An image of %d KB]", len(b.Image.Data)>>10))}
	}
	var pieces []contentBlock
	for text := b.Text; text != ""; {
		var piece string
		piece, text = nextChunk(text)
		pieces = append(pieces, textBlock(piece))
	}
	return pieces
}

func nextChunk(text string) (chunk, rest string) {
	if chunk = clip.Head(text, chunkBytes); chunk == "" { // no character starts in it
		chunk = text[:min(len(text), chunkBytes)]
	}
	return chunk, text[len(chunk):]
}
