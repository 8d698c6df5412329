// Package schema rewrites a tool's JSON Schema into the subset that every provider accepts.
// It only ever loosens a schema: the tool itself still checks its input.
package schema

import (
	"encoding/json"
	"slices"
	"strings"
)

// Limits on what a schema's references may expand to. Past them a value may be anything.
const (
	maxDepth      = 32
	maxReferences = 256
)

// Clean returns the portable form of a tool's input schema. The order of properties is kept.
// What isn't a schema at all becomes that of any object.
func Clean(schema json.RawMessage) json.RawMessage {
	c := cleaner{root: compact(schema)}
	root := c.clean(c.root, 0)
	properties := parse(root.get("properties"))
	// No provider takes a combination at the top, so the alternatives' properties are pooled.
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for _, alternative := range elements(root.get(keyword)) {
			properties = properties.merge(parse(parse(alternative).get("properties")))
		}
	}
	root = root.without("allOf", "anyOf", "oneOf", "not", "enum", "if", "then", "else", "items")
	return root.with("type", quote("object")).with("properties", properties.encode()).encode()
}

type cleaner struct {
	root       json.RawMessage
	following  []string // the references being expanded
	references int
}

func (c *cleaner) clean(raw json.RawMessage, depth int) object {
	if depth > maxDepth {
		return nil
	}
	source := parse(raw)
	var node object
	for _, m := range source {
		if value := c.keyword(m.key, m.value, depth+1); value != nil {
			node = append(node, member{m.key, value})
		}
	}
	if reference := text(source.get("$ref")); reference != "" {
		node = node.merge(c.follow(reference, depth+1))
	}
	if constant := source.get("const"); constant != nil {
		node = node.with("enum", list([]json.RawMessage{constant}))
	}
	return withKnownRequired(withOneType(node))
}

// keyword returns the value that a keyword keeps, or nil if it is left out.
func (c *cleaner) keyword(key string, value json.RawMessage, depth int) json.RawMessage {
	if strings.HasPrefix(key, "$") || string(value) == "null" {
		return nil
	}
	switch key {
	case "definitions", "const", "prefixItems", "patternProperties", "propertyNames", "dependencies", "dependentSchemas":
		return nil
	case "properties":
		properties := parse(value)
		for i, property := range properties {
			properties[i].value = c.clean(property.value, depth).encode()
		}
		return properties.encode()
	case "allOf", "anyOf", "oneOf":
		alternatives := elements(value)
		for i, alternative := range alternatives {
			alternatives[i] = c.clean(alternative, depth).encode()
		}
		return list(alternatives)
	case "items", "not", "contains", "if", "then", "else":
		return c.clean(value, depth).encode()
	case "additionalProperties":
		if value[0] == '{' {
			return c.clean(value, depth).encode()
		}
	case "required", "enum":
		return list(elements(value))
	case "exclusiveMinimum", "exclusiveMaximum":
		if value[0] == 't' || value[0] == 'f' { // the spelling of draft 4
			return nil
		}
	case "pattern":
		if !portablePattern(text(value)) {
			return nil
		}
	}
	return value
}

// portablePattern reports whether servers that compile a pattern into a grammar can take it.
func portablePattern(pattern string) bool {
	return strings.HasPrefix(pattern, "^") && strings.HasSuffix(pattern, "$") &&
		!strings.Contains(pattern, "(?") && !strings.Contains(pattern, `\p`)
}

// follow expands a reference into the schema itself. Any other, or a recursive one, allows every value.
func (c *cleaner) follow(reference string, depth int) object {
	path, local := strings.CutPrefix(reference, "#/")
	if c.references++; !local || c.references > maxReferences || slices.Contains(c.following, reference) {
		return nil
	}
	target := c.root
	for step := range strings.SplitSeq(path, "/") {
		target = parse(target).get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
	}
	c.following = append(c.following, reference)
	defer func() { c.following = c.following[:len(c.following)-1] }()
	return c.clean(target, depth)
}

// withOneType turns a list of types into alternatives, and gives an array the items that providers insist on.
func withOneType(node object) object {
	if text(node.get("type")) == "array" {
		return node.merge(object{{"items", json.RawMessage("{}")}})
	}
	types := elements(node.get("type"))
	if types == nil {
		return node
	}
	for i, name := range types {
		alternative := object{{"type", name}}
		if items := node.get("items"); items != nil && text(name) == "array" {
			alternative = alternative.with("items", items)
		}
		types[i] = withOneType(alternative).encode()
	}
	return node.without("type", "items").merge(object{{"anyOf", list(types)}})
}

// withKnownRequired stops requiring properties that the schema doesn't describe.
func withKnownRequired(node object) object {
	required := elements(node.get("required"))
	if required == nil {
		return node
	}
	properties := parse(node.get("properties"))
	required = slices.DeleteFunc(required, func(name json.RawMessage) bool { return properties.get(text(name)) == nil })
	if len(required) == 0 {
		return node.without("required")
	}
	return node.with("required", list(required))
}
