package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/internal/arguments"
)

// noteBytes is the room that a result keeps for what it says of the output in it.
const noteBytes = 200

type jobTool struct{ commands *commands }

type jobInput struct {
	Action string `json:"action"`
	ID     string `json:"id"`
	Offset *int64 `json:"offset"`
}

func (jobTool) Spec() turn.ToolSpec {
	return turn.ToolSpec{
		Name:        "job",
		Description: "List background jobs and subagents, read a command's output, or stop one.",
		Schema: json.RawMessage(`{"type":"object","properties":{"action":{"type":"string","enum":["list","output","stop"]},` +
			`"id":{"type":"string"},"offset":{"type":"integer","description":"Byte to read from; omit for head and tail"}},"required":["action"]}`),
	}
}

func (t jobTool) Prepare(_ context.Context, env *turn.Env, raw json.RawMessage) (turn.Action, error) {
	input, err := arguments.Decode[jobInput](raw)
	if err != nil {
		return turn.Action{}, err
	}
	action := turn.Action{Kind: history.ToolRead, Access: turn.Access{Effect: turn.EffectNone}}
	switch input.Action {
	case "list":
		action.Title = "List jobs"
		action.Run = func(context.Context) (turn.Result, error) { return listJobs(env), nil }
		return action, nil
	case "output":
		action.Title = "Read the output of " + input.ID
		action.Run = func(context.Context) (turn.Result, error) { return t.output(env, input) }
	case "stop":
		action.Title, action.Kind, action.Access.Effect = "Stop "+input.ID, history.ToolOther, turn.EffectSession
		action.Run = func(ctx context.Context) (turn.Result, error) { return t.stop(ctx, env, input.ID) }
	default:
		return turn.Action{}, fmt.Errorf("action must be list, output or stop, not %q", clip.Line(input.Action, titleBytes))
	}
	if input.ID == "" {
		return turn.Action{}, fmt.Errorf("id is required for %s", input.Action)
	}
	return action, nil
}

func listJobs(env *turn.Env) turn.Result {
	var rows []string
	for _, task := range env.Tasks() {
		state := "ended"
		if !task.Done {
			state = fmt.Sprintf("running for %v", time.Since(task.Started).Round(time.Second))
		}
		if task.Subagent != "" {
			state = "subagent, " + state
		}
		rows = append(rows, fmt.Sprintf("%s (%s): %s", task.ID, state, clip.Line(task.Title, titleBytes)))
	}
	if len(rows) == 0 {
		return turn.Result{Text: "There are no jobs."}
	}
	return turn.Result{Text: lines(rows...)}
}

func (t jobTool) output(env *turn.Env, input jobInput) (turn.Result, error) {
	c, kept := t.commands.find(input.ID)
	if !kept {
		if task, known := findTask(env, input.ID); known && task.Subagent != "" {
			return turn.Result{}, errors.New("a subagent has no output to read; its report comes to you when it ends")
		}
		return turn.Result{}, fmt.Errorf("no output is kept under the id %q; that of older commands is dropped", input.ID)
	}
	status := "Still running."
	if !c.running() {
		status = describe(c.tree.Exit())
	}
	room, size := max(env.ResultBytes()-noteBytes, 1), c.output.size()
	if input.Offset == nil {
		text := c.output.excerpt(0, room, input.ID)
		return turn.Result{Text: lines(text, fmt.Sprintf("[%d bytes in all] %s", size, status)), Display: text}, nil
	}
	if *input.Offset < 0 || *input.Offset > size {
		return turn.Result{}, fmt.Errorf("offset must be from 0 to %d, the size of the output", size)
	}
	text, start, end := c.output.page(*input.Offset, room)
	var gap string
	if start > *input.Offset {
		gap = fmt.Sprintf("[bytes %d to %d were not kept; redirect such output to a file]", *input.Offset, start)
	}
	return turn.Result{Text: lines(gap, text, fmt.Sprintf("[next offset %d of %d] %s", end, max(size, end), status)), Display: text}, nil
}

func (t jobTool) stop(ctx context.Context, env *turn.Env, id string) (turn.Result, error) {
	task, known := findTask(env, id)
	if !known {
		return turn.Result{}, fmt.Errorf("there is no job %q; action list shows them", id)
	}
	if task.Done {
		return turn.Result{Text: fmt.Sprintf("%s had already ended.", id)}, nil
	}
	if c, kept := t.commands.find(id); kept {
		c.dismissed.Store(true)
	}
	if err := env.StopTask(ctx, id); err != nil {
		return turn.Result{}, err
	}
	return turn.Result{Text: fmt.Sprintf("Stopped %s.", id)}, nil
}

func findTask(env *turn.Env, id string) (turn.Task, bool) {
	tasks := env.Tasks()
	if i := slices.IndexFunc(tasks, func(task turn.Task) bool { return task.ID == id }); i >= 0 {
		return tasks[i], true
	}
	return turn.Task{}, false
}
