package api_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/chat"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
)

// paced is a transport that sends one of its events each second, and then only keep-alives.
type paced []string

func (p paced) RoundTrip(request *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(&pacedBody{request.Context(), p})}, nil
}

type pacedBody struct {
	ctx    context.Context
	events []string
}

func (b *pacedBody) Read(p []byte) (int, error) {
	select {
	case <-b.ctx.Done():
		return 0, b.ctx.Err()
	case <-time.After(time.Second):
	}
	if len(b.events) == 0 {
		return copy(p, ": ping\n\n"+`data: {"choices":[{"delta":{"content":""}}]}`+"\n\n"), nil
	}
	n := copy(p, b.events[0])
	b.events[0] = b.events[0][n:]
	if b.events[0] == "" {
		b.events = b.events[1:]
	}
	return n, nil
}

func pacedCall(t *testing.T, events ...string) turn.Call {
	call, err := chat.New(model.Config{
		Name: "m", BaseURL: "http://model.test", HTTPClient: &http.Client{Transport: paced(append([]string{":\n"}, events...))},
		FirstTokenTimeout: 60500 * time.Millisecond, StallTimeout: 2500 * time.Millisecond,
	}).Prepare(apitest.Hello())
	require.NoError(t, err)
	return call
}

func TestOnlyProgressKeepsAStreamAlive(t *testing.T) {
	for name, test := range map[string]struct {
		events  []string
		elapsed time.Duration
		failure string
	}{
		"never starts":      {nil, 60500 * time.Millisecond, "did not start to answer within 1m0.5s"},
		"stalls":            {[]string{word}, 4500 * time.Millisecond, "stalled for 2.5s"},
		"slow but steady":   {[]string{word, word, word, word, word, done}, 7100 * time.Millisecond, ""},
		"finished but open": {[]string{word, stop}, 4500 * time.Millisecond, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := pacedCall(t, test.events...).Send(t.Context(), nil)
			assert.Equal(t, test.elapsed, time.Since(start), name)
			if test.failure == "" {
				assert.NoError(t, err, name)
				return
			}
			var failure *turn.ModelError
			require.ErrorAs(t, err, &failure, name)
			assert.Equal(t, turn.FailureTransient, failure.Kind, name)
			assert.Contains(t, failure.Message, test.failure)
		})
	}
}

func TestASlowConsumerIsNotAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		response, err := pacedCall(t, word, word, done).Send(t.Context(), func(turn.Delta) { time.Sleep(time.Hour) })
		require.NoError(t, err)
		assert.Equal(t, "aa", response.Text())
	})
}

func TestCancellingReturnsTheCauseAndTheUsageSoFar(t *testing.T) {
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `data: {"usage":{"prompt_tokens":7}}`+"\n\n"+word)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	call, err := chat.New(config).Prepare(apitest.Hello())
	require.NoError(t, err)
	cause := errors.New("the user left")
	ctx, cancel := context.WithCancelCause(t.Context())
	response, err := call.Send(ctx, func(turn.Delta) { cancel(cause) })
	assert.Same(t, cause, err)
	assert.Equal(t, new(7), response.Usage.InputTokens)
}
