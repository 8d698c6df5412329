package text

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// SampleBytes is how much of a file [Sniff] looks at.
const SampleBytes = 8 << 10

// BOM is the byte order mark, in UTF-8.
const BOM = "\uFEFF"

// Charset is a character set that somebody named for a file. With the zero value, the file's bytes decide.
type Charset struct {
	// Name is the one that the WHATWG Encoding Standard gives it, in lower case.
	Name  string
	Codec encoding.Encoding
}

// Sniff tells a file's encoding from its first bytes, or that it is not text.
func Sniff(head []byte) (encoding Encoding, isText bool) { return Charset{}.Sniff(head) }

// Sniff is like the function [Sniff], for a file in this character set. A byte order mark overrules it.
func (c Charset) Sniff(head []byte) (encoding Encoding, isText bool) {
	head = head[:min(len(head), SampleBytes)]
	switch {
	case bytes.HasPrefix(head, []byte(BOM)):
		encoding = Encoding{form: utf8Form, Mark: len(BOM)}
	case bytes.HasPrefix(head, []byte{0xFF, 0xFE}):
		encoding = Encoding{form: utf16LE, Mark: 2}
	case bytes.HasPrefix(head, []byte{0xFE, 0xFF}):
		encoding = Encoding{form: utf16BE, Mark: 2}
	case bytes.HasPrefix(head, []byte("%PDF-")):
		return encoding, false
	case c.Name != "":
		encoding = Encoding{form: c.form(), charset: c}
	case bytes.IndexByte(head, 0) >= 0:
		encoding.form = unmarkedForm(head)
	}
	return encoding, encoding.looksLikeText(head[encoding.Mark:])
}

func (c Charset) form() form {
	switch c.Name {
	case "utf-8":
		return utf8Form
	case "utf-16le":
		return utf16LE
	case "utf-16be":
		return utf16BE
	default:
		return namedLegacy
	}
}

// unmarkedForm recognises UTF-16 without a mark by the zero halves of its ASCII characters.
func unmarkedForm(head []byte) form {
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
		return utf8Form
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
