// Package input ties a tool's input to a Go type: it derives the schema that a model
// is shown, and holds each call to that schema with errors that a model can act on.
package input

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// Type describes the input of one Go type. It never changes.
type Type struct {
	// JSON is the schema as a model is shown it.
	JSON   json.RawMessage
	schema *jsonschema.Schema
}

// types saves each session from deriving the same schemas again.
var types sync.Map // reflect.Type → *Type

// For describes T. It fails if T has no JSON Schema, as a channel or a recursive type hasn't.
func For[T any]() (*Type, error) {
	goType := reflect.TypeFor[T]()
	if known, ok := types.Load(goType); ok {
		return known.(*Type), nil
	}
	schema, err := jsonschema.ForType(goType, nil)
	if err != nil {
		return nil, err
	}
	shorten(schema, goType)
	described := &Type{JSON: json.RawMessage(write(schema)), schema: schema}
	types.Store(goType, described)
	return described, nil
}

// shorten adds the fields' enum tags, and drops what costs tokens on every call and tells
// a model nothing: that a value which may be left out may be null too, and that a struct takes no other members.
func shorten(schema *jsonschema.Schema, goType reflect.Type) {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if len(schema.Types) == 2 && schema.Types[0] == "null" {
		schema.Type = schema.Types[1]
		schema.Types = nil
	}
	switch {
	case schema.Items != nil:
		shorten(schema.Items, goType.Elem())
	case schema.Type == "object" && goType.Kind() == reflect.Struct:
		schema.AdditionalProperties = nil
		for _, field := range reflect.VisibleFields(goType) {
			shortenField(schema, field)
		}
	}
}

func shortenField(parent *jsonschema.Schema, field reflect.StructField) {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	name = cmp.Or(name, field.Name)
	schema := parent.Properties[name]
	if schema == nil || !field.IsExported() {
		return
	}
	types := schema.Types
	shorten(schema, field.Type)
	if field.Type.Kind() == reflect.Pointer && types != nil && slices.Contains(parent.Required, name) {
		schema.Type = ""
		schema.Types = types // null is the only way to give it no value
	}
	if choices := field.Tag.Get("enum"); choices != "" {
		for choice := range strings.SplitSeq(choices, ",") {
			schema.Enum = append(schema.Enum, choice)
		}
	}
}

// parameters lists a struct's members in the order of its fields.
func parameters(schema *jsonschema.Schema) string {
	if len(schema.PropertyOrder) == 0 {
		return "none"
	}
	return strings.Join(slices.Compact(slices.Clone(schema.PropertyOrder)), ", ")
}
