package session

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

func (s *Session) help(context.Context, string) (turn.Reply, error) {
	var out strings.Builder
	for _, command := range s.Commands() {
		fmt.Fprintf(&out, "- `/%s`: %s\n", command.Name, clip.Line(command.Description, 160))
	}
	return turn.Reply{Text: out.String()}, nil
}

func (s *Session) jobs(context.Context, string) (turn.Reply, error) {
	tasks := s.stream.Tasks()
	if len(tasks) == 0 {
		return turn.Reply{Text: "There are no background jobs."}, nil
	}
	var out strings.Builder
	for _, task := range tasks {
		state := "finished"
		if !task.Done {
			state = "running for " + time.Since(task.Started).Round(time.Second).String()
		}
		fmt.Fprintf(&out, "- %s, %s: %s\n", task.ID, state, code(task.Title))
	}
	return turn.Reply{Text: out.String()}, nil
}

func (s *Session) compact(ctx context.Context, focus string) (turn.Reply, error) {
	before := s.engine.Context().Used
	if _, err := s.engine.Compact(ctx, focus); err != nil {
		return turn.Reply{}, err
	}
	return turn.Reply{Text: fmt.Sprintf("The context went from about %d tokens to about %d.", before, s.engine.Context().Used)}, nil
}

// spending sums the runs of one origin.
type spending struct {
	runs, calls, input, cached, output int
	cacheReported                      bool
}

func (s *spending) add(run history.Run) {
	s.runs++
	s.calls += run.ProviderCalls
	s.input += run.InputTokens
	s.cached += run.CacheReadTokens
	s.output += run.OutputTokens
	for _, receipt := range run.Receipts {
		s.cacheReported = s.cacheReported || receipt.CacheReadTokens != nil
	}
}

func (s *spending) row(origin history.Origin) string {
	cached := "?"
	if s.cacheReported || s.calls == 0 {
		cached = strconv.Itoa(s.cached)
	}
	return fmt.Sprintf("| %s | %d | %d | %d | %s | %d |\n", origin, s.runs, s.calls, s.input, cached, s.output)
}

func (s *Session) usage(context.Context, string) (turn.Reply, error) {
	runs := history.Runs(s.stream.Events(), true)
	var out strings.Builder
	out.WriteString("| Origin | Runs | Calls | Input | Of it cached | Output |\n|---|--:|--:|--:|--:|--:|\n")
	incomplete := false
	for _, origin := range []history.Origin{history.OriginLive, history.OriginSubagent, history.OriginSideQuestion, history.OriginReview} {
		var sum spending
		for _, run := range runs {
			if run.Origin == origin {
				sum.add(run)
				incomplete = incomplete || run.UsageStatus == history.UsageIncomplete
			}
		}
		if sum.runs > 0 || origin == history.OriginLive {
			out.WriteString(sum.row(origin))
		}
	}
	fill := s.engine.Context()
	fmt.Fprintf(&out, "\nThe context holds about %d tokens", fill.Used)
	if fill.Size > 0 {
		fmt.Fprintf(&out, " of %d", fill.Size)
	}
	out.WriteString(".")
	if fill.Cost != nil {
		fmt.Fprintf(&out, " The cost so far is $%s.", fill.Cost)
	}
	if incomplete {
		out.WriteString(" Some calls reported no usage, and their tokens are not in the table.")
	}
	return turn.Reply{Text: out.String()}, nil
}

// code formats text as one line of Markdown code.
func code(text string) string {
	text = clip.Line(text, 200)
	if strings.Contains(text, "`") {
		return "`` " + text + " ``"
	}
	return "`" + text + "`"
}
