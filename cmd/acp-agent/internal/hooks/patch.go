package hooks

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/patch"
	"github.com/acpagent/acp-agent/turn"
)

// aboutPatch shows a patch, file by file, to a hook that names only the other tools that write.
// Otherwise a model could get past a guard or a formatter by choosing apply_patch.
func (h hook) aboutPatch(ctx context.Context, run *turn.Run, call history.ToolCall, outcome *result) (turn.Verdict, error) {
	if !h.matches("write_file") && !h.matches("edit_file") {
		return turn.Verdict{}, nil
	}
	var contexts []string
	for _, single := range singleCalls(call.Arguments) {
		verdict, err := h.aboutCall(ctx, run, single, outcome)
		if err != nil || verdict.Block != "" {
			return verdict, err
		}
		if verdict.Context != "" {
			contexts = append(contexts, verdict.Context)
		}
	}
	return turn.Verdict{Context: strings.Join(contexts, "\n")}, nil
}

// fileInput is that of write_file or edit_file.
type fileInput struct {
	Path    string  `json:"path"`
	Content *string `json:"content,omitempty"`
	OldText *string `json:"old_text,omitempty"`
	NewText *string `json:"new_text,omitempty"`
}

// singleCalls returns the calls of write_file and edit_file that come closest to a patch.
// There are none for one that can't be read, which the tool refuses.
func singleCalls(arguments string) []history.ToolCall {
	var input struct {
		Patch string `json:"patch"`
	}
	_ = json.Unmarshal([]byte(arguments), &input)
	files, _ := patch.Parse(input.Patch)
	var calls []history.ToolCall
	for _, file := range files {
		if len(file.Hunks) > 0 {
			calls = append(calls, callOf("edit_file", editOf(file)))
		}
		if file.Kind != patch.Update || file.MoveTo != "" {
			calls = append(calls, callOf("write_file", fileInput{Path: file.Path, Content: &file.Content}))
		}
		if file.MoveTo != "" {
			calls = append(calls, callOf("write_file", fileInput{Path: file.MoveTo, Content: new("")}))
		}
	}
	return calls
}

// editOf has all the lines that an update removes as its old text, and all that it adds as its new.
func editOf(file patch.File) fileInput {
	var removed, added []string
	for _, hunk := range file.Hunks {
		for _, change := range hunk.Changes {
			removed = append(removed, hunk.Old[change.From:change.To]...)
			added = append(added, change.Lines...)
		}
	}
	return fileInput{Path: file.Path, OldText: new(strings.Join(removed, "\n")), NewText: new(strings.Join(added, "\n"))}
}

func callOf(tool string, input fileInput) history.ToolCall {
	var arguments strings.Builder
	encoder := json.NewEncoder(&arguments)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(input) // strings always encode
	return history.ToolCall{Name: tool, Arguments: arguments.String()}
}
