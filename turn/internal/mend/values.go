package mend

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// value returns a value of the schema's type that given plainly spells, or else given.
func (m mender) value(schema *jsonschema.Schema, given json.RawMessage, depth int) json.RawMessage {
	if depth > maxDepth || string(given) == "null" {
		return given
	}
	switch wanted := onlyType(schema); wanted {
	case "string":
		return stringOf(schema, given)
	case "boolean", "integer", "number":
		return scalarOf(wanted, given)
	case "array":
		return m.items(schema, given, depth)
	case "object":
		if inner, ok := textIn(given); ok {
			object, err := Object(inner)
			if err != nil {
				return given
			}
			given = json.RawMessage(strings.TrimSpace(object))
		}
		return m.members(schema, given, depth)
	default:
		return given
	}
}

// onlyType returns the one type that a schema takes beside null, or nothing if it takes several.
func onlyType(schema *jsonschema.Schema) string {
	types := slices.DeleteFunc(slices.Clone(schema.Types), func(name string) bool { return name == "null" })
	if len(types) == 1 {
		return types[0]
	}
	return schema.Type
}

// stringOf takes a number for its digits, and a choice in another case.
func stringOf(schema *jsonschema.Schema, given json.RawMessage) json.RawMessage {
	if given[0] == '-' || given[0] >= '0' && given[0] <= '9' {
		return quote(string(given))
	}
	if len(schema.Enum) == 0 {
		return given
	}
	var choices []string
	for _, choice := range schema.Enum {
		if text, ok := choice.(string); ok {
			choices = append(choices, text)
		}
	}
	text, ok := textIn(given)
	if !ok || slices.Contains(choices, text) {
		return given
	}
	if match, ok := only(choices, text); ok {
		return quote(match)
	}
	return given
}

// scalarOf takes a boolean or a number in quotes, 2.0 for 2, and an empty string for nothing.
func scalarOf(wanted string, given json.RawMessage) json.RawMessage {
	text, quoted := textIn(given)
	word := strings.ToLower(strings.TrimSpace(text))
	number, isNumber := numberIn(given)
	switch {
	case quoted && (word == "" || word == "null"):
		return json.RawMessage("null")
	case wanted == "boolean" && (word == "true" || word == "false"):
		return json.RawMessage(word)
	case wanted == "boolean" || !isNumber:
		return given
	case wanted == "integer" && bytes.ContainsAny(given, ".eE") && number == math.Trunc(number) && math.Abs(number) < 1<<53:
		return formatNumber(number)
	case quoted:
		return json.RawMessage(word) // its own digits, which a float may not hold
	default:
		return given
	}
}

// items takes a list written inside a string, and one object for a list of one.
func (m mender) items(schema *jsonschema.Schema, given json.RawMessage, depth int) json.RawMessage {
	list := given
	if inner, ok := textIn(given); ok && checkShape(inner) == nil {
		list = json.RawMessage(tidy(inner))
	}
	if bytes.HasPrefix(list, []byte("{")) && schema.Items != nil && onlyType(schema.Items) == "object" {
		list = slices.Concat([]byte("["), []byte(list), []byte("]"))
	}
	var items []json.RawMessage
	if !bytes.HasPrefix(list, []byte("[")) || json.Unmarshal(list, &items) != nil {
		return given
	}
	if schema.Items == nil {
		return list
	}
	mended := make([][]byte, len(items))
	changed := false
	for i, item := range items {
		mended[i] = m.value(schema.Items, item, depth+1)
		changed = changed || !bytes.Equal(mended[i], item)
	}
	if !changed {
		return list
	}
	return slices.Concat([]byte("["), bytes.Join(mended, []byte(",")), []byte("]"))
}

// textIn returns the content of a JSON string.
func textIn(value json.RawMessage) (text string, ok bool) {
	ok = bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil
	return text, ok
}

// numberIn reads a JSON number, in quotes or not.
func numberIn(value json.RawMessage) (float64, bool) {
	word, quoted := textIn(value)
	if !quoted {
		word = string(value)
	}
	word = strings.TrimSpace(word)
	number, err := strconv.ParseFloat(word, 64)
	return number, err == nil && json.Valid([]byte(word))
}
