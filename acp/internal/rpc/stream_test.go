package rpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

func nestedJSON(depth int) string {
	return `{"jsonrpc":"2.0","id":1,"method":"echo","params":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}"
}

func TestBadLinesAreAnsweredAndSurvived(t *testing.T) {
	p := newPeer(t, 0)
	for _, c := range []struct {
		line, id string
		code     int
	}{
		{`{not json`, "null", wire.CodeParse},
		{`{"jsonrpc":"2.0","id":1,"method":"x"`, "null", wire.CodeParse},
		{`{"jsonrpc":"2.0","id":1,"method":"x"} {}`, "null", wire.CodeParse},
		{"\xff\x00", "null", wire.CodeParse},
		{nestedJSON(10_001), "null", wire.CodeParse},
		{nestedJSON(1_000_000), "null", wire.CodeParse},
		{`42`, "null", wire.CodeInvalidRequest},
		{`null`, "null", wire.CodeInvalidRequest},
		{`{}`, "null", wire.CodeInvalidRequest},
		{`[]`, "null", wire.CodeInvalidRequest},
		{`[{"jsonrpc":"2.0","id":1,"method":"echo"}]`, "null", wire.CodeInvalidRequest},
		{`{"jsonrpc":"2.0","method":5}`, "null", wire.CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"method":5}`, "7", wire.CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"method":null}`, "7", wire.CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7}`, "7", wire.CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":{},"method":"echo"}`, "null", wire.CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":true,"method":"echo"}`, "null", wire.CodeInvalidRequest},
		{"{\"jsonrpc\":\"2.0\",\"id\":\"\xff\",\"method\":\"echo\"}", "null", wire.CodeInvalidRequest},
		{`{"jsonrpc":"1.0","id":7,"method":"echo"}`, "7", wire.CodeInvalidRequest},
		{`{"id":"a","method":"echo"}`, `"a"`, wire.CodeInvalidRequest},
	} {
		p.send(c.line)
		id, refusal := p.refusal()
		assert.Equal(t, c.id, id, "%.60s", c.line)
		assert.Equal(t, c.code, refusal.Code, "%.60s", c.line)
		p.probe()
	}
}

func TestNotificationsAndResponsesAreNeverAnswered(t *testing.T) {
	p := newPeer(t, 0)
	for _, line := range []string{
		`{"jsonrpc":"2.0","method":"echo","params":{}}`,
		`{"method":"echo"}`,
		`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":99}}`,
		`{"jsonrpc":"2.0","method":"$/cancel_request","params":5}`,
		`{"jsonrpc":"2.0","method":"$/cancel_request"}`,
		`{"jsonrpc":"2.0","id":1,"result":null}`,
		`{"jsonrpc":"2.0","id":-5,"result":{}}`,
		`{"jsonrpc":"2.0","id":{},"result":{}}`,
		`{"jsonrpc":"2.0","id":3,"error":"no"}`,
		`{"error":{"code":1}}`,
	} {
		p.send(line)
		p.probe()
	}
}

func TestIDsComeBackExactly(t *testing.T) {
	p := newPeer(t, 0)
	for _, id := range []string{`0`, `-1`, `1.5`, `1.0`, `1e3`, `9007199254740993`, `9223372036854775808`, `"a"`, `""`, `"\u0061<"`, `null`} {
		request := p.hold(id)
		assert.False(t, request.IsNotification())
		assert.Equal(t, id == "null", request.HasNullID())
		request.Reply(nil)
		assert.Equal(t, `{"jsonrpc":"2.0","id":`+id+`,"result":{}}`, p.line())
	}
}

func TestAReusedIDGetsAnAnswerForEachRequest(t *testing.T) {
	p := newPeer(t, 0)
	first, second := p.hold("1"), p.hold("1")
	second.Reply(json.RawMessage("2"))
	first.Reply(json.RawMessage("1"))
	assert.Equal(t, `{"jsonrpc":"2.0","id":1,"result":2}`, p.line())
	assert.Equal(t, `{"jsonrpc":"2.0","id":1,"result":1}`, p.line())
}

func TestParamsArriveVerbatimAndMayBeKept(t *testing.T) {
	p := newPeer(t, 0)
	all := []string{
		`{"z": "<", "a":1.0}`,
		strings.Repeat("[", 9000) + strings.Repeat("]", 9000),
		`"` + strings.Repeat("x", 3<<20) + `"`,
		"[" + strings.Repeat(`{"a":1},`, 100_000) + "{}]",
	}
	for _, params := range all {
		p.send(`{"jsonrpc":"2.0","method":"hold","params":` + params + `}`)
	}
	p.probe()
	for _, params := range all {
		assert.True(t, params == string((<-p.held).Params), "%.30s", params)
	}
}

func TestLargeParamsAreNotDecoded(t *testing.T) {
	line := []byte(`{"jsonrpc":"2.0","method":"m","params":[` + strings.Repeat(`{"a":1},`, 100_000) + "{}]}")
	allocations := testing.AllocsPerRun(1, func() {
		require.NoError(t, serve(t.Context(), func(*Request) {}, bytes.NewReader(line), io.Discard))
	})
	assert.Less(t, allocations, 1000.0)
}

func TestMessagesAreHandledInArrivalOrder(t *testing.T) {
	var input, want, got bytes.Buffer
	for i := range 10_000 {
		fmt.Fprintf(&input, `{"jsonrpc":"2.0","method":"m","params":[%d]}`+"\n", i)
		fmt.Fprintf(&want, "[%d]", i)
	}
	require.NoError(t, serve(t.Context(), func(r *Request) { got.Write(r.Params) }, &input, io.Discard))
	assert.Equal(t, want.String(), got.String())
}

func TestBOMCRLFBlankLinesAndAMissingNewlineAreOrdinary(t *testing.T) {
	input := "\uFEFF" + `{"jsonrpc":"2.0","id":1,"method":"m"}` + "\r\n\r\n \t\n" + `{"jsonrpc":"2.0","id":2,"method":"m"}`
	var output bytes.Buffer
	require.NoError(t, serve(t.Context(), echo, strings.NewReader(input), &output))
	assert.Equal(t, `{"jsonrpc":"2.0","id":1,"result":{}}`+"\n"+`{"jsonrpc":"2.0","id":2,"result":{}}`+"\n", output.String())
}

func TestTheSizeLimitIsExactAndNamesTheRequest(t *testing.T) {
	for _, limit := range []int{100, readBufferBytes - 1, readBufferBytes, 3 * readBufferBytes} {
		p := newPeer(t, limit)
		const head, tail = `{"jsonrpc":"2.0","id":7,"method":"echo","params":"`, `"}`
		fill := strings.Repeat("x", limit-len(head)-len(tail))
		p.send(head + fill + tail)
		assert.Contains(t, p.line(), `"result"`)
		p.send(head + fill + "x" + tail)
		id, refusal := p.refusal()
		assert.Equal(t, "7", id)
		assert.Equal(t, &wire.Error{Code: wire.CodeInvalidRequest, Message: fmt.Sprintf("the message is over the limit of %d bytes", limit)}, refusal)
		p.probe()
	}
}

func TestAnOversizedLineIsRefusedWithoutBeingHeld(t *testing.T) {
	p := newPeer(t, 0)
	chunk := bytes.Repeat([]byte("x"), 1<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 200 {
		_, err := p.in.Write(chunk)
		require.NoError(t, err)
	}
	p.send("")
	id, refusal := p.refusal()
	runtime.ReadMemStats(&after)
	assert.Equal(t, "null", id)
	assert.Contains(t, refusal.Message, "64 MiB")
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(80<<20))
	p.probe()
}

func TestRequestsInFlightAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPeer(t, 0)
		var last *Request
		for range maxInFlight {
			last = p.hold("1")
		}
		p.send(`{"jsonrpc":"2.0","id":2,"method":"hold"}`)
		id, refusal := p.refusal()
		assert.Equal(t, "2", id)
		assert.Contains(t, refusal.Message, "4096")
		p.send(`{"jsonrpc":"2.0","method":"hold"}`)
		assert.True(t, (<-p.held).IsNotification(), "a cancel must still get through")
		last.Abandon()
		p.probe()
	})
}

// FuzzFraming checks that any input gets only well-formed responses, at most one
// a line, and leaves the connection usable.
func FuzzFraming(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"m","params":{"a":[1, 2]}}`,
		`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":1}}`,
		`{"id":1,"error":{"code":1,"data":[]}}`,
		`{"id":"x","method":"m","params":"` + strings.Repeat("x", 300) + `"}`,
		"\uFEFF[]\r\n\n{\xff",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		probe := strings.NewReader("\n" + `{"jsonrpc":"2.0","id":"probe","method":"m"}`)
		var output bytes.Buffer
		require.NoError(t, New(t.Context(), io.MultiReader(bytes.NewReader(input), probe), &output, Options{MaxMessageBytes: 256}).Serve(echo, nil))
		require.True(t, utf8.Valid(output.Bytes()))
		require.True(t, strings.HasSuffix(output.String(), `{"jsonrpc":"2.0","id":"probe","result":{}}`+"\n"))
		require.LessOrEqual(t, bytes.Count(output.Bytes(), []byte("\n")), bytes.Count(input, []byte("\n"))+2)
		for line := range bytes.Lines(output.Bytes()) {
			var e envelope
			require.NoError(t, json.Unmarshal(line, &e))
			require.True(t, e.hasValidID() && (e.Result == nil) != (e.Error == nil), "%s", line)
		}
	})
}

func BenchmarkRequestRoundTrip(b *testing.B) {
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	done := GoDone(func() { _ = serve(b.Context(), echo, inR, outW) })
	request, out := []byte(`{"jsonrpc":"2.0","id":1,"method":"echo","params":{"sessionId":"s"}}`+"\n"), bufio.NewReader(outR)
	b.ReportAllocs()
	for b.Loop() {
		_, _ = inW.Write(request)
		if _, err := out.ReadSlice('\n'); err != nil {
			b.Fatal(err)
		}
	}
	_ = inW.Close()
	<-done
}

func BenchmarkLargeMessage(b *testing.B) {
	line := []byte(`{"jsonrpc":"2.0","method":"m","params":"` + strings.Repeat("x", 30_000_000) + `"}`)
	b.SetBytes(int64(len(line)))
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, serve(b.Context(), func(*Request) {}, bytes.NewReader(line), io.Discard))
	}
}
