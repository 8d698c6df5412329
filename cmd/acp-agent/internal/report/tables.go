package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
)

func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = console.Safe(strings.NewReplacer("\t", " ", "\n", " ").Replace(row[i]))
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder can't fail
	return text.String()
}

// Session is a row of [Sessions].
type Session struct {
	history.Info
	// Open is set if an agent holds the session.
	Open bool `json:"open"`
	// State is "running", "waiting" or "ended". Detached says more, of a detached run.
	State    string `json:"state"`
	Detached string `json:"detached,omitempty"`
	// Unapplied is set if the session has left work in a private copy.
	Unapplied bool `json:"unapplied,omitempty"`
	// Match is the excerpt that a search found.
	Match string `json:"match,omitempty"`
}

// Sessions is a table of sessions. It shows the start of each id, which commands accept in place of the whole.
func Sessions(sessions []Session) string {
	width := distinctWidth(sessions)
	rows := [][]string{{"ID", "UPDATED", "DIRECTORY", "TITLE"}}
	for _, s := range sessions {
		name := clip.Line(title(s.Info), 60)
		if s.Detached != "" {
			name += " (" + clip.Line(s.Detached, 60) + ")"
		} else if s.Open {
			name += " (open)"
		}
		if s.Unapplied {
			name += " (not applied)"
		}
		if s.Match != "" {
			name, rows[0][3] = s.Match, "MATCH"
		}
		rows = append(rows, []string{clip.Head(s.ID, width), Time(s.Updated), s.Cwd, name})
	}
	return table(rows)
}

// distinctWidth is how much of the ids it takes to tell them apart.
func distinctWidth(sessions []Session) int {
	const shortest, whole = 8, 64
	for _, width := range []int{shortest, 13, 18} {
		seen := map[string]bool{}
		for _, s := range sessions {
			seen[clip.Head(s.ID, width)] = true
		}
		if len(seen) == len(sessions) {
			return width
		}
	}
	return whole
}

// Runs is a table of runs, each followed by its model calls. A count that wasn't reported is "?".
func Runs(runs []history.Run) string {
	rows := [][]string{{"STARTED", "RUN, AND ITS CALLS", "STATUS", "CALLS", "INPUT", "CACHED", "OUTPUT", "TIME", "COST"}}
	var total history.Run
	for _, run := range runs {
		status, took := string(run.Status), "-"
		if run.Reason != "" && run.Reason != status {
			status += " (" + run.Reason + ")"
		}
		if !run.Ended.IsZero() {
			took = run.Ended.Sub(run.Started).Round(time.Millisecond).String()
		}
		rows = append(rows, totalsRow(Time(run.Started), string(run.Origin), status, took, run))
		for _, call := range run.Receipts {
			rows = append(rows, []string{
				"", "  " + call.Role + " " + call.Provider + "/" + call.Model, call.Result, "", count(call.InputTokens), count(call.CacheReadTokens),
				count(call.OutputTokens), (time.Duration(call.DurationMS) * time.Millisecond).String(), cost(call.Cost),
			})
		}
		add(&total, run)
	}
	text := table(append(rows, totalsRow("total", "", "", "", total)))
	if total.UsageStatus == incomplete {
		text += "\n+ Some calls reported no usage, so the true figure may be higher.\n"
	}
	if total.ListPrice {
		text += "\nSome costs are at list price, which may not be what you pay.\n"
	}
	return text
}

const incomplete = "incomplete"

func add(total *history.Run, run history.Run) {
	total.Receipts = append(total.Receipts, run.Receipts...)
	total.ProviderCalls += run.ProviderCalls
	total.InputTokens += run.InputTokens
	total.CacheReadTokens += run.CacheReadTokens
	total.OutputTokens += run.OutputTokens
	if run.UsageStatus == incomplete {
		total.UsageStatus = incomplete
	}
	total.ListPrice = total.ListPrice || run.ListPrice
	if run.Cost != nil {
		if total.Cost == nil {
			total.Cost = new(history.Cost)
		}
		*total.Cost += *run.Cost
	}
}

func totalsRow(started, origin, status, took string, run history.Run) []string {
	more := ""
	if run.UsageStatus == incomplete {
		more = "+"
	}
	cached := strconv.Itoa(run.CacheReadTokens)
	if len(run.Receipts) > 0 && !slices.ContainsFunc(run.Receipts, func(call history.Attempt) bool { return call.CacheReadTokens != nil }) {
		cached = count(nil)
	}
	return []string{
		started, origin, status, strconv.Itoa(run.ProviderCalls), strconv.Itoa(run.InputTokens) + more,
		cached, strconv.Itoa(run.OutputTokens) + more, took, cost(run.Cost),
	}
}

func count(tokens *int) string {
	if tokens == nil {
		return "?"
	}
	return strconv.Itoa(*tokens)
}

func cost(amount *history.Cost) string {
	if amount == nil {
		return "-"
	}
	return "$" + amount.String()
}
