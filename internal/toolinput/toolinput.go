// Package toolinput decodes a tool call's input, with errors that a model can act on.
package toolinput

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// Decode reads input as a T.
func Decode[T any](input json.RawMessage) (T, error) {
	var value T
	err := json.Unmarshal(input, &value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return value, fmt.Errorf("%s must be %s, but is a JSON %s", mismatch.Field, describe(mismatch.Type), mismatch.Value)
	}
	if err != nil {
		return value, fmt.Errorf("the input is not a valid JSON object: %w", err)
	}
	return value, nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "an integer"
	}
}
