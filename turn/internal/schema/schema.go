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

// Clean returns the portable form of a tool's input schema: one plain object, with its properties in their order.
//
// The error says why the original can't describe a tool's input. The portable form is usable even then,
// and allows anything where the original was at fault.
func Clean(schema json.RawMessage) (json.RawMessage, error) {
	c := &cleaner{root: compact(schema)}
	pooled := pool{cleaner: c}
	pooled.add(c.root, true)

	var top object
	for _, m := range parse(c.root) {
		switch m.key {
		case "type", "properties", "required":
			top = append(top, m) // it keeps its place, and gets its value below
		case "allOf", "anyOf", "oneOf", "not", "enum", "if", "then", "else", "items": // no provider takes these at the top
		default:
			if value := c.keyword(m.key, m.value, 1); value != nil {
				top = append(top, member{m.key, value})
			}
		}
	}
	top = top.with("type", quote("object"))
	top = top.with("properties", pooled.encodeProperties())
	top = top.with("required", list(pooled.required...))
	return withKnownRequired(top).encode(), pooled.fault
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
		c.follow(reference, func(target json.RawMessage) { node = node.merge(c.clean(target, depth+1)) })
	}
	if constant := source.get("const"); constant != nil {
		node = node.with("enum", list(constant))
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
		return list(alternatives...)
	case "items", "not", "contains", "if", "then", "else":
		return c.clean(value, depth).encode()
	case "additionalProperties":
		if value[0] == '{' {
			return c.clean(value, depth).encode()
		}
	case "required", "enum":
		return list(elements(value)...)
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

// follow calls expand with what a reference into the schema itself points at. It does nothing
// for any other reference, or for a recursive one, and reports whether it called.
func (c *cleaner) follow(reference string, expand func(target json.RawMessage)) bool {
	c.references++
	path, local := strings.CutPrefix(reference, "#/")
	if !local || c.references > maxReferences || slices.Contains(c.following, reference) {
		return false
	}
	target := c.root
	for step := range strings.SplitSeq(path, "/") {
		target = parse(target).get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
	}
	if target == nil {
		return false
	}
	c.following = append(c.following, reference)
	expand(target)
	c.following = c.following[:len(c.following)-1]
	return true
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
	return node.without("type", "items").merge(object{{"anyOf", list(types...)}})
}

// withKnownRequired requires each property once, and only those that the schema describes.
func withKnownRequired(node object) object {
	if node.index("required") < 0 {
		return node
	}
	described := make(map[string]bool)
	for _, property := range parse(node.get("properties")) {
		described[property.key] = true
	}
	var required []json.RawMessage
	for _, name := range elements(node.get("required")) {
		if described[text(name)] {
			delete(described, text(name))
			required = append(required, name)
		}
	}
	if len(required) == 0 {
		return node.without("required")
	}
	return node.with("required", list(required...))
}
