// Package textfile reads small text files however an editor saved them, and writes them back the same way.
package textfile

import (
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/turn/tool/internal/disk"
	"github.com/acpagent/acp-agent/turn/tool/internal/text"
)

// MaxBytes is the size of the largest file that [Read] takes.
const MaxBytes = 1 << 20

// Format is how a file was saved. The zero value is UTF-8 with line feeds.
type Format struct {
	encoding text.Encoding
	newline  string
}

// Read decodes a regular file. It doesn't open anything else, such as a pipe, which could block.
func Read(path string) (string, Format, error) {
	data, _, err := disk.ReadHead(path, MaxBytes+1)
	if err != nil {
		return "", Format{}, err
	}
	if len(data) > MaxBytes {
		return "", Format{}, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	content, format := Decode(data)
	if strings.ContainsRune(content, 0) {
		return "", Format{}, fmt.Errorf("%s is not text in UTF-8 or UTF-16", path)
	}
	return content, format, nil
}

// Decode returns valid UTF-8 with line feeds and no byte order mark.
// Bytes that are neither UTF-8 nor UTF-16 are taken for Windows-1252.
func Decode(data []byte) (string, Format) {
	var format Format
	format.encoding, _ = text.Sniff(data)
	content := strings.TrimLeft(format.encoding.Decode(data), text.BOM)
	if end := strings.IndexAny(content, "\r\n"); end >= 0 && content[end] == '\r' {
		format.newline = "\r"
		if strings.Contains(content, "\r\n") {
			format.newline = "\r\n"
		}
	}
	return strings.ReplaceAll(text.Normalize(content), "\r", "\n"), format
}

// Encode undoes [Decode], except that Windows-1252 becomes UTF-8, and all lines end as the first did.
func (f Format) Encode(content string) []byte {
	if f.newline != "" {
		content = strings.ReplaceAll(content, "\n", f.newline)
	}
	if f.encoding.Mark > 0 {
		content = text.BOM + content
	}
	return f.encoding.Encode(content)
}
