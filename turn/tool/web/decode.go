package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/acpagent/acp-agent/internal/clip"
)

// sniffBytes is how far into a body its kind and its charset are looked for.
const sniffBytes = 2048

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
func (p *page) text(ctx context.Context) (text, caveat string) {
	mediaType := p.mediaType()
	if mediaType == "" {
		mediaType, _, _ = strings.Cut(http.DetectContentType(p.body), ";")
	}
	isHTML := mediaType == "text/html" || mediaType == "application/xhtml+xml"
	charset := charsetIn(p.contentType)
	if charset == "" && isHTML {
		charset = declaredCharset(p.body)
	}
	text, known := decode(p.body, charset)
	if isMedia(mediaType) || strings.Contains(clip.Head(text, sniffBytes), "\x00") {
		if size := max(p.length, int64(len(p.body))); size > 0 && (p.length > 0 || !p.truncated) {
			mediaType += fmt.Sprintf(", %d bytes", size)
		}
		return fmt.Sprintf("[Not text, so not shown: %s]", mediaType), ""
	}
	if !known {
		caveat = fmt.Sprintf("The charset %q is not supported, so only the ASCII text is right.", clip.Head(charset, 40))
	}
	if isHTML {
		return cmp.Or(toMarkdown(ctx, text, p.address), "[The page has no text. It may need JavaScript, which is not run.]"), caveat
	}
	return cmp.Or(text, "[The response is empty.]"), caveat
}

// charsetIn returns the value that follows "charset=" in a header or a tag.
func charsetIn(text string) string {
	_, rest, _ := strings.Cut(strings.ToLower(text), "charset")
	rest, ok := strings.CutPrefix(strings.TrimSpace(rest), "=")
	if !ok {
		return ""
	}
	rest = strings.TrimLeft(rest, `"' `)
	return rest[:strings.IndexAny(rest+";", "\"'; />\r\n\t")]
}

func declaredCharset(body []byte) string {
	for _, tag := range strings.Split(strings.ToLower(string(body[:min(len(body), sniffBytes)])), "<meta")[1:] {
		tag, _, _ = strings.Cut(tag, ">")
		// A tag that can be read as ASCII is not in UTF-16, whatever it says.
		if charset := charsetIn(tag); charset != "" && !strings.HasPrefix(charset, "utf-16") {
			return charset
		}
	}
	return ""
}

// decode converts body to valid UTF-8, and reports whether it knew how.
func decode(body []byte, charset string) (string, bool) {
	switch {
	case bytes.HasPrefix(body, []byte("\xEF\xBB\xBF")):
		body, charset = body[3:], "utf-8"
	case bytes.HasPrefix(body, []byte("\xFF\xFE")):
		return decodeUTF16(body[2:], binary.LittleEndian), true
	case bytes.HasPrefix(body, []byte("\xFE\xFF")):
		return decodeUTF16(body[2:], binary.BigEndian), true
	case charset == "utf-16", charset == "utf-16le":
		return decodeUTF16(body, binary.LittleEndian), true
	case charset == "utf-16be":
		return decodeUTF16(body, binary.BigEndian), true
	}
	// Text that is valid UTF-8 is all but never anything else, and servers often mislabel it.
	if isUTF8(body) || charset == "utf-8" || charset == "utf8" {
		return strings.ToValidUTF8(string(body), "\uFFFD"), !strings.HasPrefix(charset, "iso-2022")
	}
	table := singleByteTable(charset)
	if table == nil {
		return strings.ToValidUTF8(string(body), "\uFFFD"), false
	}
	var text strings.Builder
	for _, b := range body {
		text.WriteRune(table.DecodeByte(b))
	}
	return text.String(), true
}

// isUTF8 overlooks a last character that the download limit has cut.
func isUTF8(body []byte) bool {
	for cut := 1; len(body) == maxBodyBytes && cut < utf8.UTFMax; cut++ {
		if utf8.Valid(body[:len(body)-cut]) {
			return true
		}
	}
	return utf8.Valid(body)
}

func decodeUTF16(body []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(body)/2)
	for i := range units {
		units[i] = order.Uint16(body[2*i:])
	}
	return string(utf16.Decode(units))
}

// singleByteTable knows the single-byte charsets that the web still uses.
// The tables for the Chinese, Japanese and Korean ones would add too much to the binary.
func singleByteTable(charset string) *charmap.Charmap {
	switch strings.NewReplacer("-", "", "_", "", "windows", "cp").Replace(charset) {
	case "", "cp1252", "iso88591", "latin1", "usascii", "ascii":
		return charmap.Windows1252
	case "cp1250":
		return charmap.Windows1250
	case "cp1251":
		return charmap.Windows1251
	case "cp1253":
		return charmap.Windows1253
	case "cp1254", "iso88599":
		return charmap.Windows1254
	case "cp1255":
		return charmap.Windows1255
	case "cp1256":
		return charmap.Windows1256
	case "cp1257":
		return charmap.Windows1257
	case "cp874", "tis620":
		return charmap.Windows874
	case "iso88592", "latin2":
		return charmap.ISO8859_2
	case "iso88595":
		return charmap.ISO8859_5
	case "iso88597":
		return charmap.ISO8859_7
	case "iso885915":
		return charmap.ISO8859_15
	case "koi8r":
		return charmap.KOI8R
	case "koi8u":
		return charmap.KOI8U
	}
	return nil
}
