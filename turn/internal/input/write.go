package input

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// write returns a schema that was derived from a Go type as JSON, with a struct's members in the order of its fields.
// The library's own encoder takes over a millisecond to warm up, which would be paid before every launch's first text.
func write(schema *jsonschema.Schema) string {
	var members []string
	add := func(present bool, name, value string) {
		if present {
			members = append(members, quoted(name)+":"+value)
		}
	}
	add(schema.Type != "", "type", quoted(schema.Type))
	add(len(schema.Types) > 0, "type", listOf(schema.Types))
	add(len(schema.Properties) > 0, "properties", writeProperties(schema))
	if schema.Items != nil {
		add(true, "items", write(schema.Items))
	}
	if schema.AdditionalProperties != nil {
		add(true, "additionalProperties", write(schema.AdditionalProperties))
	}
	add(schema.Description != "", "description", quoted(schema.Description))
	add(len(schema.Enum) > 0, "enum", listOf(choicesOf(schema)))
	add(schema.Minimum != nil, "minimum", numberAt(schema.Minimum))
	add(schema.Maximum != nil, "maximum", numberAt(schema.Maximum))
	add(schema.MinItems != nil, "minItems", numberAt(schema.MinItems))
	add(schema.MaxItems != nil, "maxItems", numberAt(schema.MaxItems))
	add(len(schema.Required) > 0, "required", listOf(schema.Required))
	return "{" + strings.Join(members, ",") + "}"
}

func writeProperties(schema *jsonschema.Schema) string {
	members := make([]string, len(schema.PropertyOrder))
	for i, name := range schema.PropertyOrder {
		members[i] = quoted(name) + ":" + write(schema.Properties[name])
	}
	return "{" + strings.Join(members, ",") + "}"
}

func choicesOf(schema *jsonschema.Schema) []string {
	choices := make([]string, len(schema.Enum))
	for i, choice := range schema.Enum {
		choices[i] = fmt.Sprint(choice)
	}
	return choices
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}

func listOf(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = quoted(text)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func numberAt[T int | float64](number *T) string {
	if number == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*number), 'f', -1, 64)
}
