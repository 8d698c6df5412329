package console

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console/styled"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/markdown"
	"github.com/acpagent/acp-agent/internal/wording"
)

// shownDiffLines is how much a live screen shows of a change that nobody is asked about.
const shownDiffLines = 40

// ViewOptions say where a [View] writes.
type ViewOptions struct {
	// Answer gets the agent's words, and Progress everything else.
	Answer, Progress io.Writer
	// Color turns on styles in Progress.
	Color styled.Color
	// Cwd shortens the paths below it.
	Cwd string
}

// View shows a turn as it happens. Its methods may be called concurrently.
type View struct {
	options ViewOptions
	// screen is told of every update. If it is live, it takes the place of Progress, and of an Answer that is nil.
	screen *Screen
	asking sync.Mutex // one question at a time

	mu        sync.Mutex
	calls     client.ToolCalls
	shown     map[string]stage
	lastCall  string // whose title is the latest
	messages  []*streamed
	inMessage bool // the last message may go on
	midLine   bool
	paused    bool            // while a question is open
	backlog   []client.Update // what came meanwhile
	err       error
}

// Message is one of the agent's.
type Message struct{ ID, Text string }

// streamed is a [Message] that is still being put together.
type streamed struct {
	id   string
	text strings.Builder
}

// stage is how much of a tool call has been shown.
type stage int

const (
	unseen stage = iota
	titled
	detailed
	finished
)

// NewView returns an empty view.
func NewView(options ViewOptions) *View { return &View{options: options, shown: map[string]stage{}} }

// NewView returns a view of the session that the screen is about. With onScreen, a live screen lays out the agent's
// words itself. Otherwise they go to answer as they are.
func (s *Screen) NewView(answer io.Writer, onScreen bool) *View {
	v := NewView(ViewOptions{Answer: answer, Progress: s.options.Out, Color: s.color, Cwd: s.options.Cwd})
	v.screen = s
	if s.live && onScreen {
		v.options.Answer = nil
	}
	return v
}

func (v *View) isLive() bool { return v.screen != nil && v.screen.live }

// Update shows one update.
func (v *View) Update(update client.Update) {
	if v.screen != nil {
		v.screen.observe(update)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.paused {
		v.backlog = append(v.backlog, update)
		return
	}
	v.apply(update)
}

func (v *View) apply(update client.Update) {
	switch update.Kind {
	case client.KindMessage:
		v.say(update)
	case client.KindUserMessage:
		if v.isLive() {
			v.screen.ShowPrompt(update.Text)
		}
	case client.KindNotice:
		v.printWords(styled.Yellow, update.Text)
	case client.KindPlan:
		v.showPlan(update.Plan)
	case client.KindToolCall:
		v.calls.Apply(update)
		call, _ := v.calls.Get(update.ToolCall.ID)
		v.showCall(call)
	}
}

func (v *View) say(chunk client.Update) {
	if !v.inMessage || chunk.MessageID != v.messages[len(v.messages)-1].id {
		v.endMessage()
		v.messages = append(v.messages, &streamed{id: chunk.MessageID})
	}
	v.inMessage = true
	v.lastCall = ""
	v.messages[len(v.messages)-1].text.WriteString(chunk.Text)
	if v.options.Answer == nil {
		v.screen.say(chunk.Text)
	} else if text := Safe(strings.TrimSuffix(chunk.Text, "\r")); text != "" {
		v.answer(text)
	}
}

func (v *View) answer(text string) {
	_, err := io.WriteString(v.options.Answer, text)
	v.midLine = !strings.HasSuffix(text, "\n")
	v.err = cmp.Or(v.err, err)
}

func (v *View) endMessage() {
	if v.inMessage && v.options.Answer == nil {
		v.screen.endMessage()
	}
	v.inMessage = false
	if v.midLine {
		v.answer("\n")
	}
}

func (v *View) print(style styled.Style, text string) {
	v.endMessage()
	text = v.options.Color.Paint(style, Safe(text))
	if v.isLive() {
		v.screen.show(work, styled.ExpandTabs(text))
	} else {
		fmt.Fprintln(v.options.Progress, text)
	}
}

// printWords is print for text that may be wrapped.
func (v *View) printWords(style styled.Style, text string) {
	if v.isLive() {
		v.endMessage()
		v.screen.show(work, v.screen.wrap(style, text)...)
	} else {
		v.print(style, text)
	}
}

func (v *View) showPlan(plan []client.PlanStep) {
	if v.isLive() {
		return // it is in the live area
	}
	for _, step := range plan {
		v.print(styled.Faint, stepLine(step))
	}
}

func stepLine(step client.PlanStep) string {
	marks := map[string]string{"completed": "x", "in_progress": ">"}
	return fmt.Sprintf("  [%1s] %s", marks[step.Status], Line(step.Text))
}

func (v *View) showCall(call client.ToolCall) {
	running := call.Status == "in_progress"
	if call.Status == "pending" || v.shown[call.ID] == finished || running && v.shown[call.ID] != unseen {
		return
	}
	if v.shown[call.ID] == unseen || call.Status != "completed" || call.Kind == "execute" || len(call.Diffs) > 0 {
		v.showTitle(call)
	}
	if running {
		return
	}
	if call.Status == "completed" && v.shown[call.ID] < detailed {
		v.showDiffs(call, !v.isLive())
	}
	v.shown[call.ID] = finished
	code, rest := markdown.CutBlock(call.Text)
	switch output := strings.Trim(code+"\n"+rest, "\n"); {
	case call.Status != "completed":
		v.print(styled.Red, indent(tail(cmp.Or(output, call.Status))))
	case call.Kind == "execute" && output != "":
		v.print(styled.Faint, indent(tail(output)))
	}
}

func (v *View) showTitle(call client.ToolCall) {
	if v.isLive() {
		v.endMessage()
		v.screen.showTitle(shownTitle(call), v.lastCall == call.ID)
	} else if v.lastCall != call.ID {
		v.print(styled.Bold, "• "+Line(call.Title))
	}
	v.lastCall = call.ID
	v.shown[call.ID] = max(v.shown[call.ID], titled)
}

// shownTitle leaves out the marks around a name, which are for an editor. In a command they mean something.
func shownTitle(call client.ToolCall) string {
	if call.Kind == "read" || call.Kind == "search" {
		return Line(strings.ReplaceAll(call.Title, "`", ""))
	}
	return Line(call.Title)
}

func (v *View) showDiffs(call client.ToolCall, whole bool) {
	for _, diff := range call.Diffs {
		path := diff.Path
		if relative, err := filepath.Rel(v.options.Cwd, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
		if !v.isLive() || len(call.Diffs) > 1 || !strings.HasSuffix(call.Title, " "+path) {
			v.print(styled.Faint, indent(Line(path)))
		}
		lines := strings.Split(strings.TrimSuffix(udiff.Unified("a", "b", diff.OldText, diff.NewText), "\n"), "\n")
		lines = lines[min(2, len(lines)):] // without the two names
		if !whole {
			lines = wording.AtMost(lines, shownDiffLines)
		}
		for _, line := range lines {
			v.print(styled.OfDiff(line), indent(strings.TrimSuffix(line, "\r")))
		}
	}
}

// Close ends the last line. It returns the agent's messages, its tool calls, and any error from writing the answer.
// The view then forgets the first two, and can show another turn.
func (v *View) Close() (messages []Message, calls []client.ToolCall, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.endMessage()
	for _, message := range v.messages {
		messages = append(messages, Message{ID: message.id, Text: message.text.String()})
	}
	calls = v.calls.List()
	v.messages, v.calls, v.shown, v.lastCall = nil, client.ToolCalls{}, map[string]stage{}, ""
	return messages, calls, v.err
}

func tail(text string) string {
	const mostLines, mostBytes = 12, 2000
	lines := strings.Split(text, "\n")
	kept := clip.Tail(strings.Join(lines[max(len(lines)-mostLines, 0):], "\n"), mostBytes)
	if len(kept) < len(text) {
		return "…\n" + kept
	}
	return kept
}

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }
