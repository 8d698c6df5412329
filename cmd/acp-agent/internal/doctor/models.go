package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptrace"
	"slices"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/catalog"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
)

func (c *checkup) checkKey() finding {
	endpoint, _, err := c.Settings.Main()
	whose := endpoint.Name
	if !isSought(endpoint) {
		whose += " at " + endpoint.Address()
	}
	switch {
	case catalog.IsAuthFailure(err) || endpoint.Ready() != nil:
		return finding{failed, err.Error(), ""}
	case endpoint.KeyCommand() != "":
		return finding{passed, "from api_key_command, for " + whose, ""}
	case endpoint.Key == "":
		return finding{passed, "none is set for " + whose, ""}
	}
	return finding{passed, fmt.Sprintf("from %s, for %s", endpoint.KeySource, whose), ""}
}

// isSought reports whether only a call shows an endpoint's address: without a base_url, llama.cpp is looked for on two ports.
func isSought(endpoint catalog.Endpoint) bool {
	llama, _ := model.Lookup("llama.cpp")
	return endpoint.BaseURL == llama.BaseURL
}

func (c *checkup) checkModels(ctx context.Context) {
	models := c.Settings.Catalog()
	main, err := models.Main()
	answer, response := c.checkModel(ctx, main, err)
	c.report(ctx, "model", answer)
	if answer.grade == passed {
		c.report(ctx, "window", checkWindow(c.describe(ctx, models, main), response))
	}
	if answer.grade != failed {
		if price := main.Info().Completed(turn.ModelInfo{}).Price; price != nil && price.List {
			c.report(ctx, "prices", checkTable(model.TableDate(), time.Now()))
		}
		c.checkCostCap(ctx, models, main, response)
	}
	for _, other := range []struct{ subject, reference string }{{"fallback", c.Settings.FallbackModel}, {"review", c.Settings.ReviewModel}} {
		if other.reference == "" {
			continue
		}
		client, err := models.Find(other.reference)
		answer, response := c.checkModel(ctx, client, err)
		c.report(ctx, other.subject, answer)
		if answer.grade != failed {
			c.checkCostCap(ctx, models, client, response)
		}
	}
	for _, reference := range c.Settings.Models {
		if _, err := models.Find(reference); err != nil {
			c.report(ctx, "models", finding{warned, reference + " is left out of the picker", err.Error()})
		}
	}
}

// checkModel calls the client, unless err says why there is none.
func (c *checkup) checkModel(ctx context.Context, client catalog.Client, err error) (finding, turn.Response) {
	if err != nil {
		return finding{failed, err.Error(), ""}, turn.Response{}
	}
	id := client.Info().ID()
	if c.Offline {
		return finding{skipped, id + " was not called", ""}, turn.Response{}
	}
	var where string
	if endpoint, _ := c.Settings.Endpoint(client.Info().Provider); isSought(endpoint) {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(address string) { where = " at " + address }})
	}
	response, err := catalog.Try(ctx, client)
	if err != nil {
		return finding{failed, id + ": " + err.Error(), c.remedyFor(ctx, client, err)}, response
	}
	return finding{passed, id + " answers" + where, ""}, response
}

func (c *checkup) remedyFor(ctx context.Context, client catalog.Client, err error) string {
	info := client.Info()
	if catalog.IsAuthFailure(err) {
		if endpoint, _ := c.Settings.Endpoint(info.Provider); endpoint.KeyCommand() != "" {
			return "Check that api_key_command prints a valid key, and needs no terminal."
		}
		return "Replace the key; `acp-agent setup` asks for one."
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	listed, _ := client.List(ctx) // only for a better remedy
	var names []string
	for _, each := range listed {
		names = append(names, each.Name)
	}
	if len(names) > 0 && !slices.Contains(names, info.Name) {
		return "`acp-agent setup` lists the provider's models, and this is not among them" + config.Suggest(info.Name, names)
	}
	return "Check base_url and model, and that the server is up; `acp-agent setup` asks for both."
}

// describe returns what a session would know of a model.
func (c *checkup) describe(ctx context.Context, models *catalog.Catalog, client catalog.Client) turn.ModelInfo {
	info := client.Info()
	if !c.Offline {
		listed, _ := models.List(ctx) // it has the models of the settings, even if the provider has no list
		if i := slices.IndexFunc(listed, func(m turn.ModelInfo) bool { return m.ID() == info.ID() }); i >= 0 {
			return info.Completed(listed[i])
		}
	}
	return info.Completed(turn.ModelInfo{})
}

func checkWindow(info turn.ModelInfo, response turn.Response) finding {
	window := info.ContextWindow
	if given := response.ContextWindow; given > 0 {
		window = min(cmp.Or(window, given), given)
	}
	switch {
	case len(response.Warnings) > 0:
		return finding{warned, strings.Join(response.Warnings, "\n"), ""}
	case window == 0:
		return finding{warned, "not known, so the editor shows no meter, and compaction waits for an overflow error",
			"Set context_window to the model's, in tokens."}
	}
	return finding{passed, fmt.Sprintf("%d tokens", window), ""}
}

// checkTable warns of list prices that have had time to change.
func checkTable(made, now time.Time) finding {
	const oldAfterDays = 90
	text := "from the built-in table of " + made.Format(time.DateOnly)
	if days := int(now.Sub(made).Hours() / 24); days > oldAfterDays {
		return finding{warned, fmt.Sprintf("%s, which is %d days old, so costs and max_session_cost may be off", text, days),
			"Update acp-agent, or put today's price under [prices] in the config file."}
	}
	return finding{passed, text, ""}
}

// checkCostCap says whether max_session_cost, if it is set, can limit a model. The response is zero if there was no call.
func (c *checkup) checkCostCap(ctx context.Context, models *catalog.Catalog, client catalog.Client, response turn.Response) {
	if c.Settings.Budget.SessionCost == 0 {
		return
	}
	info := c.describe(ctx, models, client)
	result := finding{passed, "max_session_cost limits " + info.ID(), ""}
	switch price := info.Price; {
	case response.Usage.Cost != nil:
		result.text += ", whose provider reports each call's cost"
	case price != nil:
		kind := "price"
		if price.List {
			kind = "list price"
		}
		result.text += fmt.Sprintf(", at a %s of $%v in and $%v out for a million tokens", kind, price.Input, price.Output)
	default:
		result = finding{warned, "max_session_cost can't limit " + info.ID() + ", and so stops a run: no price is known for it",
			fmt.Sprintf("Add [prices.%q] to the config file, or set max_session_tokens.", info.ID())}
		if c.Offline {
			result.text += ", unless its provider gives one"
		}
	}
	c.report(ctx, "cost", result)
}
