package history_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

type events = []history.Event

// checkOutlines checks each log both as it is built up and as it is loaded whole.
func checkOutlines(t *testing.T, cases []outlineCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			log := history.NewLog(nil, nil)
			for _, e := range c.log {
				log.Messages()
				require.NoError(t, log.Append(e))
			}
			assert.Equal(t, c.want, strings.Join(outline(log), " | "))
			assert.Equal(t, log.Messages(), history.NewLog(nil, log.Events()).Messages())
		})
	}
}

type outlineCase struct {
	name string
	log  events
	want string
}

func TestMessagesAreRepaired(t *testing.T) {
	hi := prompt("r", "hi")
	checkOutlines(t, []outlineCase{
		{
			"results follow the order of the calls",
			events{hi, reply("r", call("a"), call("b")), result("r", "b", "2"), result("r", "a", "1")},
			"user: hi | assistant: call(a) call(b) | tool: a=1 b=2",
		},
		{
			"an interrupted call gets a result",
			events{hi, reply("r", call("a"), call("b")), result("r", "b", "2"), prompt("s", "go on"), result("r", "a", "late")},
			"user: hi | assistant: call(a) call(b) | tool: a failed b=2 | user: go on",
		},
		{
			"stray and repeated results go",
			events{hi, result("r", "a", "early"), reply("r", call("a")), result("r", "a", " "), result("r", "a", "again")},
			"user: hi | assistant: call(a) | tool: a=(no output)",
		},
		{
			"blank and thought-only messages go",
			events{hi, answer("r", " \n"), reply("r", thought("hm")), reply("r"), reply("r", history.Text(""), history.Text("ok"))},
			"user: hi | assistant: ok",
		},
		{
			"an aside is not sent and interrupts no call",
			events{hi, reply("r", call("a")), aside("/usage"), result("r", "a", "1")},
			"user: hi | assistant: call(a) | tool: a=1",
		},
		{
			"a lost opening is stood in for",
			events{{Damaged: true}, answer("r", "ok")},
			"user: [The start of this conversation is missing.] | assistant: ok",
		},
	})
}

func TestMessagesFollowUndoRetractAndCompaction(t *testing.T) {
	then := func(more ...history.Event) events {
		return append(events{prompt("1", "one"), answer("1", "uno"), prompt("2", "two"), answer("2", "dos")}, more...)
	}
	const first, both = "user: one | assistant: uno", "user: one | assistant: uno | user: two | assistant: dos"
	undo, redo := history.Event{Undo: "2"}, history.Event{Redo: "2"}
	checkOutlines(t, []outlineCase{
		{"undo", then(undo), first},
		{"redo", then(undo, redo), both},
		{"a late message of an undone run", then(undo, answer("2", "late")), first},
		{"retract", then(history.Event{Retract: "2"}), first},
		{"a late message of a retracted run", then(history.Event{Retract: "2"}, answer("2", "late")), first},
		{"compaction keeps the tail", then(compaction(2, "A")), "user: A | user: two | assistant: dos"},
		{"the last compaction counts", then(compaction(2, "A"), compaction(4, "B")), "user: B"},
		{"undo of the tail keeps the summary", then(compaction(2, "A"), undo), "user: A"},
		{"undo voids a summary that tells of the run", then(compaction(4, "B"), undo), first},
		{"undo falls back to an earlier summary", then(compaction(2, "A"), compaction(4, "B"), undo), "user: A"},
		{"redo brings the summary back", then(compaction(4, "B"), undo, redo), "user: B"},
		{"a summary made after an undo stands", then(undo, compaction(5, "A")), "user: A"},
		{"redo voids a summary that left the run out", then(undo, compaction(5, "A"), redo), both},
		{
			"compaction between a call and its result",
			then(reply("2", call("a")), result("2", "a", "1"), answer("2", "done"), compaction(5, "A")),
			"user: A | assistant: done",
		},
	})
}

func TestCallsAreMended(t *testing.T) {
	odd := call("a")
	odd.Call.Name, odd.Call.Arguments = "no.such é"+strings.Repeat("x", 70), `{"cut off`
	log := logOf(t, prompt("r", "hi"), reply("r", call("a"), odd), result("r", "a", "1"), result("r", "a", "2"))
	messages := log.Messages()
	calls := messages[1].Calls()
	assert.Equal(t, *call("a").Call, calls[0])
	assert.Regexp(t, `^[a-z0-9]{9}$`, calls[1].ID)
	assert.Equal(t, history.ToolCall{ID: calls[1].ID, Name: "no_such__" + strings.Repeat("x", 55), Arguments: "{}"}, calls[1])
	assert.Equal(t, "tool: a=1 "+calls[1].ID+"=2", outline(log)[2])
	assert.Equal(t, `{"cut off`, log.Events()[1].Message.Calls()[1].Arguments, "the record keeps what was sent")
}

func TestResourcesAreSentAsText(t *testing.T) {
	e := prompt("r", "see ")
	e.Message.Blocks = append(e.Message.Blocks,
		history.Block{Kind: history.BlockResource, Resource: &history.Resource{URI: "file:///a", Name: "a"}},
		history.Block{Kind: history.BlockResource, Resource: &history.Resource{URI: "file:///b", Content: new("inside")}})
	assert.Equal(t, "see <mention path=\"/a\"/><attachment path=\"/b\">\ninside\n</attachment>", logOf(t, e).Messages()[0].Text())
}

func TestDropRemovesOnlyEarlierImages(t *testing.T) {
	shown := history.Event{Message: &history.Message{Role: history.RoleUser, Blocks: []history.Block{picture()}}}
	shot := result("r", "a", "shot")
	shot.Result.Images = []history.Image{*picture().Image}
	log := logOf(t, shown, reply("r", call("a"), call("b")), shot, history.Event{Drop: history.BlockImage}, shown)
	messages := log.Messages()
	assert.Contains(t, messages[0].Text(), "An image was removed")
	assert.Empty(t, messages[2].Blocks[0].Result.Images)
	assert.Contains(t, messages[2].Blocks[0].Result.Text, "An image was removed")
	assert.Equal(t, shown.Message.Blocks, messages[3].Blocks)
	assert.Len(t, log.Events()[2].Result.Images, 1, "the record keeps them")
}

func TestDropRemovesOnlyEarlierReasoning(t *testing.T) {
	log := logOf(t, prompt("r", "hi"), reply("r", thought("old"), call("a")), result("r", "a", "1"),
		history.Event{Drop: history.BlockReasoning}, reply("r", thought("new"), history.Text("ok")))
	assert.Equal(t, []string{"user: hi", "assistant: call(a)", "tool: a=1", "assistant: reasoning ok"}, outline(log))
	assert.Empty(t, log.Messages()[1].Calls()[0].ProviderID)
}

func TestOnlyItsAuthorIsSentAMessagesState(t *testing.T) {
	signed := history.Block{Kind: history.BlockText, State: "signed"}
	messages := logOf(t, prompt("r", "hi"), reply("r", thought(""), signed, call("a")), result("r", "a", "1")).Messages()
	assert.Equal(t, []history.Block{thought(""), signed, call("a")}, messages[1].For("model").Blocks)

	bare := call("a")
	bare.Call.ProviderID = ""
	assert.Equal(t, []history.Block{bare}, messages[1].For("other").Blocks)
	assert.Empty(t, messages[2].For("other").Blocks[0].Result.ProviderID)
	assert.Equal(t, "p-a", messages[2].Blocks[0].Result.ProviderID)
}

func TestCloneSharesNothingEditable(t *testing.T) {
	build := func() history.Message {
		return history.Message{Blocks: []history.Block{
			call("a"), picture(),
			{Resource: &history.Resource{Content: new("content")}},
			{Result: &history.ToolResult{Images: []history.Image{{MIME: "image/png"}}}},
		}}
	}
	original := build()
	blocks := original.Clone().Blocks
	require.Equal(t, original.Blocks, blocks)
	blocks[0].Text, blocks[0].Call.ID, blocks[1].Image.MIME = "x", "x", "x"
	*blocks[2].Resource.Content, blocks[3].Result.Images[0].MIME = "x", "x"
	assert.Equal(t, build(), original)
}
