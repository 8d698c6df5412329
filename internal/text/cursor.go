package text

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// cursor moves forward through a document's Text and Raw in step.
type cursor struct {
	doc       *Document
	text, raw int
	// crlf tells of the last line ending that was passed.
	crlf bool
	// isUTF8 says that Text and Raw differ only in carriage returns.
	isUTF8 bool
	// decoder is set for a named legacy encoding. Those that can be edited keep no state in it.
	decoder transform.Transformer
}

func newCursor(d *Document) cursor {
	c := cursor{doc: d, raw: d.encoding.Mark, isUTF8: d.isUTF8()}
	if d.encoding.form == namedLegacy {
		c.decoder = d.encoding.charset.Codec.NewDecoder()
	}
	return c
}

// seek moves to an offset in Text.
func (c *cursor) seek(offset int) {
	for c.text < offset {
		if c.isUTF8 && c.skip(offset-c.text) {
			continue
		}
		c.step()
	}
}

// skip passes up to limit bytes at once, short of a carriage return, and reports whether it moved.
func (c *cursor) skip(limit int) bool {
	span, _, _ := bytes.Cut(c.doc.Raw[c.raw:c.raw+limit], []byte{'\r'})
	if bytes.IndexByte(span, '\n') >= 0 {
		c.crlf = false
	}
	c.text += len(span)
	c.raw += len(span)
	return len(span) > 0
}

// step passes one character, or a CRLF.
func (c *cursor) step() {
	r, size := c.doc.encoding.next(c.doc.Raw[c.raw:])
	width := utf8.RuneLen(r)
	if c.decoder != nil && r >= utf8.RuneSelf {
		width, size = c.nextNamed()
	}
	c.text += width
	c.raw += size
	switch r {
	case '\n':
		c.crlf = false
	case '\r':
		if following, size := c.doc.encoding.next(c.doc.Raw[c.raw:]); following == '\n' {
			c.raw += size
			c.crlf = true
		}
	}
}

// nextNamed returns the sizes in Text and Raw of the next character of a named legacy encoding.
// A decoder takes as many characters as it has room for, so it is given the least room that gets one.
func (c *cursor) nextNamed() (width, size int) {
	var room [utf8.UTFMax]byte
	for n := 1; n <= len(room) && size == 0; n++ {
		width, size, _ = c.decoder.Transform(room[:n], c.doc.Raw[c.raw:], true)
	}
	return width, size
}

// seekLineEnd passes the end of the line that offset is in.
func (c *cursor) seekLineEnd(offset int) {
	if c.text > offset || c.text == len(c.doc.Text) {
		return
	}
	if i := strings.IndexByte(c.doc.Text[offset:], '\n'); i >= 0 {
		c.seek(offset + i + 1)
	} else {
		c.seek(len(c.doc.Text))
	}
}
