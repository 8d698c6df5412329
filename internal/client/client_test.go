package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// peer lets a test be the agent, line by line.
type peer struct {
	out   *io.PipeWriter
	lines chan string
}

func connect(t *testing.T, options Options) (*Conn, *peer) {
	fromAgent, out := io.Pipe()
	in, toAgent := io.Pipe()
	p := &peer{out, make(chan string, 16)}
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan(); {
			p.lines <- lines.Text()
		}
	}()
	conn := New(fromAgent, toAgent, options)
	t.Cleanup(func() {
		out.Close()
		toAgent.Close()
		<-conn.Done()
	})
	return conn, p
}

// say sends the fields of one message.
func (p *peer) say(fields string) { fmt.Fprintf(p.out, `{"jsonrpc":"2.0",%s}`+"\n", fields) }

func (p *peer) update(fields string) {
	p.say(`"method":"session/update","params":{"sessionId":"s","update":{` + fields + `}}`)
}

// initialize returns the request that the client sent.
func (p *peer) initialize(t *testing.T, conn *Conn, version int) string {
	request := make(chan string, 1)
	go func() {
		request <- <-p.lines
		p.say(fmt.Sprintf(`"id":0,"result":{"protocolVersion":%d}`, version))
	}()
	_, err := conn.Initialize(t.Context(), Hello{Version: version, Info: Implementation{"test", "1"}})
	require.NoError(t, err)
	return <-request
}

func TestInitializeAdvertisesTheCallbacksInEachVersionsShape(t *testing.T) {
	options := Options{
		ReadFile: func(context.Context, FileRequest) (string, error) { return "", nil },
		Elicit:   func(context.Context, Elicitation) (ElicitationAnswer, error) { return ElicitationAnswer{}, nil },
	}
	for version, params := range map[int]string{
		1: `{"protocolVersion":1,"clientInfo":{"name":"test","version":"1"},
			"clientCapabilities":{"fs":{"readTextFile":true,"writeTextFile":false},"elicitation":{"form":{}}}}`,
		2: `{"protocolVersion":2,"info":{"name":"test","version":"1"},"capabilities":{"elicitation":{"form":{}}}}`,
	} {
		conn, agent := connect(t, options)
		assert.JSONEq(t, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":`+params+`}`, agent.initialize(t, conn, version))
		assert.Equal(t, version, conn.Version())
	}
}

func TestUpdatesOfAnySizeArriveInOrderBeforeTheResponse(t *testing.T) {
	var got []string
	conn, agent := connect(t, Options{Update: func(u Update) { got = append(got, u.Text) }})
	want := []string{"a", strings.Repeat("b", 3<<20), "c"}

	turn := conn.Prompt("s", Text("hi"))
	for _, text := range want {
		agent.update(`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}`)
	}
	agent.say(`"id":0,"result":{"stopReason":"end_turn"}`)

	stop, err := turn.Wait(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "end_turn", stop)
	assert.Equal(t, want, got)
}

func TestVersion2TurnEndsWithTheIdleStateAfterItsResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, agent := connect(t, Options{})
		agent.initialize(t, conn, 2)

		turn := conn.Prompt("s", Text("hi"))
		agent.update(`"sessionUpdate":"state_update","state":"idle","stopReason":"end_turn"`) // of earlier work
		agent.say(`"id":1,"result":{"messageId":"m"}`)
		agent.update(`"sessionUpdate":"state_update","state":"running"`)
		synctest.Wait()
		select {
		case <-turn.Done():
			t.Fatal("the turn ended early")
		default:
		}

		agent.update(`"sessionUpdate":"state_update","state":"idle","stopReason":"error","error":{"code":-32603,"message":"broke"}`)
		_, err := turn.Wait(t.Context())
		assert.Equal(t, &Error{Code: -32603, Message: "broke"}, err)
	})
}

func TestEverythingOpenFailsWhenTheAgentGoesAway(t *testing.T) {
	conn, agent := connect(t, Options{})
	agent.initialize(t, conn, 2)
	turn := conn.Prompt("s")
	agent.say(`"id":1,"result":{"messageId":"m"}`)
	call := conn.Start("_slow", nil)

	agent.out.Close()

	_, err := call.Wait(t.Context())
	require.ErrorIs(t, err, ErrDisconnected)
	_, err = turn.Wait(t.Context())
	require.ErrorIs(t, err, ErrDisconnected)
	require.ErrorIs(t, conn.Call(t.Context(), "_later", nil, nil), ErrDisconnected)
}

func TestBadLinesAreReportedAndSurvived(t *testing.T) {
	var faults []error
	conn, agent := connect(t, Options{Fault: func(err error) { faults = append(faults, err) }})
	call := conn.Start("_ping", nil)

	fmt.Fprintln(agent.out, "Loading...")
	agent.say(`"id":0`)
	agent.update(``)
	agent.say(`"id":0,"error":{"code":7,"message":"no","data":[1]}`)

	_, err := call.Wait(t.Context())
	assert.Equal(t, &Error{7, "no", []byte("[1]")}, err)
	require.Len(t, faults, 3)
	assert.ErrorContains(t, faults[0], "Loading...")
}

func TestRequestsOfTheAgentAreAnswered(t *testing.T) {
	_, agent := connect(t, Options{
		Permission: func(_ context.Context, p Permission) (string, error) {
			return p.Title + "/" + p.ToolCall.ID + "/" + p.Option("allow_once"), nil
		},
		ReadFile:  func(_ context.Context, f FileRequest) (string, error) { return f.Path, nil },
		WriteFile: func(context.Context, FileRequest) error { return errors.New("read-only") },
	})
	const ask = `"method":"session/request_permission","params":{"options":[{"optionId":"y","kind":"allow_once"}],`
	const selected = `"result":{"outcome":{"outcome":"selected","optionId":"Edit/c/y"}}`
	for request, response := range map[string]string{
		ask + `"toolCall":{"toolCallId":"c","title":"Edit"}}`:                                selected,
		ask + `"title":"Edit","subject":{"type":"tool_call","toolCall":{"toolCallId":"c"}}}`: selected,
		`"method":"fs/read_text_file","params":{"path":"/a"}`:                                `"result":{"content":"/a"}`,
		`"method":"fs/write_text_file","params":{"path":"/a"}`:                               `"error":{"code":-32603,"message":"read-only"}`,
		`"method":"elicitation/create","params":{}`:                                          `"error":{"code":-32601,"message":"Method not found: elicitation/create"}`,
	} {
		agent.say(`"id":"q",` + request)
		assert.JSONEq(t, `{"jsonrpc":"2.0","id":"q",`+response+`}`, <-agent.lines)
	}
}

func TestOpenQuestionIsCancelledWithItsTurnOrByTheAgent(t *testing.T) {
	causes := make(chan error, 1)
	asked := make(chan struct{})
	conn, agent := connect(t, Options{Permission: func(ctx context.Context, _ Permission) (string, error) {
		asked <- struct{}{}
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return "too-late", nil
	}})
	const ask = `"id":5,"method":"session/request_permission","params":{"sessionId":"s"}`
	const cancelled = `{"jsonrpc":"2.0","id":5,"result":{"outcome":{"outcome":"cancelled"}}}`

	agent.say(ask)
	<-asked
	require.NoError(t, conn.Cancel("s"))
	assert.Contains(t, <-agent.lines, "session/cancel")
	assert.JSONEq(t, cancelled, <-agent.lines)
	require.ErrorIs(t, <-causes, errTurnCancelled)

	agent.say(ask)
	<-asked
	agent.say(`"method":"$/cancel_request","params":{"requestId":5}`)
	assert.JSONEq(t, cancelled, <-agent.lines)
	require.ErrorIs(t, <-causes, ErrWithdrawn)
}

func TestToolCallsFoldToTheirLatestState(t *testing.T) {
	var calls ToolCalls
	for _, fields := range []string{
		`"tool_call","toolCallId":"a","title":"Edit","kind":"edit","rawInput":{"n":1},"content":[{"type":"content","content":{"text":"old"}}]`,
		`"tool_call_update","toolCallId":"b","content":[{"type":"terminal","terminalId":"t"}]`,
		`"tool_call_update","toolCallId":"a","status":"completed","content":[{"type":"diff","path":"/f","oldText":"x","newText":"y"}]`,
		`"terminal_update","terminalId":"t","output":{"data":"b25l"}`,
		`"terminal_output_chunk","terminalId":"t","data":"IHR3bw=="`,
		`"tool_call_content_chunk","toolCallId":"b","content":{"type":"content","content":{"text":" three"}}`,
	} {
		update, err := parseUpdate([]byte(`{"sessionId":"s","update":{"sessionUpdate":` + fields + `}}`))
		require.NoError(t, err)
		calls.Apply(update)
	}

	list := calls.List()
	require.Len(t, list, 2)
	assert.Equal(t, []string{"Edit", "completed", `{"n":1}`, ""}, []string{list[0].Title, list[0].Status, string(list[0].Input), list[0].Text})
	assert.Equal(t, []Diff{{Path: "/f", OldText: "x", NewText: "y"}}, list[0].Diffs)
	assert.Equal(t, "one two three", list[1].Text)
}

func FuzzAgentOutput(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","content":[{}]}}}` + "\n"))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":{"toolCall":{}}}` + "\n"))
	f.Add([]byte(`{"jsonrpc":"2.0","id":0,"result":{"stopReason":"end_turn"}}` + "\n"))
	f.Fuzz(func(t *testing.T, output []byte) {
		var calls ToolCalls
		conn := New(bytes.NewReader(output), io.Discard, Options{
			Update:     func(u Update) { calls.Get(calls.Apply(u)) },
			Permission: func(context.Context, Permission) (string, error) { return "", nil },
		})
		stop, err := conn.Prompt("s").Wait(t.Context())
		<-conn.Done()
		require.NotEqual(t, stop == "", err == nil, "a turn ends with a stop reason or an error")
	})
}
