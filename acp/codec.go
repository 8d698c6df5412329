package acp

import (
	"bytes"
	"encoding/json"
	"errors"
)

// marker is a capability that is on. It is sent as {}, and a nil pointer to it is off.
type marker struct{}

var emptyResult = json.RawMessage("{}")

// sessionParams is what every request about a session has.
type sessionParams struct {
	SessionID string `json:"sessionId"`
}

// encode returns compact JSON. The wire types are plain data, so a failure is a bug in this package.
func encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// decode reads a request's params. Absent ones are an empty object.
func decode[T any](request *Request) (T, error) {
	var params T
	if len(request.Params) == 0 {
		return params, nil
	}
	err := json.Unmarshal(request.Params, &params)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return params, invalidParams("%s may not be a JSON %.20s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return params, invalidParams("params must be an object")
	}
	return params, nil
}

// decodeSession is decode for a request that must name a session.
func decodeSession[T interface{ session() string }](request *Request) (T, error) {
	params, err := decode[T](request)
	if err == nil && params.session() == "" {
		err = invalidParams("sessionId is missing")
	}
	return params, err
}

func (p sessionParams) session() string { return p.SessionID }

// lenient is an optional field that the protocol says to treat as absent when it is malformed.
type lenient[T any] struct {
	value   T
	present bool
}

func (l *lenient[T]) UnmarshalJSON(data []byte) error {
	var value T
	if string(data) != "null" && json.Unmarshal(data, &value) == nil {
		l.value, l.present = value, true
	}
	return nil
}

func markerIf(on bool) *marker {
	if on {
		return &marker{}
	}
	return nil
}
