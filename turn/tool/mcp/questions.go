package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// maxRequiredPages is how many pages a server may send the user to in one refusal.
	maxRequiredPages = 3
	// maxFormBytes bounds a form or a URL, neither of which can be cut to fit an editor's message.
	maxFormBytes = 30 << 10
)

// elicit puts a server's question to the user, under the server's name. Outside a call nobody is there to ask.
func (s *server) elicit(ctx context.Context, request *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
	question, err := s.question(request.Params)
	if err == nil && len(question.Form)+len(question.URL) > maxFormBytes {
		err = fmt.Errorf("the form or URL is over the limit of %d KiB", maxFormBytes>>10)
		s.show(warning("has a question that can't be shown: %v.", err))
	}
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
	}
	call := s.calls.pause()
	defer s.calls.resume()
	if call == nil {
		return &sdk.ElicitResult{Action: "cancel"}, nil
	}
	// The question is withdrawn when the server takes it back, or when the call ends.
	asking, cancel := context.WithCancel(call.ctx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	answer, err := call.ask(asking, question)
	accepted := &sdk.ElicitResult{Action: "accept"}
	switch {
	case errors.Is(err, turn.ErrDeclined):
		return &sdk.ElicitResult{Action: "decline"}, nil
	case errors.Is(err, turn.ErrNoForms):
		s.showUnasked(request.Params)
	case err == nil && (question.URL != "" || json.Unmarshal([]byte(answer), &accepted.Content) == nil):
		return accepted, nil
	}
	return &sdk.ElicitResult{Action: "cancel"}, nil
}

func (s *server) question(params *sdk.ElicitParams) (turn.Question, error) {
	question := turn.Question{Text: fmt.Sprintf("The MCP server %q asks: %s", s.config.Name, s.secrets.redact(params.Message))}
	if params.Mode == "url" {
		page, err := url.Parse(params.URL)
		if err != nil || page.Host == "" || page.Scheme != "https" && page.Scheme != "http" {
			return turn.Question{}, errors.New("the URL is not an http or https address")
		}
		question.URL = page.String()
		return question, nil
	}
	schema, err := json.Marshal(params.RequestedSchema)
	if err != nil {
		return turn.Question{}, err
	}
	question.Form, err = formFor(schema)
	return question, err
}

// showUnasked tells the user of a question that their editor can't put.
func (s *server) showUnasked(params *sdk.ElicitParams) {
	message := clip.Line(s.secrets.redact(params.Message), noticeBytes)
	if params.Mode == "url" {
		s.show(warning("wants you to open <%s>: %s", clip.Line(params.URL, 8*noticeBytes), message))
		return
	}
	s.show(warning("has a question that this editor can't show: %s", message))
}

// offerRequiredPages sends the user to the pages that a refused call is waiting for, and returns what the model should know.
// Any other error it returns as it is.
func (s *server) offerRequiredPages(ctx context.Context, err error) error {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	var required struct {
		Elicitations []*sdk.ElicitParams `json:"elicitations"`
	}
	if !ok || refusal.Code != sdk.CodeURLElicitationRequired || json.Unmarshal(refusal.Data, &required) != nil {
		return err
	}
	pages := withoutNil(required.Elicitations)
	for _, params := range pages[:min(len(pages), maxRequiredPages)] {
		params.Mode = "url"
		answer, invalid := s.elicit(ctx, &sdk.ElicitRequest{Params: params})
		if invalid != nil {
			return err
		}
		if answer.Action == "decline" {
			return errors.New("it needs the user to do something in their browser first, and they declined")
		}
	}
	return errors.New("it needs the user to do something in their browser first, and they have the link; call it again once they say that it is done")
}
