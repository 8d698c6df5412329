package text

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// Document is a text file. The zero value is an empty one.
type Document struct {
	// Raw is the file's bytes.
	Raw []byte
	// Text is Raw in UTF-8, with no byte order mark, and with LF for CRLF.
	Text     string
	encoding Encoding
}

// Decode reads a file's bytes, and reports whether they are text.
func Decode(raw []byte) (Document, bool) {
	encoding, isText := Sniff(raw)
	if !isText {
		return Document{Raw: raw}, false
	}
	if encoding == (Encoding{}) && !utf8.Valid(raw) && mostlyStray(raw) {
		encoding.charset = legacy
	}
	return Document{Raw: raw, Text: toLF(encoding.Decode(raw[encoding.Mark:])), encoding: encoding}, true
}

// Normalize gives text the form of [Document.Text].
func Normalize(text string) string { return toLF(strings.TrimPrefix(text, BOM)) }

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// Portable reports whether every editor reads the document as the same text.
func (d Document) Portable() bool {
	return !d.encoding.Wide() && utf8.Valid(d.Raw) && !strings.ContainsAny(d.Text, "\r\x00")
}

// Uniform reports whether the bytes follow from the text and one line ending: they have no mark and no mixed endings.
func (d Document) Uniform() bool {
	crlf := bytes.Count(d.Raw, []byte("\r\n"))
	return d.Portable() && d.encoding.Mark == 0 && (crlf == 0 || crlf == strings.Count(d.Text, "\n"))
}

// Rewrite returns the bytes of the document with text as its content. Lines that stay
// keep their bytes, and new ones take the file's encoding and their neighbours' ending.
func (d Document) Rewrite(text string) ([]byte, error) {
	if len(d.Raw) == 0 {
		return []byte(text), nil
	}
	if text = strings.TrimPrefix(text, BOM); !strings.Contains(d.Text, "\n") {
		return d.splice([]udiff.Edit{narrow(d.Text, udiff.Edit{End: len(d.Text), New: text})})
	}
	return d.splice(differences(d.Text, toLF(text)))
}

// splice applies edits of Text, which are in order, to Raw.
func (d Document) splice(edits []udiff.Edit) ([]byte, error) {
	out := make([]byte, 0, len(d.Raw))
	at, ahead := cursor{doc: &d, raw: d.encoding.Mark}, cursor{doc: &d, raw: d.encoding.Mark}
	copied := 0
	for _, edit := range edits {
		at.seek(edit.Start)
		out = append(out, d.Raw[copied:at.raw]...)
		at.seek(edit.End)
		copied = at.raw
		if ahead.seekLineEnd(edit.Start); ahead.crlf {
			edit.New = strings.ReplaceAll(edit.New, "\n", "\r\n")
		}
		var err error
		if out, err = d.encoding.appendText(out, edit.New); err != nil {
			return nil, err
		}
	}
	return append(out, d.Raw[copied:]...), nil
}

// cursor moves forward through a document's Text and Raw in step.
type cursor struct {
	doc       *Document
	text, raw int
	crlf      bool // the last line ending passed
}

func (c *cursor) seek(offset int) {
	for c.text < offset {
		r, size := c.doc.encoding.next(c.doc.Raw[c.raw:])
		c.text, c.raw = c.text+utf8.RuneLen(r), c.raw+size
		switch r {
		case '\n':
			c.crlf = false
		case '\r':
			if r, size = c.doc.encoding.next(c.doc.Raw[c.raw:]); r == '\n' {
				c.raw, c.crlf = c.raw+size, true
			}
		}
	}
}

// seekLineEnd passes the end of the line that offset is in.
func (c *cursor) seekLineEnd(offset int) {
	if c.text > offset {
		return
	}
	if i := strings.IndexByte(c.doc.Text[offset:], '\n'); i >= 0 {
		c.seek(offset + i + 1)
	} else {
		c.seek(len(c.doc.Text))
	}
}
