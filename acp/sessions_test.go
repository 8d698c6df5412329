package acp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

type sessionList struct {
	Sessions []struct{ SessionID, Title, Cwd string }
	Next     string `json:"nextCursor"`
}

func TestBadSetupIsRefusedWithItsCause(t *testing.T) {
	editor := acptest.Connect(t, retaining(acptest.NewModel()), nil)
	dir := filepath.ToSlash(t.TempDir())
	_, missing := os.Stat(dir + "/missing")
	for params, cause := range map[string]string{
		`{}`:                            "cwd is missing",
		`{"cwd":5}`:                     "cwd may not be a JSON number",
		`{"cwd":"relative"}`:            "not an absolute path",
		`{"cwd":"` + dir + `/missing"}`: errors.Unwrap(missing).Error(),
		`{"cwd":"` + dir + `","additionalDirectories":["b"]}`:                                 "not an absolute path",
		`{"cwd":"` + dir + `","systemPrompt":{"mode":"mix"}}`:                                 "use append or override",
		`{"cwd":"` + dir + `","systemPrompt":{"mode":"append","content":[{"type":"image"}]}}`: "only text",
	} {
		failure := editor.Start("session/new", params).Failure()
		assert.Equal(t, -32602, failure.Code)
		assert.Contains(t, failure.Message, cause)
	}
	assert.Empty(t, decoded[sessionList](t, editor.Call("session/list", "{}")).Sessions)
}

func TestEditorsPromptAndDirectoriesReachTheSystemPrompt(t *testing.T) {
	model, extra := acptest.NewModel(), t.TempDir()
	editor := acptest.Connect(t, retaining(model), nil)
	for _, mode := range []string{"append", "override"} {
		result := editor.Call("session/new", fmt.Sprintf(
			`{"cwd":%q,"additionalDirectories":[%q],"mcpServers":[7],"systemPrompt":{"mode":%q,"content":[{"type":"text","text":"Speak Welsh."}]}}`, t.TempDir(), extra, mode))
		editor.Session(decoded[struct{ SessionID string }](t, result).SessionID).Prompt("hi")
	}
	appended, replaced := model.Requests()[0].System, model.Requests()[1].System
	assert.Regexp(t, `(?s)^You are a coding agent.*`+regexp.QuoteMeta(extra)+`.*Speak Welsh\.$`, appended)
	assert.Regexp(t, `^Speak Welsh\.\n\nWorking directory`, replaced)
}

func TestCommandsFollowTheNewSessionsResultAndAreRepeatedAtTheFirstPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := open(t, retaining(acptest.NewModel()), acptest.Options{})
		synctest.Wait()
		assert.Empty(t, s.Updates())
		time.Sleep(time.Second)
		assert.Len(t, s.Updates("available_commands_update"), 1)
		s.Prompt("one")
		s.Prompt("two")
		assert.Len(t, s.Updates("available_commands_update"), 2)
		assert.Len(t, s.Updates("session_info_update"), 1)
	})
}

func TestLoadReplaysEverythingInOrderBeforeItAnswersAndKeepsThePrefix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := acptest.NewModel(acptest.Reply(acptest.Think("hm"), acptest.Say("first"), acptest.Call("edit", "{}")), acptest.Say("done"))
		server, dir := retaining(model, editing("a\n", "b\n")), t.TempDir()
		editor := acptest.Connect(t, server, &acptest.Options{Permission: acptest.AllowOnce})
		live := editor.NewSession(dir)
		live.Prompt("question")
		require.NoError(t, editor.HangUp())
		time.Sleep(48 * time.Hour) // the date in the system prompt must not move

		editor = acptest.Connect(t, server, nil)
		loaded := editor.LoadSession(live.ID, dir)

		assert.Equal(t, []string{"user_message_chunk", "agent_thought_chunk", "agent_message_chunk", "tool_call", "agent_message_chunk", "response"}, outline(editor, 2))
		assert.Equal(t, live.ToolCalls(), loaded.ToolCalls())
		assert.Equal(t, []string{"question", "hm", "firstdone"}, []string{loaded.UserText(), loaded.Thoughts(), loaded.Text()})
		loaded.Prompt("more")
		before, after := model.Requests()[1], model.Requests()[2]
		after.Messages = after.Messages[:len(before.Messages)]
		assert.Equal(t, before, after)
	})
}

func TestSessionMadeOnEitherVersionResumesOnTheOther(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version int) {
		model := acptest.NewModel(acptest.Call("run", "{}"), acptest.Say("answer"))
		server := retaining(model, running("make", "built", false, nil))
		editor, s := open(t, server, acptest.Options{Version: version})
		s.Prompt("question")
		s.SetOption("mode", "plan")
		require.NoError(t, editor.HangUp())
		other := acptest.Connect(t, server, &acptest.Options{Version: 3 - version})

		resumed := other.ResumeSession(s.ID, t.TempDir())
		assert.Empty(t, resumed.Text())
		assert.Contains(t, resumed.Opened, `"currentValue":"plan"`)
		loaded := other.LoadSession(s.ID, t.TempDir())
		assert.Equal(t, "answer", loaded.Text())
		assert.Contains(t, loaded.ToolCalls()[0].Text, "built")
	})
}

func TestSessionHasOneWriterButAnyoneMayForkIt(t *testing.T) {
	model := acptest.NewModel()
	server := retaining(model)
	_, s := open(t, server, acptest.Options{})
	s.Prompt("shared")
	second, dir := acptest.Connect(t, server, nil), t.TempDir()

	assert.Contains(t, second.Session(s.ID).Request("session/delete", "").Failure().Message, "open elsewhere")

	fork := second.Session(decoded[struct{ SessionID string }](t, second.Session(s.ID).Call("session/fork", fmt.Sprintf(`{"cwd":%q}`, dir))).SessionID)
	fork.Prompt("forked")
	s.Prompt("original")
	assert.Equal(t, "shared", model.Requests()[1].Messages[0].Text())
	assert.Contains(t, model.Requests()[1].System, dir)
	assert.Equal(t, "original", model.Requests()[2].Messages[2].Text())
}

func TestReopenedSessionTakesTheHoldAtItsFirstPromptAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := acptest.NewModel()
		server := retaining(model)
		server.Store = history.NewMemoryStore()
		first, s := open(t, server, acptest.Options{})
		s.Prompt("early")
		second := acptest.Connect(t, server, nil).LoadSession(s.ID, t.TempDir())
		second.SetOption("mode", "plan")
		assert.Contains(t, second.Start("too soon").Failure().Message, "open elsewhere")

		s.SetOption("mode", "unrestricted")
		s.Prompt("late")
		waiting := second.Start("mine")
		time.Sleep(time.Second)
		require.NoError(t, first.HangUp())
		assert.Equal(t, "end_turn", waiting.Wait())

		sent := model.Requests()[2].Messages
		assert.Equal(t, []string{"early", "late", "mine"}, []string{sent[0].Text(), sent[2].Text(), sent[4].Text()})
		assert.Contains(t, second.Text(), "went on elsewhere")
		events, err := server.Store.Read(t.Context(), s.ID)
		require.NoError(t, err)
		runs := history.Runs(events, false)
		require.Len(t, runs, 3)
		assert.Equal(t, "plan", runs[2].Evidence[0].Capability.Mode, "the mode is the one that this editor shows")
		for _, run := range runs {
			assert.Equal(t, history.RunCompleted, run.Status)
		}
	})
}

func TestLoadRefusesABusyOrUnknownSessionAndHarmsNeither(t *testing.T) {
	release := make(chan struct{})
	editor, s := open(t, retaining(acptest.NewModel(acptest.Stall(release))), acptest.Options{})
	params := fmt.Sprintf(`{"cwd":%q}`, t.TempDir())
	turn := s.Start("slow")

	assert.Contains(t, s.Request("session/load", params).Failure().Message, "busy")
	assert.Equal(t, -32002, editor.Session("../nope").Request("session/load", params).Failure().Code)
	close(release)
	assert.Equal(t, "end_turn", turn.Wait())
}

func TestListIsPagedNewestFirstAndDeleteErases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		editor, oldest := open(t, retaining(acptest.NewModel()), acptest.Options{})
		dir := t.TempDir()
		for range history.DefaultPageSize {
			time.Sleep(time.Second)
			used := editor.NewSession(dir)
			used.Prompt("a question")
			used.Close()
			editor.NewSession(dir).Close() // never used, so never listed
		}
		time.Sleep(time.Second)
		oldest.Prompt("Fix the\nbuild " + strings.Repeat("x", 200))

		first := decoded[sessionList](t, editor.Call("session/list", "{}"))
		assert.Equal(t, oldest.ID, first.Sessions[0].SessionID)
		assert.Regexp(t, `^Fix the build x+…$`, first.Sessions[0].Title)
		second := decoded[sessionList](t, editor.Call("session/list", fmt.Sprintf(`{"cursor":%q}`, first.Next)))
		assert.Len(t, second.Sessions, 1)
		assert.Empty(t, second.Next)
		assert.Len(t, decoded[sessionList](t, editor.Call("session/list", fmt.Sprintf(`{"cwd":%q}`, dir+"/"))).Sessions, history.DefaultPageSize)
		assert.Equal(t, -32602, editor.Start("session/list", `{"cursor":"made-up"}`).Failure().Code)

		oldest.Call("session/delete", "")
		oldest.Call("session/delete", "")
		assert.Equal(t, `{"sessions":[]}`, editor.Call("session/list", fmt.Sprintf(`{"cwd":%q}`, first.Sessions[0].Cwd)))
	})
}

func TestWithoutRetentionVersionTwoListsAndResumesOnlyItsOwnSessions(t *testing.T) {
	server := &acp.Server{Agent: &turn.Agent{Model: acptest.NewModel()}, Store: history.NewMemoryStore()}
	editor, s := open(t, server, acptest.Options{Version: 2})
	_, foreign := open(t, server, acptest.Options{Version: 2})
	s.Prompt("question")

	listed := decoded[sessionList](t, editor.Call("session/list", "{}")).Sessions
	require.Len(t, listed, 1)
	assert.Equal(t, "ok", editor.LoadSession(s.ID, listed[0].Cwd).Text())
	_, err := editor.OpenSession(acptest.Setup{ID: foreign.ID, Cwd: listed[0].Cwd})
	assert.ErrorContains(t, err, "no such session")
}

// faultyStore refuses appends while it is full, and reads its third record as damaged.
type faultyStore struct {
	history.Store
	history.Writer
	full atomic.Bool
}

func (s *faultyStore) Create(ctx context.Context, id, cwd string) (_ history.Writer, err error) {
	s.Writer, err = s.Store.Create(ctx, id, cwd)
	return s, err
}

func (s *faultyStore) Append(ctx context.Context, events []history.Event) error {
	if s.full.Load() {
		return errors.New("the disk is full")
	}
	return s.Writer.Append(ctx, events)
}

func (s *faultyStore) Read(ctx context.Context, id string) ([]history.Event, error) {
	events, err := s.Store.Read(ctx, id)
	return slices.Replace(slices.Clone(events), 2, 3, history.Event{Seq: 3, Damaged: true}), err
}

func TestFullDiskFailsTheTurnClearlyAndLosesNothingAndDamageIsNamed(t *testing.T) {
	model, store := acptest.NewModel(), &faultyStore{Store: history.NewMemoryStore()}
	server := retaining(model)
	server.Store = store
	editor, s := open(t, server, acptest.Options{})

	store.full.Store(true)
	assert.Contains(t, s.Start("one").Failure().Message, "the disk is full")
	assert.Empty(t, model.Requests(), "no call goes out without its receipt")
	store.full.Store(false)
	s.Prompt("two")
	s.Close()

	loaded := editor.LoadSession(s.ID, t.TempDir())
	assert.Equal(t, "onetwo", loaded.UserText())
	loaded.Prompt("three")
	assert.Contains(t, loaded.Text(), "damaged and were skipped: 1")
}

type catalog struct {
	models []*acptest.Model
	slow   chan struct{}
}

func (c catalog) List(context.Context) (listed []turn.ModelInfo, _ error) {
	<-c.slow
	for _, m := range c.models {
		info := m.Info()
		info.ContextWindow = 5000
		listed = append(listed, info)
	}
	return listed, nil
}

func (c catalog) Model(id string) (turn.Model, error) {
	if i := slices.IndexFunc(c.models, func(m *acptest.Model) bool { return m.Info().ID() == id }); i >= 0 {
		return c.models[i], nil
	}
	return nil, errors.New("unknown")
}

func TestPickersStayInStepAndTheModelListDelaysNothing(t *testing.T) {
	first, second := acptest.NewModel(), acptest.NewModel()
	second.SetInfo(turn.ModelInfo{Provider: "other", Name: "big"})
	models := catalog{[]*acptest.Model{first, second}, make(chan struct{})}
	server := retaining(first)
	server.Agent.Catalog = models
	_, s := open(t, server, acptest.Options{})
	assert.NotContains(t, s.Opened, "other/big")
	close(models.slow)
	s.AwaitUpdate("config_option_update", `"value":"other/big"`)

	s.Call("session/set_mode", `{"modeId":"plan"}`)
	s.AwaitUpdate("config_option_update", `"currentValue":"plan"`)
	s.SetOption("mode", "auto")
	s.AwaitUpdate("current_mode_update", `"auto"`)
	s.SetOption("effort", "high")
	whole := s.SetOption("model", "other/big")
	for _, value := range []string{"auto", "high", "other/big"} {
		assert.Contains(t, whole, `"currentValue":"`+value+`"`)
	}
	for _, params := range []string{`"configId":"mode","value":"wild"`, `"configId":"model","value":"x/y"`, `"configId":"effort","value":true`, `"configId":"x","value":"y"`} {
		assert.Equal(t, -32602, s.Request("session/set_config_option", "{"+params+"}").Failure().Code)
	}

	s.Prompt("hi")
	assert.Equal(t, "high", second.Requests()[0].Effort)
	s.AwaitUpdate("usage_update", `"size":5000`)
}
