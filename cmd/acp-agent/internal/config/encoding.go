package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxFileSize = 1 << 20

// readText returns a file's text as UTF-8.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return "", errors.New(path + " is larger than 1 MiB, so it can't be a config file")
	}
	return decode(data), err
}

// decode understands UTF-8, UTF-16 and Latin-1, and evens out what editors leave around lines.
func decode(data []byte) string {
	var text string
	switch {
	case len(data) > 1 && (data[1] == 0 || bytes.HasPrefix(data, []byte{0xFF, 0xFE})):
		text = decodeUTF16(data, binary.LittleEndian)
	case len(data) > 1 && (data[0] == 0 || bytes.HasPrefix(data, []byte{0xFE, 0xFF})):
		text = decodeUTF16(data, binary.BigEndian)
	case utf8.Valid(data):
		text = string(data)
	default:
		runes := make([]rune, len(data))
		for i, b := range data {
			runes[i] = rune(b)
		}
		text = string(runes)
	}
	text = strings.TrimRight(strings.TrimLeft(text, "\ufeff"), "\x00\x1a")
	text = strings.ReplaceAll(text, "\r\r\n", "\r\n")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(text, "\u00a0", " ")
}

func decodeUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
