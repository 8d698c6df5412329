package web

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/text"
)

// sniffBytes is how far into a body its kind and its charset are looked for.
const sniffBytes = 8 << 10

func (p *page) mediaType() string {
	name, _, _ := strings.Cut(p.contentType, ";")
	return clip.Head(strings.ToLower(strings.TrimSpace(name)), 100)
}

// isMedia reports whether the type alone shows that the body isn't worth downloading.
func isMedia(mediaType string) bool {
	class, name, _ := strings.Cut(mediaType, "/")
	return slices.Contains([]string{"image", "audio", "font"}, class) && name != "svg+xml" ||
		slices.Contains([]string{"pdf", "zip", "gzip", "mp4", "webm", "wasm"}, name)
}

// text returns the page as the model reads it, and a caveat if there is one.
func (p *page) text(ctx context.Context) (content, caveat string) {
	mediaType := p.mediaType()
	if mediaType == "" {
		mediaType, _, _ = strings.Cut(http.DetectContentType(p.body), ";")
	}
	content = p.decode()
	switch {
	case isMedia(mediaType) || strings.Contains(clip.Head(content, sniffBytes), "\x00"):
		return p.describeBinary(mediaType), ""
	case mediaType == "text/html" || mediaType == "application/xhtml+xml":
		content = cmp.Or(toMarkdown(ctx, content, p.address), "[The page has no text. It may need JavaScript, which is not run.]")
	}
	return cmp.Or(content, "[The response is empty.]"), p.charsetCaveat()
}

func (p *page) describeBinary(mediaType string) string {
	size := max(p.length, int64(len(p.body)))
	if size == 0 || p.length <= 0 && p.truncated {
		return fmt.Sprintf("[Not text, so not shown: %s]", mediaType)
	}
	return fmt.Sprintf("[Not text, so not shown: %s, %d bytes]", mediaType, size)
}

// decode converts the body to valid UTF-8 as a browser would, by its byte order mark, its header or its meta tag.
func (p *page) decode() string {
	body := p.body
	if p.truncated {
		body = clip.ToRune(body)
	}
	// Valid UTF-8 beyond ASCII is all but never anything else, and servers often mislabel it.
	if utf8.Valid(body) && utf8.RuneCount(body) < len(body) {
		return string(text.TrimBOM(body))
	}
	encoding, _, certain := charset.DetermineEncoding(body, p.contentType)
	if !certain {
		encoding, _, _ = charset.DetermineEncoding(fromCharsetTag(body), "")
	}
	decoded, _ := encoding.NewDecoder().Bytes(body) // it replaces what is invalid
	return strings.ToValidUTF8(string(text.TrimBOM(decoded)), "\uFFFD")
}

// fromCharsetTag skips to the tag that may declare the charset, since old pages
// often have it beyond the 1,024 bytes that [charset.DetermineEncoding] looks at.
func fromCharsetTag(body []byte) []byte {
	if place := regexp.MustCompile(`(?i)<meta[^<>]+charset`).FindIndex(clip.Head(body, sniffBytes)); place != nil {
		return body[place[0]:]
	}
	return body
}

// charsetCaveat warns of a charset in the header that browsers don't read either.
func (p *page) charsetCaveat() string {
	_, parameters, _ := mime.ParseMediaType(p.contentType) // a malformed header names none
	label := parameters["charset"]
	if _, name := charset.Lookup(label); label == "" || name != "" && name != "replacement" {
		return ""
	}
	return fmt.Sprintf("The charset %q is not one of the web's, so the text may be wrong.", clip.Head(label, 40))
}
