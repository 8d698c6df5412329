// Package table holds what vendors publish of their models: windows, output limits, kinds of input and list prices.
//
// The table stays the text that it was linked as, and a look-up parses one row, so it costs nothing at launch.
package table

import (
	_ "embed" // for the table
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

//go:embed models.tsv
var rows string

// newerRows are for default models that came out after the dataset, which wins once it has them. The window, the
// limit and the first two prices are from the vendor's page on the model; the cache rates are the vendor's usual shares.
const newerRows = "\nanthropic\tclaude-sonnet-5-6\t1000000\t128000\ttext,image\t2\t10\t0.2\t2.5\n"

// Lookup returns the figures of a provider's model, or nil if the table has none.
// A model that is newer than the table never takes the figures of a relative.
func Lookup(provider, name string) *turn.ModelInfo {
	name = strings.TrimPrefix(name, "models/")
	if provider == "vertex" && strings.HasPrefix(name, "claude") {
		provider = "anthropic"
	}
	for _, candidate := range []string{name, Undated(name)} {
		for _, source := range []string{rows, newerRows} {
			if _, rest, found := strings.Cut(source, "\n"+provider+"\t"+candidate+"\t"); found {
				row, _, _ := strings.Cut(rest, "\n")
				return parse(provider, candidate, strings.Split(strings.TrimSpace(row), "\t"))
			}
		}
	}
	return nil
}

// Names returns a provider's models.
func Names(provider string) []string {
	var names []string
	for row := range strings.Lines(rows) {
		if rest, found := strings.CutPrefix(row, provider+"\t"); found {
			name, _, _ := strings.Cut(rest, "\t")
			names = append(names, name)
		}
	}
	return names
}

// Undated takes the date off the name of a snapshot, as in claude-haiku-4-5@20251001 or gpt-5-2025-08-07.
func Undated(name string) string {
	for _, layout := range []string{"-20060102", "@20060102", "-2006-01-02"} {
		start := max(len(name)-len(layout), 0)
		if _, err := time.Parse(layout, name[start:]); err == nil {
			return name[:start]
		}
	}
	return name
}

// parse reads the columns after a row's name. It returns nil if they are too few.
func parse(provider, name string, columns []string) *turn.ModelInfo {
	const beforePrices = 3
	if len(columns) < beforePrices+priceColumns {
		return nil
	}
	price := parsePrice(columns[beforePrices:], SearchFee(provider, name))
	return &turn.ModelInfo{
		ContextWindow:   number(columns[0]),
		MaxOutputTokens: number(columns[1]),
		TextOnly:        !strings.Contains(columns[2], "image"),
		Price:           &price,
	}
}

const priceColumns = 4

func parsePrice(columns []string, search history.Cost) turn.Price {
	price := turn.Price{
		Input: dollars(columns[0]), Output: dollars(columns[1]), CacheRead: dollars(columns[2]), CacheWrite: dollars(columns[3]),
		Search: search, List: true,
	}
	if tier := columns[priceColumns:]; len(tier) > priceColumns {
		price.Tier = &turn.Tier{Above: number(tier[0]), Price: parsePrice(tier[1:], search)}
	}
	return price
}

// SearchFee is the list price of one web search, beyond any free allowance. The dataset has none.
func SearchFee(provider, name string) history.Cost {
	const perThousand = history.Dollar / 1000
	switch {
	case provider == "anthropic", provider == "openai", provider == "vertex" && strings.HasPrefix(name, "claude"):
		return 10 * perThousand
	case strings.HasPrefix(name, "gemini-2."):
		return 35 * perThousand
	case strings.HasPrefix(name, "gemini-"):
		return 14 * perThousand
	}
	return 0
}

// number and dollars read a column. The script wrote it, and a test reads every row.
func number(column string) int {
	n, _ := strconv.Atoi(column)
	return n
}

func dollars(column string) history.Cost {
	amount, _ := strconv.ParseFloat(column, 64) // history.ParseCost would compile a pattern on the way to the first text
	return history.Cost(math.Round(amount * float64(history.Dollar)))
}
