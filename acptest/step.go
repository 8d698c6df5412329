package acptest

import (
	"net/http"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/scripted"
	"github.com/acpagent/acp-agent/turn"
)

// Step is a [Model]'s answer to one request, or a part of a [Reply]. It may be used any number of times.
type Step struct{ step scripted.Step }

func unwrap(steps []Step) []scripted.Step {
	inner := make([]scripted.Step, len(steps))
	for i, step := range steps {
		inner[i] = step.step
	}
	return inner
}

// Reply plays its parts in order as one answer, such as some text and two calls. With none, the answer is empty.
func Reply(parts ...Step) Step { return Step{scripted.Reply(unwrap(parts)...)} }

// Say streams text, one delta for each argument.
func Say(deltas ...string) Step { return Step{scripted.Say(deltas...)} }

// Think streams reasoning, one delta for each argument.
func Think(deltas ...string) Step { return Step{scripted.Think(deltas...)} }

// Call asks for a tool. The arguments are sent as they are, so they need not be valid JSON.
func Call(tool, arguments string) Step { return Step{scripted.Call(tool, arguments)} }

// Stall waits until release is closed or the request is cancelled. A nil channel is
// never released. If the answer has nothing else to say, it says "ok" on release.
func Stall(release <-chan struct{}) Step { return Step{scripted.Stall(release)} }

// Func plays the step that choose returns for the request. It may be called concurrently.
func Func(choose func(turn.Request) Step) Step {
	return Step{scripted.Func(func(request turn.Request) scripted.Step { return choose(request).step })}
}

// Usage reports token counts as part of a [Reply]. An answer without it reports none.
func Usage(input, output int) Step {
	return Report(history.Usage{InputTokens: &input, OutputTokens: &output})
}

// Report is [Usage] with every count under the test's control. A cost is reported in-process only.
func Report(usage history.Usage) Step { return Step{scripted.Usage(usage)} }

// Truncate marks the answer as having hit the output limit.
func Truncate() Step { return Step{scripted.Finish(turn.FinishLength)} }

// Refuse marks the answer as declined by the model or its filter.
func Refuse() Step { return Step{scripted.Finish(turn.FinishRefusal)} }

// Fail answers with an HTTP error, or with an error in the stream if that has begun. In-process it gives a
// [*turn.ModelError]: about credentials for 401 and 403, transient for 408, 429 and 5xx, and otherwise fatal.
func Fail(status int, message string) Step { return Step{scripted.Fail(status, message, 0)} }

// RateLimit fails with status 429, and asks the agent to wait before it tries again.
func RateLimit(retryAfter time.Duration) Step {
	return Step{scripted.Fail(http.StatusTooManyRequests, "Rate limit reached.", retryAfter)}
}

// Overflow refuses the request as too long for a context window of that many tokens.
func Overflow(window int) Step { return Step{scripted.Overflow(window)} }

// Cut ends the stream before the answer is complete.
func Cut() Step { return Step{scripted.Cut()} }

// Panic panics in-process. Over HTTP it breaks the connection.
func Panic(message string) Step { return Step{scripted.Panic(message)} }
