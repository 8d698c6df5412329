package mcp

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
)

func TestTheClocksOfACall(t *testing.T) {
	progress := func(calls *activeCalls, token string) {
		calls.progress(context.Background(), &sdk.ProgressNotificationClientRequest{Params: &sdk.ProgressNotificationParams{ProgressToken: token}})
	}
	for name, c := range map[string]struct {
		meanwhile func(calls *activeCalls, call *activeCall)
		lasts     time.Duration
		cause     string
	}{
		"silence": {func(*activeCalls, *activeCall) {}, time.Minute, "no answer and no progress for 1m0s"},
		"progress": {func(calls *activeCalls, call *activeCall) {
			time.Sleep(50 * time.Second)
			progress(calls, call.token)
			time.Sleep(50 * time.Second)
			progress(calls, "another call's")
		}, 110 * time.Second, "no answer"},
		"endless progress": {func(calls *activeCalls, call *activeCall) {
			for call.ctx.Err() == nil {
				progress(calls, call.token)
				select {
				case <-time.After(7 * time.Second):
				case <-call.ctx.Done():
				}
			}
		}, 12 * time.Minute, "still at work after 12m0s"},
		"a question": {func(calls *activeCalls, call *activeCall) {
			calls.pause()
			progress(calls, call.token)
			time.Sleep(time.Hour)
			calls.resume()
		}, time.Hour + time.Minute, "no answer"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls activeCalls
			start := time.Now()
			call := calls.begin(t.Context(), nil, time.Minute)
			defer calls.end(call)
			c.meanwhile(&calls, call)
			<-call.ctx.Done()
			assert.Equal(t, c.lasts, time.Since(start), name)
			assert.ErrorContains(t, context.Cause(call.ctx), c.cause, name)
		})
	}
}

func TestACallEndsAtItsServersTimeout(t *testing.T) {
	config := stdioServer(t, "s", "plain") // which answers no call
	config.Timeout = 50 * time.Millisecond

	assert.ErrorContains(t, open(t, Extension{}, config).failure("s__good"), "no answer and no progress for 50ms")
}

func TestAQuestionNeedsACallAndRoom(t *testing.T) {
	var calls activeCalls
	assert.Nil(t, calls.pause())
	calls.resume()

	call := calls.begin(t.Context(), nil, time.Hour)
	defer calls.end(call)
	for range maxQuestions {
		assert.Same(t, call, calls.pause())
	}
	assert.Nil(t, calls.pause())
}
