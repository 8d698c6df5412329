package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console/styled"
)

// values are a form's answers, by the names of its fields.
type values map[string]json.RawMessage

// Fill has the user answer the model's question, or fill in a form field by field. Ctrl-D declines.
func (v *View) Fill(ctx context.Context, form client.Form, asker Asker) (client.FormAnswer, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(form.Schema, &schema); err != nil {
		return client.FormAnswer{}, fmt.Errorf("the form can't be read: %w", err)
	}
	v.asking.Lock()
	defer v.asking.Unlock()
	defer v.pause(func() {
		if call, _ := v.calls.Get(v.lastCall); Line(call.Title) != Line(form.Message) {
			v.printWords(styled.Bold, form.Message)
		}
	})()

	fill := fillFields
	if isQuestion(&schema) {
		fill = answerQuestion
	}
	content, err := fill(ctx, &schema, asker)
	switch {
	case errors.Is(err, ErrNoAnswer):
		return client.FormAnswer{Action: "decline"}, nil
	case err != nil:
		return client.FormAnswer{Action: "cancel"}, nil // the question was withdrawn
	}
	return client.FormAnswer{Action: "accept", Content: content}, nil
}

// isQuestion knows the form of the model's question: an answer, and perhaps a choice in place of it.
func isQuestion(form *jsonschema.Schema) bool {
	names := strings.Join(slices.Sorted(maps.Keys(form.Properties)), " ")
	answer := form.Properties["answer"]
	return (names == "answer" || names == "answer choice") && len(form.Required) == 0 &&
		answer != nil && answer.Type == "string" && len(choicesOf(answer)) == 0
}

// Question reports whether a form is the model's question, and returns the titles of its choices.
func Question(form client.Form) (choices []string, ok bool) {
	var schema jsonschema.Schema
	if json.Unmarshal(form.Schema, &schema) != nil || !isQuestion(&schema) {
		return nil, false
	}
	for _, choice := range choicesOf(schema.Properties["choice"]) {
		choices = append(choices, choice.title)
	}
	return choices, true
}

func answerQuestion(ctx context.Context, form *jsonschema.Schema, asker Asker) (values, error) {
	choices := choicesOf(form.Properties["choice"])
	prompt := "  Your answer, or Enter for none: "
	if len(choices) > 0 {
		prompt = menu(choices) + "  A number, your own answer, or Enter for none: "
	}
	reply, err := asker.Ask(ctx, prompt)
	if err != nil || reply == "" {
		return nil, cmp.Or(err, ErrNoAnswer)
	}
	if value, ok := pick(choices, reply); ok {
		return values{"choice": value}, nil
	}
	return values{"answer": encode(reply)}, nil
}

// fillFields asks for the required fields first, and again for one whose answer doesn't fit. Nothing is sent without a yes.
func fillFields(ctx context.Context, form *jsonschema.Schema, asker Asker) (values, error) {
	content := values{}
	asked := map[string]bool{}
	for _, name := range append(slices.Clone(form.Required), slices.Sorted(maps.Keys(form.Properties))...) {
		field := form.Properties[name]
		if field == nil || asked[name] {
			continue
		}
		asked[name] = true
		required := slices.Contains(form.Required, name)
		for prompt := fieldPrompt(name, field, required); ; {
			reply, err := asker.Ask(ctx, prompt)
			if err != nil {
				return nil, err
			}
			value, err := readField(field, reply)
			if err == nil && value == nil && required {
				err = errors.New("it is required")
			}
			if err == nil {
				if value != nil {
					content[name] = value
				}
				break
			}
			prompt = "  That won't do: " + Line(err.Error()) + ". Try again, or decline with Ctrl-D: "
		}
	}
	for {
		reply, err := asker.Ask(ctx, "  Accept? [y]es, [n]o: ")
		yes, known := yesOrNo(reply)
		switch {
		case err != nil || known && !yes:
			return nil, cmp.Or(err, ErrNoAnswer)
		case yes:
			return content, nil
		}
	}
}

func fieldPrompt(name string, field *jsonschema.Schema, required bool) string {
	choices := choicesOf(field)
	var hints []string
	switch {
	case field.Type == "array":
		hints = append(hints, "numbers, with commas between")
	case len(choices) > 0:
		hints = append(hints, "its number")
	case field.Type == "boolean":
		hints = append(hints, "y or n")
	case field.Type != "string" || field.Format != "":
		hints = append(hints, Line(cmp.Or(field.Format, field.Type)))
	}
	if field.Default != nil {
		hints = append(hints, "Enter for "+Line(string(field.Default)))
	} else if !required {
		hints = append(hints, "Enter to skip")
	}
	prompt := menu(choices) + "  " + Line(cmp.Or(field.Title, name))
	if field.Description != "" {
		prompt = "  " + Line(field.Description) + "\n" + prompt
	}
	if len(hints) > 0 {
		prompt += " (" + strings.Join(hints, "; ") + ")"
	}
	return prompt + ": "
}

// readField returns the value that a reply stands for, which is nil for a field that is left out.
func readField(field *jsonschema.Schema, reply string) (value json.RawMessage, err error) {
	choices := choicesOf(field)
	switch {
	case reply == "":
		return field.Default, nil
	case len(choices) > 0:
		replies := []string{reply}
		if field.Type == "array" {
			replies = strings.Split(reply, ",")
		}
		var picked []json.RawMessage
		for _, reply := range replies {
			var ok bool
			if value, ok = pick(choices, strings.TrimSpace(reply)); !ok {
				return nil, fmt.Errorf("the choices are 1 to %d", len(choices))
			}
			picked = append(picked, value)
		}
		if field.Type == "array" {
			value = encode(picked)
		}
	case field.Type == "boolean":
		yes, known := yesOrNo(reply)
		if !known {
			return nil, errors.New("it takes y or n")
		}
		value = encode(yes)
	case field.Type == "number" || field.Type == "integer":
		value = json.RawMessage(reply)
	default:
		value = encode(reply)
	}

	var decoded any // as the validator takes it
	if json.Unmarshal(value, &decoded) != nil {
		return nil, errors.New("it takes a number")
	}
	// A form has only these rules. If its pattern is beyond the validator, whoever asked will judge the answer.
	limits := jsonschema.Schema{
		Type: field.Type, Pattern: field.Pattern, Minimum: field.Minimum, Maximum: field.Maximum,
		MinLength: field.MinLength, MaxLength: field.MaxLength, MinItems: field.MinItems, MaxItems: field.MaxItems,
	}
	if rules, err := limits.Resolve(nil); err == nil {
		if err := rules.Validate(decoded); err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
		}
	}
	return value, nil
}

// choice is one of the values that a field may have.
type choice struct {
	title string
	value json.RawMessage
}

func choicesOf(field *jsonschema.Schema) (choices []choice) {
	if field == nil {
		return nil
	}
	for _, value := range field.Enum {
		choices = append(choices, choice{fmt.Sprint(value), encode(value)})
	}
	for _, titled := range slices.Concat(field.OneOf, field.AnyOf) {
		if titled != nil && titled.Const != nil {
			choices = append(choices, choice{cmp.Or(titled.Title, fmt.Sprint(*titled.Const)), encode(*titled.Const)})
		}
	}
	return append(choices, choicesOf(field.Items)...)
}

func menu(choices []choice) string {
	var text strings.Builder
	for i, choice := range choices {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, Line(choice.title))
	}
	return text.String()
}

// pick finds a choice by its title, or else by its number. So among the choices 2, 4 and 8, "2" is the first.
func pick(choices []choice, reply string) (value json.RawMessage, ok bool) {
	if i := slices.IndexFunc(choices, func(c choice) bool { return strings.EqualFold(c.title, reply) }); i >= 0 {
		return choices[i].value, true
	}
	if number, _ := strconv.Atoi(reply); 1 <= number && number <= len(choices) {
		return choices[number-1].value, true
	}
	return nil, false
}

func yesOrNo(reply string) (yes, known bool) {
	reply = strings.ToLower(reply)
	yes = reply == "y" || reply == "yes"
	return yes, yes || reply == "n" || reply == "no"
}

func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // each is a plain value, or came from JSON
	return encoded
}
