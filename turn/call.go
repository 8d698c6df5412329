package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/advice"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/media"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn/internal/contain"
	"github.com/acpagent/acp-agent/turn/internal/gateway"
	"github.com/acpagent/acp-agent/turn/internal/hunks"
	"github.com/acpagent/acp-agent/turn/internal/mend"
	"github.com/acpagent/acp-agent/turn/internal/policy"
	"github.com/acpagent/acp-agent/turn/workspace"
)

const (
	titleBytes   = 300
	displayBytes = 6 << 10

	// Of the files that a command changed, so many are named, and so many of moderate size are shown as diffs.
	filesListed    = 20
	filesShown     = 10
	shownFileBytes = 256 << 10
)

// toolCall is one call on its way from the model's request to a result: it is opened, approved,
// and then either refused or performed. Each way ends in settle, so every call gets a result.
type toolCall struct {
	history.ToolCall
	run    *Run
	env    *Env
	ctx    context.Context // ends when the turn does, or the user cancels this call alone
	cancel context.CancelCauseFunc
	action Action
	// asked is set if the user was asked about the call.
	asked bool
	// hookContext is what the hooks had for the model before the call ran.
	hookContext string
	// told, if set, takes the result in place of the conversation, since no model made the call.
	told *string
	// failed is set once the call has ended without success.
	failed bool
	// ending is the call's result, if that asks to end the turn.
	ending *Result
	// waited is the result's [Result.Waited].
	waited bool
}

func (r *Run) openCall(ctx context.Context, asked history.ToolCall) *toolCall {
	c := &toolCall{ToolCall: asked, run: r, env: &Env{run: r, project: r.projectFor(asked.ID), terminal: &Terminal{run: r, callID: asked.ID}}}
	c.env.card = history.Card{
		CallID: asked.ID, Name: asked.Name, Arguments: asked.Arguments,
		Title: cmp.Or(clip.Line(asked.Name, titleBytes), "Unnamed tool"), Kind: history.ToolOther, Status: history.CallPending,
	}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	r.engine.calls.add(c)
	return c
}

// approve prepares the call, shows it, and returns the reason if it may not run.
// After a failed edit it may only look.
func (c *toolCall) approve(afterFailedEdit bool) error {
	err := c.prepare()
	if afterFailedEdit && (c.isEdit() || err == nil && !c.onlyLooks()) {
		err = errAfterFailedEdit
	}
	c.run.show(c.ctx, Update{Card: new(c.env.card)})
	if err != nil {
		return err
	}
	c.env.terminal.trace.start(c.run, c.env.card)
	verdict, err := c.run.hooks.beforeTool(c.ctx, c.hookedProject(), c.ToolCall)
	if err != nil {
		return err
	}
	c.hookContext = verdict.Context
	if verdict.Block != "" {
		return fmt.Errorf("a hook blocked this call: %s", verdict.Block)
	}
	if c.isWatched() {
		defer c.env.project.CopyEarly()() // while the user decides
	}
	question, err := c.run.decide(c.ctx, c.accesses()...)
	if question == nil {
		return err
	}
	c.asked = true
	return c.run.ask(c.ctx, c.env.card, question)
}

// isWatched reports whether the call may change files in other ways than through the project.
func (c *toolCall) isWatched() bool {
	if c.env.card.Command != "" {
		return !c.action.Access.Harmless
	}
	return c.run.engine.agent.Recording.Commands && (c.action.Watched || c.accesses()[0].Effect == EffectExternal)
}

// hookedProject returns where the call's hooks are watched. Of a call that only looks, see [Hook.MayWrite].
func (c *toolCall) hookedProject() *workspace.Project {
	if c.onlyLooks() && !c.isWatched() && !c.run.hooks.mayWrite(c.Name) {
		return nil
	}
	if c.isEdit() {
		return c.env.project // even without a copy of the roots, the project follows the files that were written through it
	}
	return c.run.hooks.watched(c.env.project)
}

func (c *toolCall) prepare() error {
	tools := c.run.tools.Load()
	tool, spec := tools.find(c.Name)
	if tool == nil {
		return tools.unknown(c.Name)
	}
	c.env.card.Kind = cmp.Or(spec.Kind, history.ToolOther)
	if _, err := mend.Object(c.Arguments); err != nil {
		return err
	}
	// A program's start searches all of the roots for secrets, unless it only reads, so its call need not search near them.
	if spec.Kind != history.ToolExecute {
		c.run.searchNear(c.ctx)
	}
	c.run.searchNamed(c.ctx, c.Arguments, "")
	action, err := contain.Await(c.ctx, c.run.logger, func() (Action, error) {
		return tool.Prepare(c.ctx, c.env, json.RawMessage(c.Arguments))
	})
	if err != nil {
		c.env.card.Title = clip.Line(cmp.Or(action.Title, titleOf(c.ToolCall)), titleBytes)
		return err
	}
	c.action = action
	runsAnything := action.Access.Effect == EffectExecute && !action.Access.ReadOnly
	if !runsAnything {
		c.run.searchNear(c.ctx)
	}
	c.describe()
	// A file tool's writes are checked by the project. What a command or a server writes can't be seen beforehand.
	if runsAnything || action.Access.Effect == EffectExternal {
		return c.run.engine.secrets.CheckMasks("", c.Arguments)
	}
	return nil
}

// titleOf names a call that its tool has refused, with what it is about if its arguments say so in a usual way.
func titleOf(call history.ToolCall) string {
	var usual struct{ Path, Command, URL, Pattern string }
	_ = json.Unmarshal([]byte(call.Arguments), &usual) // one of another type is left out
	return strings.TrimSpace(call.Name + " " + cmp.Or(usual.Path, usual.Command, usual.URL, usual.Pattern))
}

// describe fills in what the user sees of a call that has been prepared.
func (c *toolCall) describe() {
	action := c.action
	card := &c.env.card
	card.Title = cmp.Or(clip.Line(action.Title, titleBytes), card.Title)
	card.Kind = cmp.Or(action.Kind, card.Kind)
	card.Locations = action.Locations
	card.Diffs = c.fit(action.Diffs)
	if access := policy.Targeted(action.Access, c.Name); access.Effect == EffectExecute {
		card.Command = access.Target
	}
}

// fit returns diffs as a card shows them. A file of a private copy goes by the name that the user knows.
func (c *toolCall) fit(diffs []history.Diff) []history.Diff {
	shown := hunks.Fit(diffs, c.run.engine.redact)
	for i, diff := range shown {
		if !c.env.project.IsTemp(diff.Path) {
			shown[i].Path = c.env.project.Name(diff.Path)
		}
	}
	return shown
}

func (c *toolCall) accesses() []Access {
	accesses := slices.Concat([]Access{c.action.Access}, c.action.MoreAccess)
	for i, access := range accesses {
		accesses[i] = policy.Targeted(access, c.Name)
	}
	return accesses
}

func (c *toolCall) isEdit() bool {
	return c.env.card.Kind == history.ToolEdit || c.action.Access.Effect == EffectWrite
}

func (c *toolCall) onlyLooks() bool {
	return !slices.ContainsFunc(c.accesses(), func(a Access) bool { return !a.OnlyLooks() })
}

// perform runs an approved call, and has the hooks and the extensions look at what came of it.
// Its error is the store's; the tool's own is a result for the model.
func (c *toolCall) perform(ctx context.Context) error {
	// This check is also what revokes a superseded review's right to write.
	if err := contain.Cancellation(c.ctx); err != nil {
		return c.refuse(ctx, err)
	}
	project := c.env.project
	before := project.Now()
	result, listing := c.act()
	result = c.run.hooks.afterTool(c.ctx, c.hookedProject(), c.ToolCall, result)
	changes, _ := project.Changed(before)

	card := c.finalCard(c.env.card, result)
	finished := FinishedCall{
		Name: c.Name, Card: card, Text: result.Text, Failed: result.Failed, Changes: changes,
		Access: c.action.Access, StartedTask: c.env.hasTask.Load(),
	}
	remarks := c.run.engine.extensions.afterCall(c.ctx, c.env, finished)
	return c.settle(ctx, card, result, wording.Paragraphs(listing, remarks))
}

// act does the call's work. A file tool's writes go through the project, which knows of them. Those of a command
// or an MCP tool don't, so the project watches while it runs. What that finds is shown, and listed for the model.
func (c *toolCall) act() (result Result, listing string) {
	project, card, terminal := c.env.project, &c.env.card, c.env.terminal
	card.Status = history.CallRunning
	c.run.show(c.ctx, Update{Card: new(*card)})

	c.env.unwitnessed = c.action.Access.Sandboxed && !c.asked
	before := project.Now()
	var watch *workspace.Watch
	var err error
	if c.isWatched() {
		watch, err = c.watch()
		terminal.delayExit()
	}
	if err == nil {
		result, err = contain.Await(c.ctx, c.run.logger, func() (Result, error) { return c.action.Run(c.ctx) })
	}
	if err != nil {
		result = Result{
			Text:    wording.Paragraphs(result.Text, "Error: "+err.Error()),
			Display: wording.Paragraphs(result.Text, "Error: "+advice.Without(err)),
			Failed:  true,
		}
	}

	complete := true
	if watch != nil {
		complete = watch.End(c.ctx)
		changes, _ := project.Changed(before)
		if c.env.unwitnessed {
			if note := project.SetAsideSettings(c.ctx, changes); note != "" {
				result.Text = wording.Paragraphs(result.Text, note)
				changes, _ = project.Changed(before)
			}
		}
		c.showChanges(changes.Files())
		doer := "the call"
		if card.Command != "" {
			doer = "the command"
		}
		listing = listChanges(project, doer, changes)
	}
	if complete && card.Command != "" {
		watched := history.Watched{CallID: c.ID}
		if c.env.hasTask.Load() && watch != nil {
			watched.Job = c.run.engine.redact(card.Title)
		}
		_ = c.run.engine.log.Stage(history.Event{Run: c.run.turn, Watched: &watched}) // if the log is sealed, storing the result will say so
	}
	terminal.endDelay(listing)
	if listing != "" {
		result.Display = wording.Paragraphs(strings.TrimRight(cmp.Or(result.Display, result.Text), "\n"), listing)
	}
	return result, listing
}

// watch begins the call's watch. A sandboxed command runs unasked because it can be undone, so if it can't be, the user is asked.
func (c *toolCall) watch() (*workspace.Watch, error) {
	project := c.env.project
	if c.action.Access.Sandboxed {
		project.Expect(workspace.Sandboxed)
	}
	watch, err := project.Watch(c.ctx)
	if err != nil {
		return nil, contain.Cancellation(c.ctx)
	}
	cause := watch.Unguarded()
	if cause == nil || !c.action.Access.Sandboxed || c.env.Mode() != ModeAuto {
		return watch, nil
	}
	watch.End(c.ctx)
	access := Access{Irreversible: true, Reason: fmt.Sprintf("What commands change can't be undone, since %v.", cause)}
	if err := c.env.Approve(c.ctx, "Run commands without undo, for this session", access); err != nil {
		return nil, err
	}
	project.ReleaseAll()
	return c.watch()
}

// showChanges puts the first of the files that a call has changed on its card.
func (c *toolCall) showChanges(files workspace.Diff) {
	project, card := c.env.project, &c.env.card
	var diffs []history.Diff
	for _, file := range files[:min(len(files), filesListed)] {
		if file.After.Exists {
			card.Locations = append(slices.Clip(card.Locations), history.Location{Path: file.Path})
		}
		if len(diffs) < filesShown && c.env.Readable(file.Path) {
			if diff, ok := project.TextDiff(context.WithoutCancel(c.ctx), file, shownFileBytes); ok && diff.Old != diff.New {
				diffs = append(diffs, diff)
			}
		}
	}
	card.Diffs = slices.Concat(card.Diffs, c.fit(diffs))
}

// listChanges names the files that somebody has changed, and sums up those that git ignores. It is empty if there are none.
func listChanges(project *workspace.Project, doer string, changes workspace.Diff) string {
	var lines []string
	for _, file := range changes.Files() {
		lines = append(lines, fmt.Sprintf("%s (%s)", clip.Line(project.ShortName(file.Path), titleBytes), file.Fate()))
	}
	lines = wording.AtMost(lines, filesListed)
	if summary := project.SumUp(changes.Ignored()); summary != "" {
		lines = append(lines, "ignored by git: "+summary)
	}
	if len(lines) == 0 {
		return ""
	}
	return "Files that " + doer + " changed:\n  " + strings.Join(lines, "\n  ")
}

// Call runs a tool for the agent itself, as a [StopHook] may. The user sees the call under this title, and the conversation,
// the hooks and the extensions don't. Nobody is asked, so it is for what the user has named. The error is a refusal.
func (r *Run) Call(ctx context.Context, title, tool string, arguments json.RawMessage) (FinishedCall, error) {
	return r.CallIn(ctx, r.engine.project, title, tool, arguments)
}

// CallIn is [Run.Call] in another project, such as that of a [workspace.Copy].
func (r *Run) CallIn(ctx context.Context, project *workspace.Project, title, tool string, arguments json.RawMessage) (FinishedCall, error) {
	if r.tools.Load().index(tool) < 0 {
		return FinishedCall{}, fmt.Errorf("the agent has no tool %s", tool)
	}
	c := r.openCall(ctx, history.ToolCall{ID: gateway.NewCallID(), Name: tool, Arguments: string(arguments)})
	defer r.engine.calls.remove(c)
	defer c.cancel(nil)
	author := r.author(c.ID)
	author.Check = true
	c.env.project = project.As(author)
	c.env.unasked = true
	if err := c.prepare(); err != nil {
		return FinishedCall{}, err
	}
	if _, err := r.decide(c.ctx, c.accesses()...); err != nil {
		return FinishedCall{}, err
	}
	c.env.card.Title = clip.Line(r.engine.redact(title), titleBytes)
	c.env.terminal.trace.start(r, c.env.card)
	before := c.env.project.Now()
	result, listing := c.act()
	changes, _ := c.env.project.Changed(before)
	card := c.finalCard(c.env.card, result)
	r.show(ctx, Update{Card: new(card)})
	return FinishedCall{Name: tool, Card: card, Text: wording.Paragraphs(result.Text, listing), Failed: result.Failed, Changes: changes}, nil
}

// refuse ends a call that never ran.
func (c *toolCall) refuse(ctx context.Context, reason error) error {
	card := c.env.card
	card.Command = "" // so that undo doesn't say that it ran
	result := Result{Text: "Error: " + reason.Error(), Display: "Error: " + advice.Without(reason), Failed: true}
	return c.settle(ctx, c.finalCard(card, result), result, "")
}

// settle stores the call's final card and result, with remarks that only the model reads, and then shows it.
func (c *toolCall) settle(ctx context.Context, card history.Card, result Result, remarks string) error {
	r := c.run
	e := c.run.engine
	c.failed = result.Failed
	if result.EndsTurn {
		c.ending = &result
	}
	c.waited = result.Waited
	if result.Lesson != nil {
		r.note(func(report *Report) { report.Lessons = append(report.Lessons, *result.Lesson) })
	}
	c.cancel(nil)
	e.calls.remove(c)

	// Remarks have room of their own, so that they never cut into a result that was sized to fit.
	text := wording.Paragraphs(e.forModel(wording.Paragraphs(result.Text, c.hookContext)), e.forModel(remarks))
	logged := &history.ToolResult{CallID: c.ID, Text: text, Images: result.Images, Failed: result.Failed, Lasting: c.env.delegated.Load()}
	var err error
	if c.told != nil {
		*c.told = text
	} else {
		err = r.thread.log.Append(history.Event{Run: r.id, Result: logged, Card: &card, Keep: e.forModel(c.env.keptIn(text))})
	}
	if err == nil && (!r.profile.main || c.told != nil) && card.Command != "" {
		// The turn's undo must be able to say that a command ran which its conversation doesn't have.
		err = e.log.Append(history.Event{Run: r.turn, Card: &history.Card{CallID: card.CallID, Command: card.Command}})
	}
	r.show(ctx, Update{Card: &card})
	return err
}

// finalCard ends the call's terminal, and returns its card with the result.
func (c *toolCall) finalCard(card history.Card, result Result) history.Card {
	card.Exit = c.env.terminal.finish()
	card.Status = c.status(result)
	c.run.searchSecrets(c.ctx, c.action.Access.Target, result.Text+"\n"+result.Display)
	card.Images = media.Previews(c.ctx, result.Images)
	shown := c.run.engine.redact(cmp.Or(result.Display, result.Text))
	card.Output = strings.ToValidUTF8(clip.Middle(shown, displayBytes, ""), "\uFFFD")
	return card
}

func (c *toolCall) status(result Result) history.CallStatus {
	switch {
	case !result.Failed:
		return history.CallCompleted
	case c.ctx.Err() != nil:
		return history.CallCancelled
	default:
		return history.CallFailed
	}
}
