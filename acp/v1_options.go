package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/acpagent/acp-agent/acp/internal/rpc"
	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// This file has what version 1 adds to a session's options: modes, initial values, and a look at them beforehand.

func modesV1(current turn.Mode) *wire.Modes {
	modes := &wire.Modes{Current: string(current)}
	for _, choice := range modeChoices() {
		modes.Modes = append(modes.Modes, wire.Mode{ID: choice.Value, Name: choice.Name, Description: choice.Description})
	}
	return modes
}

func (c *connection) setOptionV1(request *rpc.Request) error {
	params, err := decodeSession[wire.SetOptionParams](request)
	if err != nil {
		return err
	}
	return c.setOption(params, func(v *view, change turn.Settings) {
		if change.Mode != "" {
			sendUpdate(v, v.id, wire.ModeUpdate{Kind: wire.KindMode, Current: string(change.Mode)})
		}
		request.Reply(wire.Encode(wire.OptionsUpdate{Options: v.options()}))
	})
}

func (c *connection) setModeV1(request *rpc.Request) error {
	params, err := decodeSession[wire.SetModeParams](request)
	if err != nil {
		return err
	}
	if params.ModeID == "" {
		return wire.InvalidParams("modeId is missing")
	}
	option := wire.SetOptionParams{SessionParams: params.SessionParams, ConfigID: "mode", Value: wire.Encode(params.ModeID)}
	return c.setOption(option, func(v *view, _ turn.Settings) {
		v.sendOptions()
		request.Reply(nil)
	})
}

// readInitialOptions refuses entries that are malformed or repeated, and skips those that name nothing here.
func readInitialOptions(entries []wire.SetOptionParams) ([]turn.Settings, error) {
	var changes []turn.Settings
	seen := make(map[string]bool)
	for i, entry := range entries {
		if entry.ConfigID == "" || !hasValueOfItsType(entry) {
			return nil, wire.InvalidParams("entry %d of configOptions needs a configId, and a value of its type", i+1)
		}
		if seen[entry.ConfigID] {
			return nil, wire.InvalidParams("configOptions has %.40q twice", entry.ConfigID)
		}
		seen[entry.ConfigID] = true
		if change, err := readOption(entry); err == nil {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func hasValueOfItsType(entry wire.SetOptionParams) bool {
	if entry.Type == "boolean" {
		return string(entry.Value) == "true" || string(entry.Value) == "false"
	}
	var text *string
	return json.Unmarshal(entry.Value, &text) == nil && text != nil
}

// previewOptionsV1 answers with the options that a session would open with. It opens and changes nothing.
func (c *connection) previewOptionsV1(request *rpc.Request) error {
	params, err := decode[wire.SetupParams](request)
	if err != nil {
		return err
	}
	if err := c.checkLogin(); err != nil {
		return err
	}
	for _, dir := range append(params.Directories, params.Cwd) {
		if !filepath.IsAbs(dir) {
			return wire.InvalidParams("%.200q is not an absolute path", dir)
		}
	}
	settings, models, err := c.settingsOf(params.SessionID)
	if err != nil {
		return err
	}
	request.Reply(wire.Encode(wire.SetupResult{Modes: modesV1(settings.Mode), Options: listOptions(c.protocol, settings, models)}))
	return nil
}

// settingsOf returns those of a session that is open or stored, or without an id those of a new one.
func (c *connection) settingsOf(sessionID string) (turn.Settings, []turn.ModelInfo, error) {
	if s, err := c.registry.Get(sessionID); err == nil {
		return s.Engine().Settings(), s.Engine().Models(), nil
	}
	picked, err := c.storedSettings(sessionID)
	if err != nil {
		return turn.Settings{}, nil, err
	}
	agent, err := c.server.sessionOptions().Agent()
	if err != nil {
		return turn.Settings{}, nil, err
	}
	if agent == nil || agent.Model == nil {
		return turn.Settings{}, nil, errors.New("the agent has no Model")
	}
	models := []turn.ModelInfo{agent.Model.Info()}
	if picked.Model != "" && picked.Model != models[0].ID() && agent.Catalog != nil {
		if model, err := agent.Catalog.Model(picked.Model); err == nil { // else the session goes on with the agent's own
			models = slices.Insert(models, 0, model.Info())
		}
	}
	return turn.Settings{
		Mode:   cmp.Or(turn.Mode(picked.Mode), agent.Mode, turn.ModeAsk),
		Model:  models[0].ID(),
		Effort: cmp.Or(picked.Effort, agent.Effort, turn.DefaultEffort),
	}, models, nil
}

// storedSettings returns what the user last picked in a retained session. A new one has nothing.
func (c *connection) storedSettings(sessionID string) (history.Settings, error) {
	if sessionID == "" {
		return history.Settings{}, nil
	}
	if !c.server.RetainHistory {
		return history.Settings{}, errNoSession(sessionID)
	}
	store := c.server.sessionOptions().Store
	if _, err := store.Stat(c.work, sessionID); err != nil {
		return history.Settings{}, err
	}
	events, err := store.Read(c.work, sessionID)
	for _, event := range slices.Backward(events) {
		if event.Settings != nil {
			return *event.Settings, err
		}
	}
	return history.Settings{}, err
}
