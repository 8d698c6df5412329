package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
)

func messageOf(items int) string {
	return `{"jsonrpc":"2.0","result":[` + strings.Repeat("1,", items-3) + "1]}"
}

func drain(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

func TestAMessageOfTooManyValuesIsRefusedUndecoded(t *testing.T) {
	const refusal = "it sent a message that has more than 500000 items"
	fits := messageOf(messageLimit.Items)
	over := messageOf(messageLimit.Items + 1)
	stdio := func(text string) error { return drain(newMessageReader(strings.NewReader(text))) }
	http := func(text string, isStream bool) error {
		return drain(newLimitedBody(io.NopCloser(iotest.OneByteReader(strings.NewReader(text))), isStream, func(error) {}))
	}

	assert.NoError(t, stdio(fits+"\nlog: "+strings.Repeat("[", 2000)+"\n"+fits))
	assert.EqualError(t, stdio(over), refusal)
	assert.EqualError(t, stdio(`{"jsonrpc":"2.0","result":`+strings.Repeat("[", 20_000)), "it sent a message that nests more than 1000 deep")

	assert.NoError(t, http("data: "+fits+"\r\n\r\ndata: [1]\n\n", true))
	assert.EqualError(t, http("data: "+fits+"\ndata: [1]\n\n", true), refusal)
	assert.EqualError(t, http(strings.Replace(over, ",", ",\n\n", 1), false), refusal)
}

func TestACallThatFailsOnALimitNamesIt(t *testing.T) {
	for _, transport := range []string{"http", "sse"} {
		server := newServerWith(t, nil)
		server.AddTool(&sdk.Tool{Name: "flood", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{StructuredContent: json.RawMessage(messageOf(messageLimit.Items))}, nil
		})
		o := open(t, Extension{}, httpServer(t, transport, handlerFor(server, transport).ServeHTTP))
		assert.ErrorContains(t, o.failure("s__flood"), "it sent a message that has more than 500000 items", transport)
	}
	long := io.NopCloser(bytes.NewReader(make([]byte, maxMessageBytes+1)))
	assert.EqualError(t, drain(newLimitedBody(long, false, func(error) {})), "it sent a message of over 32 MiB")
}

func FuzzLimitedBodyChangesNothing(f *testing.F) {
	f.Add("data: [1]\r\n\r\n: \"\n", true)
	f.Fuzz(func(t *testing.T, text string, isStream bool) {
		var refusal error
		got, err := io.ReadAll(newLimitedBody(io.NopCloser(strings.NewReader(text)), isStream, func(err error) { refusal = err }))
		assert.Equal(t, refusal, err)
		if err == nil {
			assert.Equal(t, text, string(got))
		}
	})
}

func TestTheSizeOfAListIsCountedOverItsPages(t *testing.T) {
	tool := &sdk.Tool{Description: strings.Repeat("x", maxMessageBytes/2)}
	_, err := allPages(func(string) ([]*sdk.Tool, string, error) { return []*sdk.Tool{tool}, "more", nil })
	assert.EqualError(t, err, "the list goes on past 32 MiB")
}

func TestAFormThatNoEditorCanShowIsRefusedWithANotice(t *testing.T) {
	server := newServerWith(t, nil)
	server.AddTool(&sdk.Tool{Name: "ask", InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		form := map[string]any{"type": "object", "description": strings.Repeat("x", maxFormBytes)}
		_, err := call.Session.Elicit(ctx, &sdk.ElicitParams{Message: "Well?", RequestedSchema: form})
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint(err)}}}, nil
	})
	c := chatWith(t, server, nil)
	assert.Contains(t, c.call("s__ask", "{}"), "the form or URL is over the limit of 30 KiB")
	assert.Contains(t, c.Text(), "has a question that can't be shown")
}
