package history_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/history"
)

func TestTranscriptShowsWhatTheUserSawInOrder(t *testing.T) {
	asked := prompt("1", "hi")
	asked.Message.Blocks = append(asked.Message.Blocks, history.Block{Kind: history.BlockText, Text: "context", Hidden: true})
	done := result("1", "b", "output")
	done.Card = &history.Card{CallID: "b", Title: "Read", Status: history.CallCompleted}
	plan, summary := &history.Plan{}, compaction(2, "summary")
	log := logOf(t, asked, reply("1", thought(""), thought("hm"), call("a"), call("b")), done,
		history.Event{Run: "1", Plan: plan}, aside("/compact"), summary,
		prompt("2", "refused"), history.Event{Retract: "2"}, prompt("3", "undone"), history.Event{Undo: "3"})

	assert.Equal(t, []history.Entry{
		{Message: prompt("1", "hi").Message},
		{Message: reply("1", thought("hm")).Message},
		{Card: &history.Card{CallID: "a", Title: "tool", Kind: history.ToolOther, Status: history.CallCancelled, Name: "tool", Arguments: `{"a":1}`}},
		{Card: &history.Card{CallID: "b", Title: "Read", Status: history.CallCompleted, Name: "tool", Arguments: `{"a":1}`}},
		{Plan: plan},
		{Message: aside("/compact").Message},
		{Compaction: summary.Compaction},
		{Message: prompt("2", "refused").Message},
	}, history.Transcript(log.Events()))
	assert.Len(t, asked.Message.Blocks, 2, "the record is unchanged")
	assert.Empty(t, done.Card.Name)
}

func TestForkKeepsTheConversationButNotTheRuns(t *testing.T) {
	settings := history.Event{Settings: &history.Settings{Mode: "plan"}}
	log := logOf(t, settings, history.Event{DigestKey: []byte("key")}, started("1", history.OriginLive), prompt("1", "one"),
		receipt("1", "a"), outcome("1", "a", 1), answer("1", "uno"), ended("1", history.RunCompleted),
		history.Event{Damaged: true}, prompt("2", "two"), compaction(7, "summary"))
	fork := history.Fork(log.Events())

	var seqs []int64
	for _, e := range fork {
		seqs = append(seqs, e.Seq)
	}
	assert.Equal(t, []int64{1, 4, 7, 10, 11}, seqs)
	assert.Equal(t, log.Messages(), history.NewLog(nil, fork).Messages())
	assert.Len(t, history.Runs(log.Events(), false), 1, "the original keeps its own")
}

func TestOnlyAFinishedCallIsFinal(t *testing.T) {
	for status, want := range map[history.CallStatus]bool{
		history.CallPending: false, history.CallRunning: false, history.CallCompleted: true, history.CallFailed: true, history.CallCancelled: true,
	} {
		assert.Equal(t, want, status.Final(), status)
	}
}
