package acp

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/acpagent/acp-agent/history"
)

type fileChange struct {
	Operation string `json:"operation"`
	Path      string `json:"path"`
	FileType  string `json:"fileType"`
}

type patch struct {
	Format string `json:"format"`
	Text   string `json:"text"`
}

// structuredDiff describes one file's diffs, with a patch in git's format and absolute paths.
func structuredDiff(diffs []history.Diff) toolContent {
	change := fileChange{Operation: "modify", Path: diffs[0].Path, FileType: "text"}
	name := change.Path
	if strings.ContainsAny(name, "\"\\\t\n") {
		name = strconv.Quote(name)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "diff --git %s %s\n", name, name)
	if diffs[0].Created {
		change.Operation = "add"
		fmt.Fprintf(&text, "new file mode 100644\n--- /dev/null\n+++ %s\n", name)
	} else {
		fmt.Fprintf(&text, "--- %s\n+++ %s\n", name, name)
	}
	for _, diff := range diffs {
		writeHunks(&text, diff)
	}
	return toolContent{Type: "diff", Changes: []fileChange{change}, Patch: &patch{Format: "git_patch", Text: text.String()}}
}

func writeHunks(text *strings.Builder, diff history.Diff) {
	unified, err := udiff.ToUnifiedDiff("", "", diff.Old, udiff.Lines(diff.Old, diff.New), udiff.DefaultContextLines)
	if err != nil {
		return // the edits are the library's own, and the patch is optional
	}
	for _, hunk := range unified.Hunks {
		hunk.FromLine += diff.OldOffset
		hunk.ToLine += diff.NewOffset
	}
	if _, hunks, found := strings.Cut(unified.String(), "\n@@"); found {
		text.WriteString("@@" + hunks)
	}
}
