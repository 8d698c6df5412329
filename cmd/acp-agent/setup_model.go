package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/catalog"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/turn"
)

// askKeyAndModel goes round until a call works, or the user has had enough.
func (w *wizard) askKeyAndModel(ctx context.Context) error {
	for {
		err := w.attempt(ctx)
		if _, failed := errors.AsType[*turn.ModelError](err); !failed {
			return err
		}
		w.sayf("That didn't work: %v", err)
		question := "Try [a]gain, [s]ave anyway or [q]uit"
		if w.choice.Model == "" {
			question = "Try [a]gain or [q]uit"
		}
		answer, askErr := w.prompter.Ask(ctx, question+" [a]: ")
		answer = strings.ToLower(answer)
		switch {
		case ctx.Err() != nil:
			return askErr
		case askErr != nil || strings.HasPrefix(answer, "q"):
			return errors.New("the model could not be reached")
		case strings.HasPrefix(answer, "s") && w.choice.Model != "":
			return nil
		}
		w.flagged = config.Choice{}
		if err := w.askAddress(ctx); err != nil {
			return err
		}
	}
}

func (w *wizard) attempt(ctx context.Context) error {
	if err := w.askKey(ctx); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	models := catalog.New(w.settings, newClient)
	listed, err := models.At(w.endpoint, "").List(bounded)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isAuthFailure(err) && !w.listRefused:
		w.listRefused = true
		return err
	case err != nil:
		w.sayf("The models could not be listed: %v", err)
	}
	if err := w.askModel(ctx, listed); err != nil {
		return err
	}
	w.sayf("Trying one small call...")
	if _, err := tryModel(ctx, models.At(w.endpoint, w.choice.Model)); err != nil {
		return err
	}
	w.sayf("%s/%s answers.", w.choice.Provider, w.choice.Model)
	return nil
}

func (w *wizard) askKey(ctx context.Context) error {
	if w.flaggedAll() && keyIsFromVariable(w.endpoint) {
		return nil // it would override any other
	}
	question := "API key (hidden): "
	switch {
	case w.endpoint.Key != "":
		question = "API key (hidden; Enter keeps the one from " + w.endpoint.KeySource + "): "
	case w.endpoint.KeyCommand() != "":
		question = "API key (hidden; Enter takes it from api_key_command): "
	case w.endpoint.Ready() == nil:
		question = "API key (hidden; Enter for none): "
	}
	for {
		answer, err := w.prompter.AskSecret(ctx, question)
		if errors.Is(err, console.ErrNoAnswer) && w.flaggedAll() && w.endpoint.Ready() == nil {
			return nil // a script that has no key to give
		}
		if err != nil {
			return err
		}
		key, err := config.ParseKey(answer)
		err = cmp.Or(err, w.endpoint.Accepts(key))
		switch {
		case err != nil:
			w.sayf("That key %v.", err)
		case key != "":
			w.choice.Key = key
			w.endpoint.Key = key
			w.endpoint.KeySource = "before"
			return nil
		case w.endpoint.Ready() == nil:
			return nil
		default:
			w.sayf("%s needs a key.", w.endpoint.Name)
		}
	}
}

func (w *wizard) askModel(ctx context.Context, listed []turn.ModelInfo) error {
	if w.flagged.Model != "" {
		w.choice.Model = w.flagged.Model
		return nil
	}
	const mostShown = 30
	var names []string
	for _, info := range listed {
		names = append(names, info.Name)
	}
	shown := w.showModels(names, mostShown)
	searched := ""
	fallback := w.endpoint.DefaultModel
	if w.choice.Provider == w.settings.Provider {
		fallback = cmp.Or(w.settings.Model, fallback)
	}
	if len(names) == 1 && !slices.Contains(names, fallback) {
		fallback = names[0]
	}
	return w.ask(ctx, "Model", cmp.Or(w.choice.Model, fallback), func(answer string) error {
		answer = byNumber(answer, shown)
		matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !strings.Contains(strings.ToLower(name), strings.ToLower(answer))
		})
		switch {
		case answer == "":
			return errors.New("is no model: give a number or a name")
		case len(matches) > 0 && !slices.Contains(names, answer) && answer != searched && answer != fallback:
			shown = w.showModels(matches, mostShown)
			searched = answer
			return errors.New("is a part of these names: pick one, or type it again to use it as it is")
		}
		w.choice.Model = answer
		return nil
	})
}

func (w *wizard) showModels(names []string, most int) []string {
	shown := names[:min(len(names), most)]
	for i, name := range shown {
		w.sayf("%3d  %s", i+1, console.Line(name))
	}
	if len(names) > most {
		w.sayf("     and %d more; type a part of a name to search", len(names)-most)
	}
	return shown
}
