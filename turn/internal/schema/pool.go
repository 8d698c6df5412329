package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxBranches bounds the references and alternatives that are pooled.
const maxBranches = 256

// pool gathers the properties of a schema's top, and of the references and alternatives there, into one object.
type pool struct {
	*cleaner
	names []string
	// forms holds each property's distinct schemas, cleaned.
	forms    map[string][]json.RawMessage
	required []json.RawMessage
	branches int
	fault    error // the first
}

func (p *pool) fail(err error) { p.fault = cmp.Or(p.fault, err) }

// add pools one schema. Binding is false inside an alternative, whose demands may not apply.
func (p *pool) add(raw json.RawMessage, binding bool) {
	p.branches++
	if p.branches > maxBranches {
		p.fail(fmt.Errorf("its schema has over %d alternatives", maxBranches))
		return
	}
	if !bytes.HasPrefix(raw, []byte("{")) && string(raw) != "null" {
		p.fail(errors.New("its schema is not a JSON object"))
		return
	}
	source := parse(raw)
	if binding {
		if kind := source.get("type"); kind != nil && !strings.Contains(strings.ToLower(string(kind)), `"object"`) {
			p.fail(errors.New("its input is not an object"))
		}
		p.required = append(p.required, elements(source.get("required"))...)
	}
	for _, property := range parse(source.get("properties")) {
		p.addProperty(property.key, property.value)
	}
	addTarget := func(target json.RawMessage) { p.add(target, binding) }
	if reference := text(source.get("$ref")); reference != "" && !p.follow(reference, addTarget) {
		p.fail(errors.New("its schema refers to itself, or to something that it doesn't hold"))
	}
	for _, part := range elements(source.get("allOf")) {
		p.add(part, binding)
	}
	for _, alternative := range slices.Concat(elements(source.get("anyOf")), elements(source.get("oneOf"))) {
		p.add(alternative, false)
	}
}

func (p *pool) addProperty(name string, raw json.RawMessage) {
	if string(raw) == "false" { // no value is allowed
		return
	}
	if raw[0] != '{' && string(raw) != "true" {
		p.fail(fmt.Errorf("the schema of its parameter %q is not an object", name))
	}
	if p.forms == nil {
		p.forms = make(map[string][]json.RawMessage)
	}
	forms, known := p.forms[name]
	if !known {
		p.names = append(p.names, name)
	}
	form := p.clean(raw, 1).encode()
	saysSomething := string(form) != "{}"
	if saysSomething && !slices.ContainsFunc(forms, func(other json.RawMessage) bool { return bytes.Equal(other, form) }) {
		forms = append(forms, form)
	}
	p.forms[name] = forms
}

// encodeProperties lets a property that was described in several ways take any of them.
func (p *pool) encodeProperties() json.RawMessage {
	var properties object
	for _, name := range p.names {
		switch forms := p.forms[name]; len(forms) {
		case 0:
			properties = append(properties, member{name, json.RawMessage("{}")})
		case 1:
			properties = append(properties, member{name, forms[0]})
		default:
			properties = append(properties, member{name, object{{"anyOf", list(forms...)}}.encode()})
		}
	}
	return properties.encode()
}
