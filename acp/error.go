package acp

import (
	"encoding/json"
	"errors"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

// An Error is a JSON-RPC error.
type Error struct {
	Code int `json:"code"`
	// Message is sent as one non-empty line, cut at 4 KiB.
	Message string `json:"message"`
	// Data is optional, and left out unless it is valid JSON.
	Data json.RawMessage `json:"data,omitempty"`
}

// Error returns the message, or the code if there is none.
func (e *Error) Error() string { return (*wire.Error)(e).Error() }

// publicError gives an error of the transport the type that this package's users know.
// Error can't be an alias of that type, since it was released as a type of this package.
func publicError(err error) error {
	if coded, ok := errors.AsType[*wire.Error](err); ok {
		return (*Error)(coded)
	}
	return err
}
