package rpc

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

func TestOnlyTheFirstAnswerCounts(t *testing.T) {
	p := newPeer(t, 0)
	request := p.hold("1")
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() { request.Reply(nil) })
		racers.Go(func() { request.Fail(nil) })
	}
	racers.Wait()
	assert.Contains(t, p.line(), `"id":1,`)
	p.probe()
}

func TestAnswersAreMadeFitForTheWire(t *testing.T) {
	p := newPeer(t, 0)
	p.hold("1").Reply(json.RawMessage("{\n \"a\": \"<\xff\"\n}"))
	assert.Equal(t, `{"jsonrpc":"2.0","id":1,"result":{"a":"<`+"\uFFFD"+`"}}`, p.line())

	p.hold("1").Reply(json.RawMessage("{"))
	_, refusal := p.refusal()
	assert.Equal(t, wire.CodeInternal, refusal.Code)

	for _, c := range []struct{ given, sent *wire.Error }{
		{nil, &wire.Error{Code: wire.CodeInternal, Message: "internal error"}},
		{&wire.Error{Code: wire.CodeCancelled, Message: " \n"}, &wire.Error{Code: wire.CodeCancelled, Message: "error -32800"}},
		{&wire.Error{Code: 1, Message: "a\r\n\tb\u2028c", Data: []byte("{")}, &wire.Error{Code: 1, Message: "a b c"}},
		{&wire.Error{Code: 1, Message: "m", Data: []byte("[1,\n2]")}, &wire.Error{Code: 1, Message: "m", Data: []byte("[1,2]")}},
		{&wire.Error{Code: 1, Message: strings.Repeat("世", 5000)}, &wire.Error{Code: 1, Message: strings.Repeat("世", 1365) + "…"}},
	} {
		p.hold("1").Fail(c.given)
		_, refusal := p.refusal()
		assert.Equal(t, c.sent, refusal)
	}
}

func TestCancelRequestReachesOnlyTheUnansweredRequestItNames(t *testing.T) {
	p := newPeer(t, 0)
	named, other, answered := p.hold("1"), p.hold(`"1"`), p.hold("2")
	answered.Reply(nil)
	p.line()
	for _, id := range []string{"1", "1", "2"} {
		p.send(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId": ` + id + ` }}`)
	}
	p.probe()

	assert.ErrorIs(t, context.Cause(named.Context()), ErrWithdrawn)
	assert.NoError(t, other.Context().Err())
	assert.NoError(t, answered.Context().Err())
	other.Abandon()
	named.Fail(&wire.Error{Code: wire.CodeCancelled})
	_, refusal := p.refusal()
	assert.Equal(t, wire.CodeCancelled, refusal.Code, "it is still owed its answer")
}

func TestTheEndCancelsUnansweredRequestsOnlyAfterTheDrain(t *testing.T) {
	p := newPeer(t, 0)
	request := p.hold("1")
	p.drain = func() { assert.NoError(t, request.Context().Err()) }
	assert.NoError(t, p.in.Close())

	<-request.Context().Done()
	assert.ErrorIs(t, context.Cause(request.Context()), ErrInputEnded)
	request.Abandon()
	assert.NoError(t, p.wait())
}
