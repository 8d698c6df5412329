package mcp

import (
	"encoding/json"
	"fmt"
)

// form is the part of JSON Schema that both MCP and editors define for a form.
// Servers' libraries add more, which the SDK still checks the answer against.
type form struct {
	Type        string               `json:"type"`
	Title       string               `json:"title,omitempty"`
	Description string               `json:"description,omitempty"`
	Fields      map[string]formField `json:"properties"`
	Required    []string             `json:"required,omitempty"`
}

type formField struct {
	Type        string          `json:"type"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`

	Format    string      `json:"format,omitempty"`
	Pattern   string      `json:"pattern,omitempty"`
	MinLength json.Number `json:"minLength,omitempty"`
	MaxLength json.Number `json:"maxLength,omitempty"`
	Minimum   json.Number `json:"minimum,omitempty"`
	Maximum   json.Number `json:"maximum,omitempty"`

	Enum []string `json:"enum,omitempty"`
	// EnumNames are titles for Enum, in MCP's first way of giving them. They become OneOf.
	EnumNames []string        `json:"enumNames,omitempty"`
	OneOf     []formChoice    `json:"oneOf,omitempty"`
	Items     json.RawMessage `json:"items,omitempty"`
	MinItems  json.Number     `json:"minItems,omitempty"`
	MaxItems  json.Number     `json:"maxItems,omitempty"`
}

type formChoice struct {
	Value string `json:"const"`
	Title string `json:"title"`
}

// formFor reduces the schema of a server's question to a form. With no schema, the user only agrees or declines.
func formFor(schema json.RawMessage) (json.RawMessage, error) {
	f := form{Type: "object", Fields: map[string]formField{}}
	if err := json.Unmarshal(schema, &f); err != nil {
		return nil, fmt.Errorf("the form can't be shown: %w", err)
	}
	for name, field := range f.Fields {
		if len(field.EnumNames) == len(field.Enum) {
			for i, value := range field.Enum {
				field.OneOf = append(field.OneOf, formChoice{Value: value, Title: field.EnumNames[i]})
			}
			field.Enum = nil
		}
		field.EnumNames = nil
		f.Fields[name] = field
	}
	return json.Marshal(f)
}
