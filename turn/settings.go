package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/history"
)

// ErrBadSetting is wrapped by the error of a [Settings] value that is not on offer.
var ErrBadSetting = errors.New("no such choice")

// DefaultEffort is the effort that leaves the choice to the provider.
const DefaultEffort = "default"

// Settings are what the user can pick in a session.
type Settings struct {
	Mode Mode
	// Model is a [ModelInfo.ID].
	Model string
	// Effort is one of [Efforts], or [DefaultEffort].
	Effort string
}

// modelChoice is a session's model and what it has learned of models.
type modelChoice struct {
	source  *Agent // has the latest credentials
	current Model
	listed  []ModelInfo
	// windows holds, for each model that overflowed, the limit that its error named.
	windows []ModelInfo
}

func (c *modelChoice) choose(id string) error {
	switch {
	case id == "" || id == c.source.Model.Info().ID():
		c.current = c.source.Model
		return nil
	case c.source.Catalog == nil:
		return fmt.Errorf("%w: model %q", ErrBadSetting, id)
	}
	model, err := c.source.Catalog.Model(id)
	if err != nil {
		return fmt.Errorf("%w: model %q: %w", ErrBadSetting, id, err)
	}
	c.current = model
	return nil
}

// Settings returns the session's current settings.
func (e *Engine) Settings() Settings {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.settings()
}

func (e *Engine) settings() Settings {
	return Settings{
		Mode:   cmp.Or(Mode(e.picked.Mode), e.agent.Mode, ModeAsk),
		Model:  e.models.current.Info().ID(),
		Effort: cmp.Or(e.picked.Effort, e.agent.Effort, DefaultEffort),
	}
}

// Pick changes those settings that are not empty, and stores them.
// A mode holds from the next tool call, and a model or effort from the next turn.
func (e *Engine) Pick(change Settings) error {
	if change.Mode != "" && !slices.Contains(Modes(), change.Mode) {
		return fmt.Errorf("%w: mode %q is none of %v", ErrBadSetting, change.Mode, Modes())
	}
	if change.Effort != "" && change.Effort != DefaultEffort && !slices.Contains(Efforts(), change.Effort) {
		return fmt.Errorf("%w: effort %q is none of %v", ErrBadSetting, change.Effort, Efforts())
	}
	if err := e.pick(change); err != nil {
		return err
	}
	return e.log.Append()
}

func (e *Engine) pick(change Settings) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if change.Model != "" {
		if err := e.models.choose(change.Model); err != nil {
			return err
		}
	}
	e.picked = history.Settings{
		Mode:   cmp.Or(string(change.Mode), e.picked.Mode),
		Model:  cmp.Or(change.Model, e.picked.Model),
		Effort: cmp.Or(change.Effort, e.picked.Effort),
	}
	return e.log.Stage(history.Event{Settings: new(e.picked)})
}

// Reauthorize takes the models, and so the credentials, from a freshly configured agent.
func (e *Engine) Reauthorize(agent *Agent) error {
	if err := agent.validate(); err != nil {
		return err
	}
	e.takeModels(agent)
	return nil
}

// takeModels goes on with the agent's own model if the one that the user picked is no longer on offer.
func (e *Engine) takeModels(agent *Agent) {
	e.mu.Lock()
	e.models.source, e.models.current, e.secrets = agent, agent.Model, e.secrets.with(agent.Secrets)
	err := e.models.choose(e.picked.Model)
	e.mu.Unlock()
	if err != nil {
		e.notify(Notice{Warning: true, Text: fmt.Sprintf("This session goes on with %s: %v", agent.Model.Info().ID(), err)})
	}
}

// Models lists the models known so far, without using the network. The current one is among them.
func (e *Engine) Models() []ModelInfo {
	e.mu.Lock()
	defer e.mu.Unlock()
	models := slices.Clone(e.models.listed)
	for _, model := range []Model{e.models.source.Model, e.models.current} {
		if _, ok := findModel(models, model.Info()); !ok {
			models = slices.Insert(models, 0, model.Info())
		}
	}
	return models
}

// FetchModels asks the catalog for its list, which also gives context windows and prices.
func (e *Engine) FetchModels(ctx context.Context) {
	e.mu.Lock()
	catalog := e.models.source.Catalog
	e.mu.Unlock()
	if catalog == nil {
		return
	}
	listed, err := recovered(e.logger, func() ([]ModelInfo, error) { return catalog.List(ctx) })
	if err != nil {
		e.logger.Debug("the model list is incomplete", "error", e.redact(err.Error()))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.models.listed = listed
}

// describe fills in a model's info from its provider's list and its overflow errors.
func (e *Engine) describe(model Model) ModelInfo {
	info := model.Info()
	e.mu.Lock()
	defer e.mu.Unlock()
	if listed, ok := findModel(e.models.listed, info); ok {
		info.ContextWindow = cmp.Or(info.ContextWindow, listed.ContextWindow)
		info.Price = cmp.Or(info.Price, listed.Price)
	}
	if learned, ok := findModel(e.models.windows, info); ok {
		info.ContextWindow = min(cmp.Or(info.ContextWindow, learned.ContextWindow), learned.ContextWindow)
	}
	return info
}

func (e *Engine) learnWindow(model Model, tokens int) {
	info := model.Info()
	info.ContextWindow = tokens
	e.mu.Lock()
	defer e.mu.Unlock()
	others := slices.DeleteFunc(e.models.windows, func(m ModelInfo) bool { return m.ID() == info.ID() })
	e.models.windows = slices.Insert(others, 0, info)
}

func findModel(models []ModelInfo, wanted ModelInfo) (ModelInfo, bool) {
	for _, m := range models {
		if m.Provider == wanted.Provider && m.Name == wanted.Name {
			return m, true
		}
	}
	return ModelInfo{}, false
}
