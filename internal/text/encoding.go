package text

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// form is a way to store characters.
type form int

const (
	utf8Form      form = iota // a stray byte reads as Windows-1252
	unknownLegacy             // reads the same, but takes no new text beyond ASCII
	namedLegacy               // the encoding's charset reads and writes it
	utf16LE
	utf16BE
)

// Encoding is how a file stores its characters. The zero value is plain UTF-8.
type Encoding struct {
	form    form
	charset Charset
	// Mark is the length of the byte order mark, if there is one.
	Mark int
}

// Wide reports whether the encoding is UTF-16.
func (e Encoding) Wide() bool { return e.form == utf16LE || e.form == utf16BE }

// Name returns the encoding's name, or nothing if it is UTF-8 or unknown.
func (e Encoding) Name() string {
	switch {
	case e.Wide():
		return "UTF-16"
	case e.form == namedLegacy:
		return e.charset.Name
	default:
		return ""
	}
}

// Reader turns what follows the mark into lines that [Show] can take.
func (e Encoding) Reader(r io.Reader) io.Reader {
	switch e.form {
	case namedLegacy:
		return e.charset.Codec.NewDecoder().Reader(r)
	case utf16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Reader(r)
	case utf16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Reader(r)
	default:
		return r
	}
}

// Show returns bytes as valid UTF-8, reading those that aren't as Windows-1252.
func Show(raw []byte) string { return Encoding{}.Decode(raw) }

// Decode returns raw as valid UTF-8. A byte order mark is a character like any other.
func (e Encoding) Decode(raw []byte) string {
	if e.form == namedLegacy {
		decoded, _ := e.charset.Codec.NewDecoder().Bytes(raw) // what is invalid becomes U+FFFD
		return string(decoded)
	}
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
// Of a named legacy encoding it gets only ASCII right; see [cursor.nextNamed].
func (e Encoding) next(raw []byte) (r rune, size int) {
	if e.Wide() {
		return e.nextWide(raw)
	}
	r, size = utf8.DecodeRune(raw)
	if r != utf8.RuneError || size != 1 {
		return r, size
	}
	if r := charmap.Windows1252.DecodeByte(raw[0]); r != utf8.RuneError {
		return r, 1
	}
	return rune(raw[0]), 1 // the five bytes without a character stay distinct
}

func (e Encoding) nextWide(raw []byte) (r rune, size int) {
	if len(raw) < 2 {
		return utf8.RuneError, len(raw)
	}
	unit := binary.LittleEndian.Uint16
	if e.form == utf16BE {
		unit = binary.BigEndian.Uint16
	}
	r = rune(unit(raw))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(raw) >= 4 {
		if pair := utf16.DecodeRune(r, rune(unit(raw[2:]))); pair != utf8.RuneError {
			return pair, 4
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
	if e.form == utf16BE {
		put = binary.BigEndian.AppendUint16
	}
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = put(out, unit)
	}
	return out
}

// appendText encodes new text for a file.
func (e Encoding) appendText(out []byte, text string) ([]byte, error) {
	beyondASCII := strings.IndexFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	switch {
	case e.Wide():
		return append(out, e.Encode(text)...), nil
	case e.form == utf8Form || beyondASCII < 0:
		return append(out, text...), nil
	case e.form == unknownLegacy:
		r, _ := utf8.DecodeRuneInString(text[beyondASCII:])
		return nil, fmt.Errorf("the file is not UTF-8, so how to store %q is unknown. "+
			"Read it with encoding set, for example to windows-1252, gbk or shift_jis, and try again", r)
	}
	encoder := e.charset.Codec.NewEncoder()
	for _, r := range text {
		encoded, err := encoder.String(string(r))
		if err != nil {
			return nil, fmt.Errorf("the file is in %s, which has no %q; write that character as an escape", e.charset.Name, r)
		}
		out = append(out, encoded...)
	}
	return out, nil
}
