package acp

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// modelListBytes keeps a provider's whole list within one update.
const modelListBytes = 48 << 10

type configOption struct {
	ID       string   `json:"id,omitempty"`       // v1
	ConfigID string   `json:"configId,omitempty"` // v2
	Name     string   `json:"name"`
	Category string   `json:"category"`
	Type     string   `json:"type"`
	Current  string   `json:"currentValue"`
	Choices  []choice `json:"options"`
}

type choice struct {
	Value       string `json:"value"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// modeState repeats the mode option, for clients that don't know options.
type modeState struct {
	Current string `json:"currentModeId"`
	Modes   []mode `json:"availableModes"`
}

type mode struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

type optionsUpdate struct {
	Kind    string         `json:"sessionUpdate,omitempty"`
	Options []configOption `json:"configOptions"`
}

type modeUpdate struct {
	Kind    string `json:"sessionUpdate"`
	Current string `json:"currentModeId"`
}

func modeChoices() []choice {
	return []choice{
		{string(turn.ModeAsk), "Ask", "Reading is free; edits and commands ask"},
		{string(turn.ModeAcceptEdits), "Accept edits", "Edits in the project are free; commands ask"},
		{string(turn.ModePlan), "Plan", "Nothing changes"},
		{string(turn.ModeAuto), "Auto", "Edits and sandboxed commands are free"},
		{string(turn.ModeUnrestricted), "Unrestricted", "Nothing asks, and there is no sandbox"},
	}
}

func modesOf(current turn.Mode) *modeState {
	state := &modeState{Current: string(current)}
	for _, c := range modeChoices() {
		state.Modes = append(state.Modes, mode{ID: c.Value, Name: c.Name, Description: c.Description})
	}
	return state
}

func effortChoices() []choice {
	choices := []choice{{Value: turn.DefaultEffort, Name: "Default effort"}}
	for _, effort := range turn.Efforts() {
		choices = append(choices, choice{Value: effort, Name: strings.ToUpper(effort[:1]) + effort[1:]})
	}
	return choices
}

func modelChoices(models []turn.ModelInfo, current string) []choice {
	mixed := slices.ContainsFunc(models, func(m turn.ModelInfo) bool { return m.Provider != models[0].Provider })
	var choices []choice
	room := modelListBytes
	for _, model := range models {
		c := choice{Value: model.ID(), Name: clip.Line(model.Name, 120)}
		if mixed {
			c.Name += " (" + model.Provider + ")"
		}
		if room -= len(encode(c)) + len(","); room > 0 || c.Value == current {
			choices = append(choices, c)
		}
	}
	return choices
}

func (v *view) options() []configOption {
	engine := v.session.Engine()
	settings := engine.Settings()
	options := []configOption{
		{ID: "mode", Name: "Mode", Category: "mode", Current: string(settings.Mode), Choices: modeChoices()},
		{ID: "model", Name: "Model", Category: "model", Current: settings.Model, Choices: modelChoices(engine.Models(), settings.Model)},
		{ID: "effort", Name: "Effort", Category: "thought_level", Current: settings.Effort, Choices: effortChoices()},
	}
	for i := range options {
		option := &options[i]
		if option.Type = "select"; v.conn.version == 2 {
			option.ID, option.ConfigID = "", option.ID
		}
	}
	return options
}

func (v *view) sendOptions() {
	sendUpdate(v, v.id, optionsUpdate{Kind: "config_option_update", Options: v.options()})
}

type setOptionParams struct {
	sessionParams
	ConfigID string          `json:"configId"`
	Value    json.RawMessage `json:"value"`
}

func (c *connection) setConfigOption(request *Request) error {
	params, err := decodeSession[setOptionParams](request)
	if err != nil {
		return err
	}
	v, err := c.view(params.SessionID)
	if err != nil {
		return err
	}
	var value string
	if json.Unmarshal(params.Value, &value) != nil || value == "" {
		return invalidParams("value must be one of the option's values")
	}
	var change turn.Settings
	switch params.ConfigID {
	case "mode":
		change.Mode = turn.Mode(value)
	case "model":
		change.Model = value
	case "effort":
		change.Effort = value
	default:
		return invalidParams("there is no option %.40q; there are mode, model and effort", params.ConfigID)
	}
	return v.pick(change, func() {
		if change.Mode != "" && c.version == 1 {
			sendUpdate(v, v.id, modeUpdate{Kind: "current_mode_update", Current: value})
		}
		request.Reply(encode(optionsUpdate{Options: v.options()}))
	})
}

type setModeParams struct {
	sessionParams
	ModeID string `json:"modeId"`
}

func (c *connection) setMode(request *Request) error {
	params, err := decodeSession[setModeParams](request)
	if err != nil {
		return err
	}
	v, err := c.view(params.SessionID)
	if err != nil {
		return err
	}
	if params.ModeID == "" {
		return invalidParams("modeId is missing")
	}
	return v.pick(turn.Settings{Mode: turn.Mode(params.ModeID)}, func() {
		v.sendOptions()
		request.Reply(emptyResult)
	})
}

// pick changes a setting, and then calls confirm under the view's lock.
func (v *view) pick(change turn.Settings, confirm func()) error {
	if err := v.session.Engine().Pick(change); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	confirm()
	return nil
}
