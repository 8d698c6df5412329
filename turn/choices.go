package turn

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/history"
)

// choices holds what the user has picked in a session, and what the session has learned of models.
type choices struct {
	log      *history.Log
	defaults Settings

	mu      sync.Mutex // taken before the log's
	picked  history.Settings
	source  *Agent // has the latest credentials
	current Model
	listed  []ModelInfo
	// windows holds the limits that overflow errors and local servers have named.
	windows []ModelInfo
	// warnings holds what the user has been told of models.
	warnings []string
}

// newChoices has no model until takeModels is called.
func newChoices(agent *Agent, log *history.Log, picked history.Settings) *choices {
	defaults := Settings{Mode: cmp.Or(agent.Mode, ModeAsk), Effort: cmp.Or(agent.Effort, DefaultEffort)}
	return &choices{log: log, defaults: defaults, picked: picked}
}

func (c *choices) settings() Settings {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Settings{
		Mode:   cmp.Or(Mode(c.picked.Mode), c.defaults.Mode),
		Model:  c.current.Info().ID(),
		Effort: cmp.Or(c.picked.Effort, c.defaults.Effort),
	}
}

// forRun returns what a run that starts now works with. The effort is empty for the provider's default.
func (c *choices) forRun() (model, fallback Model, effort string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	effort = cmp.Or(c.picked.Effort, c.defaults.Effort)
	if effort == DefaultEffort {
		effort = ""
	}
	return c.current, c.source.Fallback, effort
}

func (c *choices) model() Model {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

func (c *choices) reviewModel() Model {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.source.Review.Model
}

func (c *choices) catalog() Catalog {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.source.Catalog
}

// pick stages the change under the lock, so that the log has changes in the order that they took effect.
func (c *choices) pick(change Settings) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change.Model != "" {
		model, err := modelOf(c.source, change.Model)
		if err != nil {
			return err
		}
		c.current = model
	}
	c.picked = history.Settings{
		Mode:   cmp.Or(string(change.Mode), c.picked.Mode),
		Model:  cmp.Or(change.Model, c.picked.Model),
		Effort: cmp.Or(change.Effort, c.picked.Effort),
	}
	return c.log.Stage(history.Event{Settings: new(c.picked)})
}

// restate stages what is picked, if the log says otherwise.
func (c *choices) restate(logged history.Settings) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.picked == logged {
		return nil
	}
	return c.log.Stage(history.Event{Settings: new(c.picked)})
}

// takeModels changes to an agent's models. If the one that the user picked is no longer
// on offer, it goes on with the agent's own and returns the reason.
func (c *choices) takeModels(agent *Agent) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.source = agent
	c.current = agent.Model
	model, err := modelOf(agent, c.picked.Model)
	if err == nil {
		c.current = model
	}
	return err
}

func modelOf(agent *Agent, id string) (Model, error) {
	switch {
	case id == "" || id == agent.Model.Info().ID():
		return agent.Model, nil
	case agent.Catalog == nil:
		return nil, fmt.Errorf("%w: model %q", ErrBadSetting, id)
	}
	model, err := agent.Catalog.Model(id)
	if err != nil {
		return nil, fmt.Errorf("%w: model %q: %w", ErrBadSetting, id, err)
	}
	return model, nil
}

func (c *choices) models() []ModelInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	models := slices.Clone(c.listed)
	for _, model := range []Model{c.source.Model, c.current} {
		if _, ok := findModel(models, model.Info()); !ok {
			models = slices.Insert(models, 0, model.Info())
		}
	}
	return models
}

// setListed takes a catalog's list. One that is incomplete only adds to what was known.
func (c *choices) setListed(listed []ModelInfo, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if complete {
		c.listed = listed
		return
	}
	for _, info := range listed {
		if _, known := findModel(c.listed, info); !known {
			c.listed = append(slices.Clip(c.listed), info)
		}
	}
}

// describe fills in a model's info from its provider's list, its published figures and the window that it turned out to have.
func (c *choices) describe(model Model) ModelInfo {
	info := model.Info()
	c.mu.Lock()
	defer c.mu.Unlock()
	listed, _ := findModel(c.listed, info)
	info = info.Completed(listed)
	if learned, ok := findModel(c.windows, info); ok {
		info.ContextWindow = min(cmp.Or(info.ContextWindow, learned.ContextWindow), learned.ContextWindow)
	}
	return info
}

func (c *choices) learnWindow(model Model, tokens int) {
	info := model.Info()
	info.ContextWindow = tokens
	c.mu.Lock()
	defer c.mu.Unlock()
	others := slices.DeleteFunc(c.windows, func(m ModelInfo) bool { return m.ID() == info.ID() })
	c.windows = slices.Insert(others, 0, info)
}

// isNews reports whether the user has yet to be given a warning, and notes that they now are.
func (c *choices) isNews(warning string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.warnings, warning) {
		return false
	}
	c.warnings = append(c.warnings, warning)
	return true
}

func findModel(models []ModelInfo, wanted ModelInfo) (ModelInfo, bool) {
	for _, m := range models {
		if m.Provider == wanted.Provider && m.Name == wanted.Name {
			return m, true
		}
	}
	return ModelInfo{}, false
}
