package turn

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/acpagent/acp-agent/history"
)

// Budget caps spending. A zero field is no cap. Tokens are input and output together.
//
// A call is refused if its estimated input, with that of all calls in flight, would
// pass a cap. Its output can't be known beforehand, so the last call may end above it.
type Budget struct {
	// RunTokens caps a run with its subagents.
	RunTokens     int
	SessionTokens int
	// SessionCost needs a model with a [Price], or a provider that reports costs.
	SessionCost history.Cost
}

// BudgetError is the refusal of a model call by a [Budget] or a [Guard]. The session stays usable.
type BudgetError struct {
	// Setting is "max_run_tokens", "max_session_tokens" or "max_session_cost", or empty for a guard.
	Setting string
	Err     error
}

func (e *BudgetError) Error() string {
	return fmt.Sprintf("stopped by %s: %v", cmp.Or(e.Setting, "the budget guard"), e.Err)
}

func (e *BudgetError) Unwrap() error { return e.Err }

// Guard is an embedder's own budget, such as one across sessions. Its methods may be called concurrently.
type Guard interface {
	// Reserve is called before each attempt. An error or a panic refuses it.
	Reserve(ctx context.Context, spend Spend) error
	// Settle is called once for each attempt that Reserve allowed, however it ended.
	// Nothing is charged for one that was not sent or that the provider refused.
	Settle(spend Spend, outcome history.Outcome)
}

// Spend is an attempt as a [Guard] sees it.
type Spend struct {
	SessionID, RunID string
	history.Receipt
}

type charge struct {
	tokens int
	cost   history.Cost
}

// estimateOf is what an attempt reserves.
func estimateOf(receipt history.Receipt) charge {
	return charge{tokens: receipt.EstimatedTokens, cost: receipt.EstimatedCost}
}

// meter counts the tokens that a run has spent or reserved. The account's lock guards it.
type meter struct {
	tokens int
}

// account counts what a session has spent or reserved.
type account struct {
	budget Budget

	mu       sync.Mutex
	total    charge
	reported *history.Cost
}

// newAccount starts from what the events have spent. It charges the estimate
// for an attempt whose process was killed, so that even that dodges nothing.
func newAccount(budget Budget, events []history.Event) *account {
	a := &account{budget: budget}
	unsettled := make(map[string]charge)
	for _, e := range events {
		if e.Receipt != nil {
			unsettled[e.Receipt.CallID] = estimateOf(*e.Receipt)
		} else if e.Outcome != nil {
			delete(unsettled, e.Outcome.CallID)
			a.settle(&meter{}, charge{}, *e.Outcome)
		}
	}
	for _, c := range unsettled {
		a.total = charge{a.total.tokens + c.tokens, a.total.cost + c.cost}
	}
	return a
}

// restore starts again from what the events have spent. No call may be in flight.
func (a *account) restore(events []history.Event) {
	spent := newAccount(a.budget, events)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total = spent.total
	a.reported = spent.reported
}

func (a *account) reserve(run *meter, c charge) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	over := func(setting, used, next, limit string) error {
		fresh := "a new session"
		if setting == "max_run_tokens" {
			fresh = "a new turn"
		}
		return &BudgetError{Setting: setting, Err: fmt.Errorf("%s of %s used, and the next call needs about %s. Raise it, or start %s", used, limit, next, fresh)}
	}
	switch b := a.budget; {
	case b.RunTokens > 0 && run.tokens+c.tokens > b.RunTokens:
		return over("max_run_tokens", strconv.Itoa(run.tokens), strconv.Itoa(c.tokens), strconv.Itoa(b.RunTokens))
	case b.SessionTokens > 0 && a.total.tokens+c.tokens > b.SessionTokens:
		return over("max_session_tokens", strconv.Itoa(a.total.tokens), strconv.Itoa(c.tokens), strconv.Itoa(b.SessionTokens))
	case b.SessionCost > 0 && a.total.cost+max(c.cost, 1) > b.SessionCost:
		return over("max_session_cost", "$"+a.total.cost.String(), "$"+c.cost.String(), "$"+b.SessionCost.String())
	}
	run.tokens += c.tokens
	a.total = charge{a.total.tokens + c.tokens, a.total.cost + c.cost}
	return nil
}

// settle replaces a reservation with what was charged.
func (a *account) settle(run *meter, reserved charge, outcome history.Outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	run.tokens += outcome.ChargedTokens - reserved.tokens
	a.total.tokens += outcome.ChargedTokens - reserved.tokens
	a.total.cost += outcome.ChargedCost - reserved.cost
	if cost := outcome.Usage.Cost; cost != nil {
		a.reported = new(valueOr(a.reported, 0) + *cost)
	}
}

func (a *account) cost() *history.Cost {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reported
}

// reserve holds an attempt's estimate against the session's budget and the embedder's guard.
func (g *gateway) reserve(ctx context.Context, t *ticket) error {
	if err := g.account.reserve(g.meter, estimateOf(t.receipt)); err != nil {
		return err
	}
	if g.guard == nil {
		return nil
	}
	if err := recoveredError(g.logger, func() error { return g.guard.Reserve(ctx, g.spend(t)) }); err != nil {
		g.account.settle(g.meter, estimateOf(t.receipt), history.Outcome{})
		return &BudgetError{Err: err}
	}
	return nil
}

// release ends a reservation.
func (g *gateway) release(ctx context.Context, t *ticket, outcome history.Outcome) {
	g.account.settle(g.meter, estimateOf(t.receipt), outcome)
	if g.guard != nil {
		logPanic(g.logger, func() { g.guard.Settle(g.spend(t), outcome) })
	}
	hasCost := outcome.Usage.Cost != nil || t.model.Price != nil
	if g.account.budget.SessionCost > 0 && outcome.Result == history.AttemptOK && !hasCost {
		g.warnOnce(ctx, fmt.Sprintf("max_session_cost can't limit %s: no price is known for it, and its provider reports no cost. "+
			"Give it a price in the settings, or set max_session_tokens.", t.model.ID()))
	}
}

func (g *gateway) spend(t *ticket) Spend {
	return Spend{SessionID: g.run.SessionID(), RunID: g.run.ID(), Receipt: t.receipt}
}

// owed is what an attempt is charged: the reported counts, and estimates where it has none.
// An attempt that was cut off may have reported less output than it streamed.
func (t *ticket) owed(usage history.Usage, streamedTokens int, finished bool) charge {
	input := valueOr(usage.InputTokens, t.receipt.EstimatedTokens)
	output := valueOr(usage.OutputTokens, streamedTokens)
	if input <= 0 || output < 0 { // no request is empty, so the server doesn't count
		input = max(input, t.receipt.EstimatedTokens)
		finished = false
	}
	if !finished {
		output = max(output, streamedTokens)
	}
	usage.InputTokens = &input
	usage.OutputTokens = &output
	cost := t.model.Price.of(usage)
	if usage.Cost != nil && (finished || *usage.Cost > cost) {
		cost = *usage.Cost
	}
	return charge{tokens: input + output, cost: cost}
}

func valueOr[T int | history.Cost](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
