// Package llm defines what passes between an agent and a language model: the [Model] that a provider implements,
// its [Request] and [Response], and the [Budget], [Guard] and [Observation] that bound and report its calls.
//
// Package turn has each of these under the same name, so a program needn't import this one. They are defined
// here so that the packages below turn can share them.
package llm

import (
	"context"
	"encoding/json"
	"time"

	"github.com/acpagent/acp-agent/history"
)

// Model is one language model of one provider. Its methods may be called concurrently.
type Model interface {
	// Info names the model. It is quick, and always gives the same answer.
	Info() ModelInfo
	// Prepare encodes one attempt without sending anything, so that the attempt's
	// receipt can be stored first. It must not change the request.
	Prepare(request Request) (Call, error)
}

// Call is an encoded request, ready to be sent.
type Call struct {
	// Effort is the reasoning effort that the encoded request carries, if any.
	Effort string
	// Send makes exactly one request to the provider: retries are the gateway's.
	// It calls emit, from its own goroutine only, as text and reasoning arrive, and
	// returns soon after ctx ends. A stream that ends early is an error. Beside an
	// error, the response holds whatever usage was reported. A panic fails the call.
	Send func(ctx context.Context, emit func(Delta)) (Response, error)
}

// ModelFunc makes a [Model] of a function that has the contract of [Call.Send].
type ModelFunc func(ctx context.Context, request Request, emit func(Delta)) (Response, error)

// Info implements [Model].
func (ModelFunc) Info() ModelInfo { return ModelInfo{Provider: "custom", Name: "model"} }

// Prepare implements [Model].
func (f ModelFunc) Prepare(request Request) (Call, error) {
	send := func(ctx context.Context, emit func(Delta)) (Response, error) { return f(ctx, request, emit) }
	return Call{Effort: request.Effort, Send: send}, nil
}

// Catalog is the models that a user may pick from. Its methods may be called concurrently.
type Catalog interface {
	// List may use the network. Beside an error it may return the models that it does know.
	List(ctx context.Context) ([]ModelInfo, error)
	// Model returns the model with that [ModelInfo.ID], without using the network.
	Model(id string) (Model, error)
}

// Request is a provider-neutral model request.
type Request struct {
	System string
	// Messages are well-formed, as [history.Log.Messages] says. Two from the user may be adjacent.
	Messages []history.Message
	Tools    []ToolSpec
	// Effort is "none", "minimal", "low", "medium", "high", "xhigh" or "max", or empty for the provider's default.
	Effort string
	// MaxOutputTokens is zero for the model's default.
	MaxOutputTokens int
	// SessionID is the logical session. Providers use it as the key of their prompt cache.
	SessionID string
	// WebSearch lets the model use its provider's own search. See [ModelInfo.Searches].
	WebSearch bool
	// Info is all that the session knows of the model. The gateway sets it.
	Info ModelInfo
}

// ToolSpec is what a model is told of a tool. It is paid for on every call, so keep it short.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the input, an object.
	Schema json.RawMessage
	// Concurrent lets adjacent calls of such tools run at the same time.
	// Any other call is prepared only after those before it have finished.
	Concurrent bool
	// Kind is that of the tool's calls, where turn.Action.Kind doesn't say. When a call of
	// kind edit fails, the later calls of its batch that would change something are skipped.
	// A tool of kind execute must start its programs through the project, which first looks for the secrets that they could print.
	Kind history.ToolKind
	// Learns marks a tool that saves a turn.Lesson. Only a session that has one offers /refine.
	Learns bool
	// Relays marks a tool whose input is {"name": ..., "arguments": ...}, through which a model can
	// call a tool that it is not offered. Its call is replaced with the one that it describes, before any
	// hook or rule sees it. Its own Prepare is reached only if the name is no other tool's.
	Relays bool
}

// Delta is a piece of an answer, as it arrives.
type Delta struct {
	Text      string
	Reasoning bool
	// Call is set, in place of Text, now and then while a long tool call is being written.
	Call CallProgress
}

// CallProgress is how far a model has got with writing a tool call.
type CallProgress struct {
	// Index is the call's place among the answer's calls.
	Index int
	Name  string
	// Bytes is the size of the arguments so far.
	Bytes int
}

// Response is a model's whole answer.
type Response struct {
	// Blocks are the text, reasoning and calls in the provider's order.
	// A model sets a call's ProviderID, and the gateway its ID.
	Blocks []history.Block
	Finish Finish
	// Reason is the provider's own word on a [FinishRefusal], a [FinishBadCall] or a search that failed, if it gave any.
	Reason string
	Usage  history.Usage
	// Sources are the pages that a web search led to.
	Sources []Source
	// ContextWindow is the window that the server really gave the model, if it said.
	ContextWindow int
	// Warnings are for the user. A session shows each text once.
	Warnings []string
}

// Source is a web page that a search found. Its Title may be empty.
type Source struct {
	URL, Title string
}

// Text joins the response's text blocks.
func (r Response) Text() string { return history.Message{Blocks: r.Blocks}.Text() }

// Finish is why a model stopped. Whether a turn goes on is decided by the
// calls that arrived, since providers' own words for that can't be trusted.
type Finish int

// The ways for a model to stop.
const (
	FinishStop    Finish = iota // it was done, or wants tools run
	FinishLength                // it hit the output limit
	FinishRefusal               // it, or a filter, declined
	FinishBadCall               // it wrote a call that the provider could not parse, and left out
	FinishPause                 // the provider paused a long search, which goes on if the answer is sent back
)

// FailureKind tells the gateway what to do about a failed attempt.
type FailureKind string

// The kinds of failure.
const (
	FailureTransient FailureKind = "transient" // overload, rate limit, network or cut stream: retry with backoff
	FailureAuth      FailureKind = "auth"      // the credentials are missing or refused
	FailureOverflow  FailureKind = "overflow"  // the request exceeds the context window: compact
	FailureParameter FailureKind = "parameter" // the model will leave a refused parameter out from now on: retry at once
	FailureReasoning FailureKind = "reasoning" // stored reasoning or its state was refused: drop it and retry
	FailureImage     FailureKind = "image"     // an image was refused: drop the images and retry
	FailureFatal     FailureKind = "fatal"     // the same request would fail again
)

// ModelError is a classified failure of one attempt. Any other error from a model counts as [FailureFatal].
type ModelError struct {
	Kind FailureKind
	// Message is the provider's own, with keys removed.
	Message string
	// Refused is set if the provider did no work: it answered with an error
	// status or was never reached. A budget is not charged for such an attempt.
	Refused bool
	// RetryAfter is the wait that the provider asked for, if any.
	RetryAfter time.Duration
	// Outage marks a [FailureTransient] that time will cure: the provider is overloaded or down, or can no longer be
	// reached. See turn.Limits.RetryFor.
	Outage bool
	// OverQuota is set if the account has reached a limit on its spending or its rate, and
	// Overloaded if the provider is at capacity. An editor is told each by a code of its own.
	OverQuota, Overloaded bool
	// Renewable marks a [FailureAuth] after which the model gets a new key. The call is tried once more.
	Renewable bool
	// ContextWindow is the limit that a [FailureOverflow] named, if any.
	ContextWindow int
	// Change says, for the user, what a [FailureParameter] altered.
	Change string
}

func (e *ModelError) Error() string { return e.Message }
