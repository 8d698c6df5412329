package main

import (
	"context"
	"errors"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func isAuthFailure(err error) bool {
	failure, ok := errors.AsType[*turn.ModelError](err)
	return ok && failure.Kind == turn.FailureAuth
}

// tryModel makes one small call, or a few if the provider refuses a parameter. A failed call is a [*turn.ModelError].
func tryModel(ctx context.Context, m turn.Model) (turn.Response, error) {
	const timeout, attempts = 2 * time.Minute, 4
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, &turn.ModelError{Message: "no answer came within " + timeout.String()})
	defer cancel()
	request := turn.Request{Messages: []history.Message{history.UserMessage("Reply with the word ok.")}, MaxOutputTokens: 256}
	for attempt := 1; ; attempt++ {
		var response turn.Response
		call, err := m.Prepare(request)
		if err == nil {
			response, err = call.Send(ctx, func(turn.Delta) {})
		}
		if failure, ok := errors.AsType[*turn.ModelError](err); !ok || failure.Kind != turn.FailureParameter || attempt == attempts {
			return response, err
		}
	}
}
