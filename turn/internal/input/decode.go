package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Decode reads raw as a T, and holds it to T's schema. A null counts as a member that was left out, unless that is a pointer.
func Decode[T any](raw json.RawMessage) (T, error) {
	var value T
	described, err := For[T]()
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(raw, &value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return value, fmt.Errorf("%s must be %s, but is a JSON %s", mismatch.Field, describe(mismatch.Type), mismatch.Value)
	}
	if err != nil {
		return value, fmt.Errorf("the input is not a valid JSON object: %w", err)
	}
	return value, check(described.schema, raw, "")
}

// check finds what decoding lets pass. It recurses only as deep as the Go type does.
func check(schema *jsonschema.Schema, raw json.RawMessage, path string) error {
	switch {
	case len(schema.Enum) > 0:
		return checkChoice(schema, raw, path)
	case schema.Items != nil:
		return checkItems(schema.Items, raw, path)
	case (schema.Type == "object" || slices.Contains(schema.Types, "object")) && schema.AdditionalProperties == nil:
		return checkMembers(schema, raw, path)
	default:
		return nil
	}
}

func checkChoice(schema *jsonschema.Schema, raw json.RawMessage, path string) error {
	var given string
	if err := json.Unmarshal(raw, &given); err != nil {
		return err
	}
	choices := choicesOf(schema)
	if slices.Contains(choices, given) {
		return nil
	}
	return fmt.Errorf("%s is %.40q, but must be one of %s", path, given, strings.Join(choices, ", "))
}

func checkItems(schema *jsonschema.Schema, raw json.RawMessage, path string) error {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		return nil // a byte slice, which is written as a string
	}
	for i, item := range items {
		if err := check(schema, item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

// checkMembers refuses a member that the struct lacks, since a call that ignored, say,
// a working directory would do something else than the model means.
func checkMembers(schema *jsonschema.Schema, raw json.RawMessage, path string) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil {
		return nil // a type that decodes itself
	}
	if path != "" {
		path += "."
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member, known := schema.Properties[name]
		value := string(members[name])
		switch {
		case !known && !isRemark(name) && !isUnset(value):
			return fmt.Errorf("there is no parameter %.40q; the parameters are %s", path+name, parameters(schema))
		case !known, value == "null", value == `""` && !slices.Contains(schema.Required, name):
			continue
		}
		if err := check(member, members[name], path+name); err != nil {
			return err
		}
	}
	for _, name := range schema.Required {
		value := members[name]
		if value == nil || string(value) == "null" && !slices.Contains(schema.Properties[name].Types, "null") {
			return fmt.Errorf("%s%s is required", path, name)
		}
	}
	return nil
}

// isRemark knows the names under which other agents' tools take a note that changes nothing.
func isRemark(name string) bool {
	return slices.Contains([]string{"description", "explanation", "instruction", "justification", "reason"}, name)
}

func isUnset(value string) bool { return value == "null" || value == "false" || value == `""` }

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "an integer"
	}
}
