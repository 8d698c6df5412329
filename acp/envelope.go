package acp

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"unicode/utf8"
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
func splitEnvelope(line []byte) (envelope, *Error) {
	var e envelope
	err := json.Unmarshal(line, &e)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return envelope{}, &Error{Code: codeParse, Message: "the line is not valid JSON: " + syntax.Error()}
	}
	switch line[0] {
	case '{':
		return e, nil
	case '[':
		return envelope{}, invalidRequest("batches are not supported: send one JSON object a line")
	default:
		return envelope{}, invalidRequest("a message must be a JSON object")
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

func invalidRequest(message string) *Error {
	return &Error{Code: codeInvalidRequest, Message: message}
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

// callID returns the id if it has the form that our own calls use, and else 0.
func (e *envelope) callID() uint64 {
	id, err := strconv.ParseUint(string(e.ID), 10, 64)
	if err != nil {
		return 0
	}
	return id
}

// method checks a request or notification, and returns its method.
func (e *envelope) method() (string, *Error) {
	var method string
	switch {
	case len(e.Method) == 0 || e.Method[0] != '"' || json.Unmarshal(e.Method, &method) != nil:
		return "", invalidRequest(`"method" must be a string`)
	case e.ID != nil && !e.hasValidID():
		return "", invalidRequest(`"id" must be a string, a number or null`)
	case string(e.Version) != `"2.0"`:
		return "", invalidRequest(`"jsonrpc" must be "2.0"`)
	}
	return method, nil
}
