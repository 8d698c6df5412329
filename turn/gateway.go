package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
)

var errRunEnded = errors.New("the run has ended")

// gateway is the one way from a run to a model. For each attempt it checks cancellation,
// reserves the budget, emits evidence, stores a receipt, sends, and settles what that cost.
// No call outlives it: close ends those in flight, and waits until they are on the record.
type gateway struct {
	run       gatewayOwner
	logger    *slog.Logger
	log       *history.Log
	limits    Limits
	digestKey []byte
	secrets   *vault
	choices   *choices
	account   *account
	meter     *meter // shared by a run and all that work for it
	guard     Guard
	observer  chan<- Observation

	ctx      context.Context // the run's
	end      context.CancelCauseFunc
	inFlight sync.WaitGroup

	mu     sync.Mutex
	closed bool

	// announcing is a lock that can be waited for cancellably. It guards the two fields below it.
	announcing chan struct{}
	attempts   int
	capability *history.Evidence
}

// gatewayOwner is all that a gateway needs of its run.
type gatewayOwner interface {
	ID() string
	SessionID() string
	capability() (history.CapabilityEvidence, error)
	hasFallback() bool
	warn(ctx context.Context, format string, args ...any)
}

func (e *Engine) newGateway(r *Run) *gateway {
	return &gateway{
		run: r, logger: r.logger, log: e.log, limits: e.limits, digestKey: e.digestKey, secrets: e.secrets, choices: e.choices,
		account: e.account, meter: &meter{}, guard: e.agent.Guard, observer: e.agent.Observer, announcing: make(chan struct{}, 1),
	}
}

// open returns the run's context, which lasts until close.
func (g *gateway) open(ctx context.Context) context.Context {
	g.ctx, g.end = context.WithCancelCause(ctx)
	return g.ctx
}

func (g *gateway) close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.end(errRunEnded)
	g.inFlight.Wait()
}

// enter counts a call as in flight, unless the gateway has closed.
func (g *gateway) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.inFlight.Add(1)
	}
	return !g.closed
}

// cancellation returns nil while both ctx and the run last.
func (g *gateway) cancellation(ctx context.Context) error {
	return cmp.Or(cancellation(ctx), cancellation(g.ctx))
}

// ticket is an attempt on its way through the gateway.
type ticket struct {
	model   ModelInfo
	receipt history.Receipt
	input   history.Evidence
	reading reading
}

// attempt is the one place where a request is sent to a model.
func (g *gateway) attempt(ctx context.Context, x *exchange) (Response, error) {
	if err := g.cancellation(ctx); err != nil {
		return Response{}, err
	}
	info := g.choices.describe(x.model)
	call, err := g.prepare(ctx, x, info)
	if err != nil {
		return Response{}, g.classify(err)
	}
	t := g.newTicket(x, info, call)
	if err := g.reserve(ctx, t); err != nil {
		return Response{}, err
	}
	if err := g.announce(ctx, t); err != nil {
		g.release(ctx, t, history.Outcome{CallID: t.receipt.CallID, Result: history.AttemptNotSent})
		return Response{}, err
	}
	// The receipt is stored before the request leaves, so that a kill can't hide a call.
	if err := g.log.Flush(); err != nil {
		_ = g.conclude(ctx, t, history.Outcome{Result: history.AttemptNotSent}) // the store's error says more
		return Response{}, err
	}

	response, outcome, err := g.dispatch(ctx, call, t, x.emit)
	if err := cmp.Or(g.conclude(ctx, t, outcome), err); err != nil {
		return Response{}, err
	}
	x.gauge.calibrate(t.reading, response.Usage)
	if response.ContextWindow > 0 {
		g.choices.learnWindow(x.model, response.ContextWindow)
	}
	for _, warning := range response.Warnings {
		g.warnOnce(ctx, warning)
	}
	return response, nil
}

// prepare has the model encode as much of the request as it can take.
func (g *gateway) prepare(ctx context.Context, x *exchange, info ModelInfo) (Call, error) {
	messages, warning := info.readable(x.request.Messages)
	if warning != "" {
		g.warnOnce(ctx, warning)
	}
	request := x.request
	request.Messages = messages
	request.Info = info
	return recovered(g.logger, func() (Call, error) { return x.model.Prepare(request) })
}

func (g *gateway) warnOnce(ctx context.Context, warning string) {
	if g.choices.isNews(warning) {
		g.run.warn(ctx, "%s", warning)
	}
}

func (g *gateway) newTicket(x *exchange, info ModelInfo, call Call) *ticket {
	x.attempts++
	t := &ticket{model: info}
	t.reading = x.gauge.read(g.digestKey, t.model.ID(), x.request, x.revision)
	t.receipt = history.Receipt{
		CallID: uuid.NewString(), Attempt: x.attempts, Role: x.role,
		Provider: t.model.Provider, Model: t.model.Name, EstimatedTokens: t.reading.input.EstimatedTokens,
	}
	t.receipt.EstimatedCost = t.model.Price.of(history.Usage{InputTokens: &t.receipt.EstimatedTokens})
	if call.Effort != "" {
		t.receipt.Effort = &call.Effort
	}
	return t
}

// dispatch sends the request, and works out what to charge for it however it ends.
func (g *gateway) dispatch(ctx context.Context, call Call, t *ticket, emit func(Delta)) (Response, history.Outcome, error) {
	stream := &deltaStream{ctx: ctx, emit: emit}
	start := time.Now()
	response, err := recovered(g.logger, func() (Response, error) { return call.Send(ctx, stream.pass) })
	outcome := history.Outcome{Result: history.AttemptOK, DurationMS: time.Since(start).Milliseconds(), Usage: t.model.Price.priced(response.Usage)}
	refused := false
	switch {
	case ctx.Err() != nil:
		outcome.Result = history.AttemptCancelled
		err = cancellation(ctx)
	case err != nil:
		failure := g.classify(err)
		outcome.Result = string(failure.Kind)
		refused = failure.Refused
		err = failure
	default:
		stream.finish(response)
	}
	if !refused {
		owed := t.owed(outcome.Usage, tokensIn(stream.bytes), err == nil)
		outcome.ChargedTokens = owed.tokens
		outcome.ChargedCost = owed.cost
	}
	response.Usage = outcome.Usage
	response.Blocks = withCallIDs(response.Blocks)
	return response, outcome, err
}

// deltaStream passes one attempt's deltas on while ctx lasts, and counts them.
type deltaStream struct {
	ctx     context.Context
	emit    func(Delta)
	bytes   int
	hasText bool
}

func (s *deltaStream) pass(delta Delta) {
	if delta.Text == "" && delta.Call.Name == "" {
		return
	}
	s.bytes += len(delta.Text)
	s.hasText = s.hasText || delta.Text != "" && !delta.Reasoning
	if s.ctx.Err() == nil {
		s.emit(delta)
	}
}

// finish passes on the text of a model that doesn't stream.
func (s *deltaStream) finish(response Response) {
	if !s.hasText {
		s.pass(Delta{Text: response.Text()})
	}
}

// conclude settles the budget, and only then emits the usage, which an observer may hold up.
func (g *gateway) conclude(ctx context.Context, t *ticket, outcome history.Outcome) error {
	outcome.CallID = t.receipt.CallID
	g.release(ctx, t, outcome)
	usage := t.usageEvidence(outcome.Usage)
	staged := g.log.Stage(history.Event{Run: g.run.ID(), Outcome: &outcome, Evidence: []history.Evidence{usage}})
	return cmp.Or(g.observe(ctx, usage), staged)
}

// classify gives every error of a model a kind, and takes the keys out of it.
func (g *gateway) classify(err error) *ModelError {
	failure := ModelError{Kind: FailureFatal}
	if classified, ok := errors.AsType[*ModelError](err); ok {
		failure = *classified
	}
	failure.Message = g.secrets.redact(cmp.Or(err.Error(), fmt.Sprintf("the model failed (%s)", failure.Kind)))
	return &failure
}

// withCallIDs gives each call an id of the session's own, since providers reuse theirs or send none.
func withCallIDs(blocks []history.Block) []history.Block {
	blocks = slices.Clone(blocks)
	for i, b := range blocks {
		if b.Call != nil {
			call := *b.Call
			call.ID = newCallID()
			if strings.TrimSpace(call.Arguments) == "" {
				call.Arguments = "{}"
			}
			blocks[i].Call = &call
		}
	}
	return blocks
}

func newCallID() string { return strings.ToLower(rand.Text()[:9]) }
