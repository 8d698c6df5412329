package acp

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// modelListBytes keeps a provider's whole list within one update.
const modelListBytes = 48 << 10

func modeChoices() []wire.Choice {
	return []wire.Choice{
		{Value: string(turn.ModeAsk), Name: "Ask", Description: "Reading and read-only commands are free; the rest asks"},
		{Value: string(turn.ModeAcceptEdits), Name: "Accept edits", Description: "Edits in the project are free too; other commands ask"},
		{Value: string(turn.ModePlan), Name: "Plan", Description: "Nothing changes"},
		{Value: string(turn.ModeAuto), Name: "Auto", Description: "Edits and sandboxed commands are free; new hosts ask"},
		{Value: string(turn.ModeUnrestricted), Name: "Unrestricted", Description: "No sandbox; only deny rules and protected files hold"},
	}
}

func effortChoices() []wire.Choice {
	choices := []wire.Choice{{Value: turn.DefaultEffort, Name: "Default effort"}}
	for _, effort := range turn.Efforts() {
		choices = append(choices, wire.Choice{Value: effort, Name: strings.ToUpper(effort[:1]) + effort[1:]})
	}
	return choices
}

func modelChoices(models []turn.ModelInfo, current string) []wire.Choice {
	mixed := slices.ContainsFunc(models, func(m turn.ModelInfo) bool { return m.Provider != models[0].Provider })
	var choices []wire.Choice
	room := modelListBytes
	for _, model := range models {
		choice := wire.Choice{Value: model.ID(), Name: clip.Line(model.Name, 120)}
		if mixed {
			choice.Name += " (" + model.Provider + ")"
		}
		room -= len(wire.Encode(choice)) + len(",")
		if room > 0 || choice.Value == current {
			choices = append(choices, choice)
		}
	}
	return choices
}

// listOptions returns the pickers of a session with those settings and models.
func listOptions(p protocol, settings turn.Settings, models []turn.ModelInfo) []wire.ConfigOption {
	options := []wire.ConfigOption{
		{ID: "mode", Name: "Mode", Category: "mode", Current: string(settings.Mode), Choices: modeChoices()},
		{ID: "model", Name: "Model", Category: "model", Current: settings.Model, Choices: modelChoices(models, settings.Model)},
		{ID: "effort", Name: "Effort", Category: "thought_level", Current: settings.Effort, Choices: effortChoices()},
	}
	for i, option := range options {
		option.Type = "select"
		options[i] = p.option(option)
	}
	return options
}

func (v *view) options() []wire.ConfigOption {
	engine := v.session.Engine()
	return listOptions(v.protocol, engine.Settings(), engine.Models())
}

func (v *view) sendOptions() {
	sendUpdate(v, v.id, wire.OptionsUpdate{Kind: wire.KindOptions, Options: v.options()})
}

// setOption changes a setting, and then calls confirm under the view's lock.
func (c *connection) setOption(params wire.SetOptionParams, confirm func(v *view, change turn.Settings)) error {
	v, err := c.view(params.SessionID)
	if err != nil {
		return err
	}
	change, err := readOption(params)
	if err != nil {
		return err
	}
	if err := v.session.Pick(c.work, change); err != nil {
		return err
	}
	v.locked(func() { confirm(v, change) })
	return nil
}

// readOption leaves it to the engine to judge the value.
func readOption(params wire.SetOptionParams) (turn.Settings, error) {
	var value string
	if json.Unmarshal(params.Value, &value) != nil || value == "" {
		return turn.Settings{}, wire.InvalidParams("value must be one of the option's values")
	}
	switch params.ConfigID {
	case "mode":
		return turn.Settings{Mode: turn.Mode(value)}, nil
	case "model":
		return turn.Settings{Model: value}, nil
	case "effort":
		return turn.Settings{Effort: value}, nil
	}
	return turn.Settings{}, wire.InvalidParams("there is no option %.40q; there are mode, model and effort", params.ConfigID)
}
