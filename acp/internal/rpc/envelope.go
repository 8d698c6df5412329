package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

// An envelope is an incoming message, split but not interpreted, so that ids
// and params keep their exact bytes. A member that is absent is nil.
type envelope struct {
	Version json.RawMessage `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  json.RawMessage `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`
}

// splitEnvelope splits a line that isn't empty.
func splitEnvelope(line []byte) (envelope, *wire.Error) {
	var e envelope
	err := json.Unmarshal(line, &e)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return envelope{}, wire.Errorf(wire.CodeParse, "the line is not valid JSON: %v", syntax)
	}
	switch line[0] {
	case '{':
		return e, nil
	case '[':
		return envelope{}, wire.InvalidRequest("batches are not supported: send one JSON object a line")
	default:
		return envelope{}, wire.InvalidRequest("a message must be a JSON object")
	}
}

// splitHead recovers what it can from the start of an oversized line, so that
// whoever waits on that message's id is told rather than left waiting.
func splitHead(head []byte) envelope {
	var e envelope
	decoder := json.NewDecoder(bytes.NewReader(head))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return e
	}
	for {
		key, err := decoder.Token()
		if err != nil {
			return e
		}
		if key == "result" || key == "error" {
			e.Result = json.RawMessage("null")
			return e
		}
		// A number that ends with the head may have lost digits.
		var value json.RawMessage
		if decoder.Decode(&value) != nil || decoder.InputOffset() == int64(len(head)) {
			return e
		}
		switch key {
		case "id":
			e.ID = value
		case "method":
			e.Method = value
		}
	}
}

func (e *envelope) isResponse() bool {
	return e.Method == nil && (e.Result != nil || e.Error != nil)
}

func (e *envelope) isNotification() bool {
	return e.ID == nil && len(e.Method) > 0 && e.Method[0] == '"'
}

// hasValidID reports whether the id is a string, a number or null.
func (e *envelope) hasValidID() bool {
	return len(e.ID) > 0 && bytes.IndexByte([]byte(`"-0123456789n`), e.ID[0]) >= 0 && utf8.Valid(e.ID)
}

// callID returns the id if it has the form that our own calls use.
func (e *envelope) callID() (id uint64, ok bool) {
	id, err := strconv.ParseUint(string(e.ID), 10, 63)
	return id, err == nil
}

// failure returns a response's error, whatever its shape, or nil if it has none.
func (e *envelope) failure() *wire.Error {
	if e.Error == nil || string(e.Error) == "null" {
		return nil
	}
	var failure wire.Error
	if json.Unmarshal(e.Error, &failure) == nil {
		return &failure
	}
	var message string
	if json.Unmarshal(e.Error, &message) != nil {
		message = string(e.Error)
	}
	return &wire.Error{Code: wire.CodeInternal, Message: wire.OneLine(message)}
}

// checkResponse says what is wrong with a response. It is delivered all the same.
func (e *envelope) checkResponse() *wire.Error {
	switch {
	case string(e.Version) != `"2.0"`:
		return wire.InvalidRequest(`"jsonrpc" must be "2.0"`)
	case (e.Result == nil) == (e.failure() == nil):
		return wire.InvalidRequest("a response needs either a result or an error")
	}
	return nil
}

// method checks a request or notification, and returns its method.
func (e *envelope) method() (string, *wire.Error) {
	var method string
	switch {
	case len(e.Method) == 0 || e.Method[0] != '"' || json.Unmarshal(e.Method, &method) != nil:
		return "", wire.InvalidRequest(`"method" must be a string`)
	case e.ID != nil && !e.hasValidID():
		return "", wire.InvalidRequest(`"id" must be a string, a number or null`)
	case string(e.Version) != `"2.0"`:
		return "", wire.InvalidRequest(`"jsonrpc" must be "2.0"`)
	}
	return method, nil
}
