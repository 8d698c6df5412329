package acp

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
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
	assert.Equal(t, codeInternal, refusal.Code)

	for _, c := range []struct{ given, sent *Error }{
		{nil, &Error{Code: codeInternal, Message: "internal error"}},
		{&Error{Code: codeCancelled, Message: " \n"}, &Error{Code: codeCancelled, Message: "error -32800"}},
		{&Error{Code: 1, Message: "a\r\n\tb\u2028c", Data: []byte("{")}, &Error{Code: 1, Message: "a b c"}},
		{&Error{Code: 1, Message: "m", Data: []byte("[1,\n2]")}, &Error{Code: 1, Message: "m", Data: []byte("[1,2]")}},
		{&Error{Code: 1, Message: strings.Repeat("世", 5000)}, &Error{Code: 1, Message: strings.Repeat("世", 1365) + "…"}},
	} {
		p.hold("1").Fail(c.given)
		_, refusal := p.refusal()
		assert.Equal(t, c.sent, refusal)
	}
}

func TestCancelRequestReachesOnlyTheUnansweredRequestItNames(t *testing.T) {
	p := newPeer(t, 0)
	var ran []string
	named, other, answered := p.hold("1"), p.hold(`"1"`), p.hold("2")
	named.onCancel(func() { ran = append(ran, "before") })
	other.onCancel(func() { ran = append(ran, "other") })
	answered.onCancel(func() { ran = append(ran, "answered") })
	answered.Reply(nil)
	p.line()
	for _, id := range []string{"1", "1", "2"} {
		p.send(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId": ` + id + ` }}`)
	}
	p.probe()
	named.onCancel(func() { ran = append(ran, "after") })
	assert.Equal(t, []string{"before", "after"}, ran)
	named.abandon()
	other.abandon()
}

func TestACancelCallbackMayAnswer(t *testing.T) {
	p := newPeer(t, 0)
	request := p.hold(`"r"`)
	request.onCancel(func() { request.Fail(&Error{Code: codeCancelled}) })
	p.send(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":"r"}}`)
	_, refusal := p.refusal()
	assert.Equal(t, codeCancelled, refusal.Code)
}
