package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	maxSchemaBytes = 64 << 10
	// maxBranches bounds the references and alternatives that are merged, which may form a loop.
	maxBranches = 256
)

// keywords is a JSON Schema whose values have not been looked into.
type keywords map[string]json.RawMessage

// shape is what a schema says of an object's members.
type shape struct {
	Ref        string            `json:"$ref"`
	Type       json.RawMessage   `json:"type"`
	Properties keywords          `json:"properties"`
	Required   json.RawMessage   `json:"required"`
	AllOf      []json.RawMessage `json:"allOf"`
	AnyOf      []json.RawMessage `json:"anyOf"`
	OneOf      []json.RawMessage `json:"oneOf"`
}

// objectSchema is the plain form that providers take at the top of a tool's schema.
type objectSchema struct {
	Type        string          `json:"type"`
	Properties  keywords        `json:"properties"`
	Required    []string        `json:"required,omitempty"`
	Additional  json.RawMessage `json:"additionalProperties,omitempty"`
	Defs        keywords        `json:"$defs,omitempty"`
	Definitions keywords        `json:"definitions,omitempty"`

	branches int
}

// normalizeSchema merges a top-level reference and alternatives into one object schema.
// That may accept more than the original, which the server still enforces.
func normalizeSchema(raw json.RawMessage) (json.RawMessage, error) {
	if len(raw) > maxSchemaBytes {
		return nil, fmt.Errorf("its schema is over %d KiB", maxSchemaBytes>>10)
	}
	var top keywords
	if json.Unmarshal(raw, &top) != nil {
		return nil, errors.New("its schema is not a JSON object")
	}
	schema := objectSchema{Type: "object", Properties: keywords{}, Additional: top["additionalProperties"]}
	_ = json.Unmarshal(top["$defs"], &schema.Defs) // absent or malformed, there are none
	_ = json.Unmarshal(top["definitions"], &schema.Definitions)
	if err := schema.merge(raw, true); err != nil {
		return nil, err
	}
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return schema.Properties[name] == nil })
	slices.Sort(schema.Required)
	schema.Required = slices.Compact(schema.Required)
	return json.Marshal(schema)
}

// merge adds the properties of raw. binding is false inside an alternative, whose demands may not apply.
func (s *objectSchema) merge(raw json.RawMessage, binding bool) error {
	var part shape
	if s.branches++; s.branches > maxBranches || json.Unmarshal(raw, &part) != nil {
		return errors.New("its schema is malformed or refers to itself")
	}
	if binding && part.Type != nil && !strings.Contains(strings.ToLower(string(part.Type)), `"object"`) {
		return errors.New("its input is not an object")
	}
	for name, property := range part.Properties {
		if err := s.addProperty(name, property); err != nil {
			return err
		}
	}
	var required []string
	if binding && json.Unmarshal(part.Required, &required) == nil {
		s.Required = append(s.Required, required...)
	}
	if part.Ref != "" {
		part.AllOf = append(part.AllOf, s.lookUp(part.Ref))
	}
	for i, branch := range slices.Concat(part.AllOf, part.AnyOf, part.OneOf) {
		if err := s.merge(branch, binding && i < len(part.AllOf)); err != nil {
			return err
		}
	}
	return nil
}

func (s *objectSchema) addProperty(name string, property json.RawMessage) error {
	switch earlier := s.Properties[name]; {
	case string(property) == "false":
	case string(property) == "true":
		s.Properties[name] = json.RawMessage("{}")
	case property[0] != '{':
		return fmt.Errorf("the schema of its parameter %q is not an object", name)
	case earlier == nil || string(earlier) == "{}":
		s.Properties[name] = property
	case string(earlier) != string(property) && string(property) != "{}" && len(earlier) < maxSchemaBytes:
		s.Properties[name] = json.RawMessage(`{"anyOf":[` + string(earlier) + "," + string(property) + "]}")
	}
	return nil
}

func (s *objectSchema) lookUp(ref string) json.RawMessage {
	if name, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
		return s.Defs[name]
	}
	return s.Definitions[strings.TrimPrefix(ref, "#/definitions/")]
}
