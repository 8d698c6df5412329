// Package textfile reads small text files however an editor saved them, and writes them back the same way.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// MaxBytes is the size of the largest file that [Read] takes.
const MaxBytes = 1 << 20

const byteOrderMark = "\uFEFF"

// Format is how a file was saved. The zero value is UTF-8 with line feeds.
type Format struct {
	utf16   byteOrder
	marked  bool
	newline string
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// Read decodes a regular file. It doesn't open anything else, such as a pipe, which could block.
func Read(path string) (string, Format, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", Format{}, err
	}
	if !info.Mode().IsRegular() {
		return "", Format{}, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", Format{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return "", Format{}, err
	}
	if len(data) > MaxBytes {
		return "", Format{}, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	text, format := Decode(data)
	if strings.ContainsRune(text, 0) {
		return "", Format{}, fmt.Errorf("%s is not text in UTF-8 or UTF-16", path)
	}
	return text, format, nil
}

// Decode returns valid UTF-8 with line feeds and no byte order mark.
// Bytes that are neither UTF-8 nor UTF-16 are taken for Windows-1252.
func Decode(data []byte) (string, Format) {
	format := Format{utf16: orderOf(data)}
	var text string
	if format.utf16 != nil {
		text = decodeUTF16(data, format.utf16)
	} else {
		text = decodeUTF8(data)
	}
	format.marked = strings.HasPrefix(text, byteOrderMark)
	text = strings.TrimLeft(text, byteOrderMark)
	if end := strings.IndexAny(text, "\r\n"); end >= 0 && text[end] == '\r' {
		format.newline = "\r"
		if strings.Contains(text, "\r\n") {
			format.newline = "\r\n"
		}
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), format
}

// Encode undoes [Decode], except that Windows-1252 becomes UTF-8, and all lines end as the first did.
func (f Format) Encode(text string) []byte {
	if f.newline != "" {
		text = strings.ReplaceAll(text, "\n", f.newline)
	}
	if f.marked {
		text = byteOrderMark + text
	}
	if f.utf16 == nil {
		return []byte(text)
	}
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = f.utf16.AppendUint16(data, unit)
	}
	return data
}

// orderOf knows UTF-16 by its mark, or by a first two characters that are Latin.
func orderOf(data []byte) byteOrder {
	isLatin := func(low, high int) bool {
		return len(data) >= 4 && data[low] != 0 && data[high] == 0 && data[low+2] != 0 && data[high+2] == 0
	}
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), isLatin(0, 1):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), isLatin(1, 0):
		return binary.BigEndian
	}
	return nil
}

func decodeUTF16(data []byte, order byteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

func decodeUTF8(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	var text strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
		}
		text.WriteRune(r)
		data = data[size:]
	}
	return text.String()
}
