// Package jsonio is how the wire formats read and write JSON. A request is written member by member,
// since its order decides what a provider can cache, and its parts depend on what the provider has refused.
package jsonio

import (
	"encoding/base64"
	"strconv"

	"github.com/segmentio/encoding/json"
)

// Writer builds a JSON text in the order of its calls, and supplies the commas.
type Writer struct{ out []byte }

// NewWriter returns a writer with room for size bytes.
func NewWriter(size int) *Writer { return &Writer{out: make([]byte, 0, size)} }

// Bytes returns what was written.
func (w *Writer) Bytes() []byte { return w.out }

// Object writes an object whose members are written by members.
func (w *Writer) Object(members func()) {
	w.Raw("{")
	members()
	w.out = append(w.out, '}')
}

// Array writes an array whose elements are written by elements.
func (w *Writer) Array(elements func()) {
	w.Raw("[")
	elements()
	w.out = append(w.out, ']')
}

// Key starts a member. Its value must be written next.
func (w *Writer) Key(name string) *Writer {
	w.String(name)
	w.out = append(w.out, ':')
	return w
}

// Field writes a member whose value is a string.
func (w *Writer) Field(name, value string) { w.Key(name).String(value) }

// Optional is like [Writer.Field], but leaves an empty value out.
func (w *Writer) Optional(name, value string) {
	if value != "" {
		w.Field(name, value)
	}
}

// Raw writes a value that is JSON already.
func (w *Writer) Raw(value string) {
	if n := len(w.out); n > 0 && w.out[n-1] != '{' && w.out[n-1] != '[' && w.out[n-1] != ':' {
		w.out = append(w.out, ',')
	}
	w.out = append(w.out, value...)
}

// Int writes a number.
func (w *Writer) Int(n int) { w.Raw(strconv.Itoa(n)) }

// String writes a string. Bytes that aren't UTF-8 become U+FFFD.
func (w *Writer) String(text string) {
	w.Raw("")
	w.out = json.AppendEscape(w.out, text, 0)
}

// Base64 writes a string of prefix and then data in base 64.
func (w *Writer) Base64(prefix string, data []byte) {
	w.String(prefix)
	unclosed := w.out[:len(w.out)-1]
	w.out = append(base64.StdEncoding.AppendEncode(unclosed, data), '"')
}
