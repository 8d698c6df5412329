package acp

import (
	"errors"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

func invalidParams(format string, args ...any) *Error {
	return &Error{Code: codeInvalidParams, Message: fmt.Sprintf(format, args...)}
}

// fail answers the request with err, unless that is nil.
func fail(request *Request, sessionID string, err error) {
	if err != nil {
		request.Fail(protocolError(sessionID, err))
	}
}

// protocolError gives an error of the core its code.
func protocolError(sessionID string, err error) *Error {
	if wire, ok := err.(*Error); ok { //nolint:errorlint // A wrapped one is the client's answer to us, and its code isn't ours to pass on.
		return wire
	}
	wire := &Error{Code: codeInternal, Message: oneLine(err.Error())}
	failure, byModel := errors.AsType[*turn.ModelError](err)
	_, overLimit := errors.AsType[*session.LimitError](err)
	switch {
	case errors.Is(err, turn.ErrCancelled):
		wire.Code = codeCancelled
	case byModel && failure.Kind == turn.FailureAuth:
		wire.Code = codeAuthRequired
	case errors.Is(err, history.ErrNotFound):
		wire.Code, wire.Data = codeNotFound, encode(sessionParams{SessionID: sessionID})
	case overLimit, errors.Is(err, history.ErrHeld), errors.Is(err, session.ErrBusy):
		wire.Code = codeInvalidRequest
	case errors.Is(err, session.ErrBadWorkspace), errors.Is(err, session.ErrEmptyPrompt),
		errors.Is(err, turn.ErrBadSetting), errors.Is(err, history.ErrBadCursor):
		wire.Code = codeInvalidParams
	}
	return wire
}
