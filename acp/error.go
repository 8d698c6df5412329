package acp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sourcegraph/jsonrpc2"
)

// The error codes of JSON-RPC and of ACP.
const (
	codeParse              = -32700
	codeInvalidRequest     = -32600
	codeMethodNotFound     = -32601
	codeInvalidParams      = -32602
	codeInternal           = -32603
	codeCancelled          = -32800
	codeAuthRequired       = -32000
	codeNotFound           = -32002
	codeUnsupportedVersion = -32022
)

const maxErrorBytes = 4 << 10

// An Error is a JSON-RPC error.
type Error struct {
	Code int `json:"code"`
	// Message is sent as one non-empty line, cut at 4 KiB.
	Message string `json:"message"`
	// Data is optional, and left out unless it is valid JSON.
	Data json.RawMessage `json:"data,omitempty"`
}

// Error returns the message, or the code if there is none.
func (e *Error) Error() string {
	if e.Message == "" {
		return fmt.Sprintf("error %d", e.Code)
	}
	return e.Message
}

// wireError returns e as it may be sent.
func wireError(e *Error) *jsonrpc2.Error {
	line := Error{Code: e.Code, Message: oneLine(e.Message)}
	wire := &jsonrpc2.Error{Code: int64(e.Code), Message: line.Error()}
	if data, err := compactJSON(e.Data); err == nil {
		wire.Data = &data
	}
	return wire
}

// readPeerError reads the error member of a response, whatever its shape.
func readPeerError(raw json.RawMessage) *Error {
	var e Error
	if json.Unmarshal(raw, &e) == nil {
		return &e
	}
	var message string
	if json.Unmarshal(raw, &message) != nil {
		message = string(raw)
	}
	return &Error{Code: codeInternal, Message: oneLine(message)}
}

func oneLine(text string) string {
	if len(text) > maxErrorBytes {
		text = text[:maxErrorBytes] + "…"
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	return strings.Join(words, " ")
}

// compactJSON makes JSON from a handler fit for the wire: one line of UTF-8.
func compactJSON(raw json.RawMessage) (json.RawMessage, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return nil, err
	}
	if !utf8.Valid(compact.Bytes()) {
		return bytes.ToValidUTF8(compact.Bytes(), []byte("\uFFFD")), nil
	}
	return compact.Bytes(), nil
}

// formatSize spells a limit the way its documentation does.
func formatSize(n int) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
