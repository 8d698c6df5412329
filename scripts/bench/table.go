package main

import (
	"fmt"
	"math"
	"runtime"
	"strings"
)

// The columns of the table.
const (
	ready = iota
	firstText
	oneTurn
	oneCommand
	longAnswer
	cancel
	exit
	memory
	sessionMemory
	firstRequest
	columnCount
)

// figures holds a value for each column. Less is better in all of them.
type figures [columnCount]float64

type row struct {
	name    string
	ours    bool
	figures figures
}

type column struct{ title, unit, meaning string }

func columns() [columnCount]column {
	return [...]column{
		ready:         {"Ready", "ms", "from launch to the answer of `session/new`"},
		firstText:     {"First text", "ms", "from launch to the first text of the first answer"},
		oneTurn:       {"Turn", "ms", fmt.Sprintf("one prompt and its short answer, the median of %d", turns)},
		oneCommand:    {"Command", "ms", fmt.Sprintf("each of %d short commands in one turn, with its model call and any question (n/a if they didn't run)", commands)},
		longAnswer:    {"Long answer", "ms", fmt.Sprintf("a turn whose answer has %d deltas (n/a if text was lost or doubled)", deltas)},
		cancel:        {"Cancel", "ms", "from `session/cancel` to the prompt's answer, with the model stalled"},
		exit:          {"Exit", "ms", fmt.Sprintf("from closing stdin mid-turn until all its processes have ended (never: not within %v)", exitLimit)},
		memory:        {"Memory", "MB", "the proportional set size of all its processes after one turn (Linux only)"},
		sessionMemory: {"Per session", "MB", fmt.Sprintf("the memory added by each of %d more sessions with one turn (noisy)", extraSessions)},
		firstRequest:  {"First request", "KB", "the size of the first model request, whose system prompt and tools are sent with every call"},
	}
}

// table renders the rows, their comparison and a legend as Markdown.
func table(rows []row, runs int) string {
	var out strings.Builder
	line := func(first string, cell func(c int) string) {
		out.WriteString("| " + first + " |")
		for c := range columnCount {
			out.WriteString(" " + cell(c) + " |")
		}
		out.WriteString("\n")
	}
	columns := columns()
	line("Agent", func(c int) string { return columns[c].title })
	line("---", func(int) string { return "---:" })
	for _, row := range rows {
		line(row.name, func(c int) string { return format(row.figures[c], columns[c].unit) })
	}
	if len(rows) > 1 && rows[0].ours {
		line("best other ÷ "+rows[0].name, func(c int) string { return ratio(rows, c) })
	}
	fmt.Fprintf(&out, "\nMedians of %d runs on %s/%s with %d CPUs.\n\n", runs, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, column := range columns {
		fmt.Fprintf(&out, "- **%s**: %s.\n", column.title, column.meaning)
	}
	return out.String()
}

func format(value float64, unit string) string {
	switch {
	case math.IsNaN(value):
		return "n/a"
	case math.IsInf(value, 1):
		return "never"
	}
	return fmt.Sprintf("%.1f %s", value, unit)
}

// ratio compares the first row with the best of the others.
func ratio(rows []row, c int) string {
	best := math.Inf(1)
	for _, other := range rows[1:] {
		if other.figures[c] < best { // never true of NaN
			best = other.figures[c]
		}
	}
	times := best / rows[0].figures[c]
	if math.IsNaN(times) || math.IsInf(times, 0) {
		return "n/a"
	}
	return fmt.Sprintf("%.1f×", times)
}
