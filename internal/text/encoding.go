// Package text reads files as text, and edits them without touching any other byte.
package text

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// SampleBytes is how much of a file [Sniff] looks at.
const SampleBytes = 8 << 10

// BOM is the byte order mark, in UTF-8.
const BOM = "\uFEFF"

// windows1252 holds the characters of the bytes 0x80 to 0x9F. Any other byte is its own code point.
const windows1252 = "€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ"

type charset int

const (
	utf8Charset charset = iota // a stray byte reads as Windows-1252
	legacy                     // reads the same, but new text is written as Windows-1252
	utf16LE
	utf16BE
)

// Encoding is how a file stores its characters. The zero value is plain UTF-8.
type Encoding struct {
	charset charset
	// Mark is the length of the byte order mark, if there is one.
	Mark int
}

// Sniff tells a file's encoding from its first bytes, or that it is not text.
func Sniff(head []byte) (encoding Encoding, isText bool) {
	head = head[:min(len(head), SampleBytes)]
	switch {
	case bytes.HasPrefix(head, []byte(BOM)):
		encoding = Encoding{utf8Charset, len(BOM)}
	case bytes.HasPrefix(head, []byte{0xFF, 0xFE}):
		encoding = Encoding{utf16LE, 2}
	case bytes.HasPrefix(head, []byte{0xFE, 0xFF}):
		encoding = Encoding{utf16BE, 2}
	case bytes.HasPrefix(head, []byte("%PDF-")):
		return encoding, false
	case bytes.IndexByte(head, 0) >= 0:
		encoding.charset = unmarkedCharset(head)
	}
	return encoding, encoding.looksLikeText(head[encoding.Mark:])
}

// unmarkedCharset recognises UTF-16 without a mark by the zero halves of its ASCII characters.
func unmarkedCharset(head []byte) charset {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	most := max(len(head)*3/8, 2)
	switch {
	case zeros[1] >= most && zeros[0] < most/8+1:
		return utf16LE
	case zeros[0] >= most && zeros[1] < most/8+1:
		return utf16BE
	default:
		return utf8Charset
	}
}

func (e Encoding) looksLikeText(sample []byte) bool {
	controls := 0
	for rest := sample; len(rest) > 0; {
		r, size := e.next(rest)
		if r == 0 {
			return false
		}
		if r < ' ' && (r < '\a' || r > '\r') && r != '\x1b' {
			controls += size
		}
		rest = rest[size:]
	}
	return controls <= max(len(sample)/16, 4)
}

// Wide reports whether the encoding is UTF-16.
func (e Encoding) Wide() bool { return e.charset == utf16LE || e.charset == utf16BE }

// Reader turns what follows the mark into lines that [Show] can take.
func (e Encoding) Reader(r io.Reader) io.Reader {
	if !e.Wide() {
		return r
	}
	order := unicode.LittleEndian
	if e.charset == utf16BE {
		order = unicode.BigEndian
	}
	return unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Reader(r)
}

// Show returns bytes as valid UTF-8, reading those that aren't as Windows-1252.
func Show(raw []byte) string { return Encoding{}.Decode(raw) }

// Decode returns raw as valid UTF-8. A byte order mark is a character like any other.
func (e Encoding) Decode(raw []byte) string {
	if !e.Wide() && utf8.Valid(raw) {
		return string(raw)
	}
	var out strings.Builder
	out.Grow(len(raw))
	for len(raw) > 0 {
		r, size := e.next(raw)
		out.WriteRune(r)
		raw = raw[size:]
	}
	return out.String()
}

// next decodes one character. At the end it returns a size of zero.
func (e Encoding) next(raw []byte) (r rune, size int) {
	if e.Wide() {
		return e.nextWide(raw)
	}
	if r, size = utf8.DecodeRune(raw); r != utf8.RuneError || size != 1 {
		return r, size
	}
	if raw[0] < 0xA0 {
		return []rune(windows1252)[raw[0]-0x80], 1
	}
	return rune(raw[0]), 1
}

func (e Encoding) nextWide(raw []byte) (r rune, size int) {
	if len(raw) < 2 {
		return utf8.RuneError, len(raw)
	}
	unit := binary.LittleEndian.Uint16
	if e.charset == utf16BE {
		unit = binary.BigEndian.Uint16
	}
	if r = rune(unit(raw)); !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(raw) >= 4 {
		if r = utf16.DecodeRune(r, rune(unit(raw[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return utf8.RuneError, 2
}

// Encode returns text in UTF-16 if the encoding is wide, and else in UTF-8.
func (e Encoding) Encode(text string) []byte {
	if !e.Wide() {
		return []byte(text)
	}
	put := binary.LittleEndian.AppendUint16
	if e.charset == utf16BE {
		put = binary.BigEndian.AppendUint16
	}
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = put(out, unit)
	}
	return out
}

func (e Encoding) appendText(out []byte, text string) ([]byte, error) {
	if e.charset == legacy {
		return appendLegacy(out, text)
	}
	return append(out, e.Encode(text)...), nil
}

func appendLegacy(out []byte, text string) ([]byte, error) {
	high := []rune(windows1252)
	for _, r := range text {
		if r < 0x80 || 0xA0 <= r && r <= 0xFF {
			out = append(out, byte(r))
		} else if i := slices.Index(high, r); i >= 0 {
			out = append(out, byte(0x80+i))
		} else {
			return nil, fmt.Errorf("the file is in a legacy encoding, taken for Windows-1252, which has no %q; write that character as an escape", r)
		}
	}
	return out, nil
}

// mostlyStray reports whether more of raw's non-ASCII characters are stray bytes than UTF-8.
func mostlyStray(raw []byte) bool {
	balance := 0
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if size > 1 {
			balance--
		} else if r == utf8.RuneError {
			balance++
		}
		raw = raw[size:]
	}
	return balance > 0
}
