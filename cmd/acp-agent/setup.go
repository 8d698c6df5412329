package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
)

// wizard is the dialogue of `setup`. It changes endpoint as the user answers, and notes in choice what to save.
type wizard struct {
	*app
	prompter *console.Prompter
	settings *config.Settings
	endpoint config.Endpoint
	choice   config.Choice
	// listRefused lets a second attempt go on, since some keys may call models but not list them.
	listRefused bool
}

func (a *app) setup(ctx context.Context) error {
	settings, _ := a.load() // its faults are told at the end, if any are left
	if settings.File == "" {
		return usageErrorf("there is no place for a config file: set HOME, or name one with `--config`")
	}
	if err := config.Parses(settings.File); err != nil {
		return usageErrorf("%w\nMend the file or move it away, then run setup again.", err)
	}
	w := &wizard{app: a, prompter: console.NewPrompter(a.stdin, a.stdout), settings: settings}
	for _, step := range []func(context.Context) error{w.askProvider, w.askAddress, w.askKeyAndModel} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("%w; nothing was saved", err)
		}
	}
	if err := config.Save(settings.File, w.choice); err != nil {
		return err
	}
	w.sayf("\nSaved to %s, which only you can read.", settings.File)
	w.warnOfOverrides()
	w.sayf("Start a new session in your editor, or try: acp-agent run \"What is in this directory?\"")
	return nil
}

func (w *wizard) sayf(format string, args ...any) {
	fmt.Fprintln(w.stdout, console.Safe(fmt.Sprintf(format, args...)))
}

// ask repeats a question until accept takes the answer, which is fallback if the user gives none.
func (w *wizard) ask(ctx context.Context, question, fallback string, accept func(string) error) error {
	if fallback != "" {
		question += " [" + console.Line(fallback) + "]"
	}
	for {
		answer, err := w.prompter.Ask(ctx, question+": ")
		if err != nil {
			return err
		}
		if err = accept(cmp.Or(answer, fallback)); err == nil {
			return nil
		}
		w.sayf("That %v", err)
	}
}

// byNumber returns the item that the answer counts to, or else the answer.
func byNumber(answer string, items []string) string {
	if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(items) {
		return items[n-1]
	}
	return answer
}

func (w *wizard) askProvider(ctx context.Context) error {
	var names []string
	for i, e := range w.settings.Endpoints {
		note := cmp.Or(e.Address(), "an address that you give")
		if e.Key != "" {
			note += " (has a key)"
		}
		names = append(names, e.Name)
		w.sayf("%3d  %-18s %s", i+1, e.Name, note)
	}
	fallback := ""
	if slices.Contains(names, w.settings.Provider) {
		fallback = w.settings.Provider
	}
	return w.ask(ctx, "\nProvider", fallback, func(answer string) error {
		var known bool
		if w.endpoint, known = w.settings.Endpoint(strings.ToLower(byNumber(answer, names))); !known {
			return errors.New("is no number or name of the list" + config.Suggest(answer, names))
		}
		w.choice.Provider = w.endpoint.Name
		return nil
	})
}

func (w *wizard) askAddress(ctx context.Context) error {
	builtIn, _ := model.Lookup(w.endpoint.Name)
	if builtIn.NeedsKey && builtIn.BaseURL != "" && builtIn.BaseURL == w.endpoint.BaseURL {
		return nil
	}
	question, current := "Address", w.endpoint.Address()
	if current == "" && !builtIn.NeedsKey {
		question += ", such as http://localhost:8000/v1"
	}
	return w.ask(ctx, question, current, func(answer string) error {
		address, err := config.ParseBaseURL(answer)
		if err == nil && answer != current {
			if w.endpoint = w.endpoint.At(address); w.endpoint.Key == "" {
				w.choice.Key = ""
			}
		}
		if w.choice.BaseURL = w.endpoint.BaseURL; answer == current && current == builtIn.BaseURL {
			w.choice.BaseURL = ""
		}
		return err
	})
}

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
		switch answer = strings.ToLower(answer); {
		case ctx.Err() != nil:
			return askErr
		case askErr != nil || strings.HasPrefix(answer, "q"):
			return errors.New("the model could not be reached")
		case strings.HasPrefix(answer, "s") && w.choice.Model != "":
			return nil
		}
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
	listed, err := newClient(w.endpoint.Format, w.settings.ModelConfig(w.endpoint, "")).List(bounded)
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
	if err := tryModel(ctx, newClient(w.endpoint.Format, w.settings.ModelConfig(w.endpoint, w.choice.Model))); err != nil {
		return err
	}
	w.sayf("%s/%s answers.", w.choice.Provider, w.choice.Model)
	return nil
}

func (w *wizard) askKey(ctx context.Context) error {
	question := "API key (hidden): "
	if w.endpoint.Key != "" {
		question = "API key (hidden; Enter keeps the one from " + w.endpoint.KeySource + "): "
	} else if w.endpoint.Ready() == nil {
		question = "API key (hidden; Enter for none): "
	}
	for {
		answer, err := w.prompter.AskSecret(ctx, question)
		if err != nil {
			return err
		}
		key, err := config.ParseKey(answer)
		switch err = cmp.Or(err, w.endpoint.Accepts(key)); {
		case err != nil:
			w.sayf("That key %v.", err)
		case key != "":
			w.endpoint.Key, w.endpoint.KeySource, w.choice.Key = key, "before", key
			return nil
		case w.endpoint.Ready() == nil:
			return nil
		default:
			w.sayf("%s needs a key.", w.endpoint.Name)
		}
	}
}

func (w *wizard) askModel(ctx context.Context, listed []turn.ModelInfo) error {
	const mostShown = 30
	var names []string
	for _, info := range listed {
		names = append(names, info.Name)
	}
	shown, searched := w.showModels(names, mostShown), ""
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
			shown, searched = w.showModels(matches, mostShown), answer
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

// warnOfOverrides tells where the saved file won't have the effect that the user expects.
func (w *wizard) warnOfOverrides() {
	settings, err := w.load()
	if err != nil {
		w.sayf("Still to mend:\n%v", err)
	}
	endpoint, name, _ := settings.Main()
	switch {
	case endpoint.Name != w.choice.Provider || name != w.choice.Model || endpoint.BaseURL != w.endpoint.BaseURL:
		w.sayf("Note: a flag or a variable overrides the file, and selects %s/%s at %s.", endpoint.Name, name, endpoint.Address())
	case endpoint.Key != w.endpoint.Key:
		w.sayf("Note: the key from %s overrides this one wherever it is set.", endpoint.KeySource)
	case strings.HasSuffix(endpoint.KeySource, "_KEY") && w.choice.Key == "":
		w.sayf("Note: the key stays in %s, so the editor must have that variable too.", endpoint.KeySource)
	}
}

func isAuthFailure(err error) bool {
	failure, ok := errors.AsType[*turn.ModelError](err)
	return ok && failure.Kind == turn.FailureAuth
}

// tryModel makes one small call, or a few if the provider refuses a parameter. A failed call is a [*turn.ModelError].
func tryModel(ctx context.Context, m turn.Model) error {
	const timeout, attempts = 2 * time.Minute, 4
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, &turn.ModelError{Message: "no answer came within " + timeout.String()})
	defer cancel()
	request := turn.Request{Messages: []history.Message{history.UserMessage("Reply with the word ok.")}, MaxOutputTokens: 256}
	for attempt := 1; ; attempt++ {
		call, err := m.Prepare(request)
		if err == nil {
			_, err = call.Send(ctx, func(turn.Delta) {})
		}
		if failure, ok := errors.AsType[*turn.ModelError](err); !ok || failure.Kind != turn.FailureParameter || attempt == attempts {
			return err
		}
	}
}
