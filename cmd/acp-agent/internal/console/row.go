package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console/styled"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/markdown"
)

const (
	dot = " · "
	// So many lines of a running command, or of the model's reasoning, are shown, from the last tailBytes of it.
	outputLines, thoughtLines, tailBytes = 6, 2, 4 << 10
	// bytesPerToken estimates what has streamed since the agent last counted.
	bytesPerToken = 4
)

// Row is the live line of one session: what it is doing, for how long, its tokens and its cost.
// Its methods may be called concurrently.
type Row struct {
	screen *Screen // whose lock guards the rest
	label  string

	started time.Time
	// ending says how the session ended, once it has, and took how long it ran.
	ending string
	took   time.Duration

	activity string
	thought  string
	calls    []client.ToolCall // those that haven't ended
	plan     []client.PlanStep
	context  client.ContextUsage
	streamed int // bytes since context was reported
}

// AddRow shows a line for one of several sessions that run at once, such as an attempt. While there are any,
// they take the place of the one turn's state.
func (s *Screen) AddRow(label string, started time.Time) *Row {
	s.mu.Lock()
	defer s.mu.Unlock()
	row := &Row{screen: s, label: Line(label), started: started}
	s.rows = append(s.rows, row)
	s.redraw()
	return row
}

// Update takes any update of the row's session.
func (r *Row) Update(update client.Update) {
	r.screen.mu.Lock()
	defer r.screen.mu.Unlock()
	r.apply(update)
	r.screen.redraw()
}

// End says in a few words how the session ended, and after how long. Once all rows have ended, they move to the scrollback.
func (r *Row) End(ending string, took time.Duration) {
	s := r.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	r.ending, r.took = cmp.Or(Line(ending), "ended"), took
	s.redraw()
	if slices.ContainsFunc(s.rows, func(row *Row) bool { return row.ending == "" }) {
		return
	}
	for _, row := range s.rows {
		s.add(work, row.line(tailBytes))
	}
	s.rows = nil
}

func (r *Row) apply(update client.Update) {
	switch update.Kind {
	case client.KindThought:
		r.activity = "Thinking"
		r.thought = clip.Tail(r.thought+update.Text, tailBytes)
		r.streamed += len(update.Text)
	case client.KindMessage:
		r.activity, r.thought = "Answering", ""
		r.streamed += len(update.Text)
	case client.KindPlan:
		r.plan = update.Plan
	case client.KindContext:
		r.context, r.streamed = *update.Context, 0
	case client.KindToolCall:
		r.activity, r.thought = "", ""
		news := update.ToolCall
		i := slices.IndexFunc(r.calls, func(call client.ToolCall) bool { return call.ID == news.ID })
		if i < 0 {
			i = len(r.calls)
			r.calls = append(r.calls, client.ToolCall{ID: news.ID})
		}
		call := &r.calls[i]
		call.Title = cmp.Or(news.Title, call.Title)
		call.Kind = cmp.Or(news.Kind, call.Kind)
		call.Status = cmp.Or(news.Status, call.Status)
		call.Text = cmp.Or(news.Text, call.Text)
		if call.Status != "pending" && call.Status != "in_progress" {
			r.calls = slices.Delete(r.calls, i, i+1)
		}
	}
}

// current returns the call that started last, or else the one that waits first.
func (r *Row) current() client.ToolCall {
	for _, call := range slices.Backward(r.calls) {
		if call.Status == "in_progress" {
			return call
		}
	}
	if len(r.calls) > 0 {
		return r.calls[0]
	}
	return client.ToolCall{}
}

// line shortens what is happening, so that the figures always fit.
func (r *Row) line(width int) string {
	color := r.screen.color
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	took := cmp.Or(r.took, time.Since(r.started))
	mark := color.Paint(styled.Cyan, string(spinner[int(took/tickTime)%len(spinner)]))
	if r.ending != "" {
		mark = "•"
	}
	doing := cmp.Or(r.ending, shownTitle(r.current()), r.activity, "Waiting for the model")
	if r.label != "" {
		doing = r.label + ": " + doing
	}
	figures := dot + strings.Join(append([]string{Elapsed(took)}, r.figures()...), dot)
	return mark + " " + ansi.Truncate(doing, max(width-2-ansi.StringWidth(figures), 10), "…") + color.Paint(styled.Faint, figures)
}

// figures gives the tokens in the model's context, and the session's cost, as far as they are known.
func (r *Row) figures() (parts []string) {
	tokens := r.context.Used + r.streamed/bytesPerToken
	switch {
	case r.context.Size > 0:
		parts = append(parts, fmt.Sprintf("%s of %s tokens", Count(tokens), Count(r.context.Size)))
	case tokens > 0:
		parts = append(parts, "~"+Count(tokens)+" tokens written")
	}
	if r.context.Currency == "USD" {
		parts = append(parts, Dollars(r.context.Cost))
	}
	return parts
}

// output returns the last lines of the running command, or of the model's reasoning.
func (r *Row) output() []string {
	var lines []string
	if call := r.current(); call.Kind == "execute" && call.Status == "in_progress" {
		code, rest := markdown.CutBlock(call.Text)
		if text := strings.TrimRight(clip.Tail(code+rest, tailBytes), "\r\n"); text != "" {
			lines = strings.Split(styled.ExpandTabs(Safe(asPrinted(text))), "\n")
		}
		lines = lines[max(len(lines)-outputLines, 0):]
	} else if thought := Line(r.thought); thought != "" {
		width, _ := r.screen.size()
		lines = styled.Wrap(thought, width-3)
		lines = append([]string{""}, lines[max(len(lines)-thoughtLines, 0):]...)
	}
	for i, line := range lines {
		lines[i] = "  " + r.screen.color.Paint(styled.Faint, line)
	}
	return lines
}

// asPrinted drops a command's colours, and all but the last state of a line that it redraws, such as a progress bar.
func asPrinted(output string) string {
	lines := strings.Split(ansi.Strip(output), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}

// planLines returns at most limit steps, from the last one that is done.
func (r *Row) planLines(limit int) (lines []string) {
	next := slices.IndexFunc(r.plan, func(step client.PlanStep) bool { return step.Status != "completed" })
	first := max(min(next-1, len(r.plan)-limit), 0)
	for _, step := range r.plan[first:min(first+limit, len(r.plan))] {
		style := styled.Faint
		if step.Status == "in_progress" {
			style = styled.Plain
		}
		lines = append(lines, r.screen.color.Paint(style, stepLine(step)))
	}
	return lines
}

// Elapsed writes a time to the second, as in 2m05s.
func Elapsed(d time.Duration) string {
	if seconds := int(d.Seconds()); seconds >= 60 && d < time.Hour {
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	}
	return d.Truncate(time.Second).String()
}

// Count writes a number shortly, as in 18.2k.
func Count(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/1e3), ".0") + "k"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/1e6), ".0") + "M"
}

// Dollars writes a cost in cents, or more finely if it is less than one.
func Dollars(cost float64) string {
	if 0 < cost && cost < 0.01 {
		return fmt.Sprintf("$%.4f", cost)
	}
	return fmt.Sprintf("$%.2f", cost)
}
