package turn

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	// diffBytes bounds the text of one card's diffs, which are stored and sent more than once.
	diffBytes = 24 << 10
	// leastRoom is the least that a hunk is worth showing in.
	leastRoom    = 1 << 10
	contextLines = 3
	maxHunks     = 40
)

// displayDiffs returns the diffs of a call's files as the user is shown them. The files share the room.
func displayDiffs(secrets *vault, files []history.Diff) []history.Diff {
	var shown []history.Diff
	for _, whole := range files {
		whole.Old = strings.ToValidUTF8(secrets.redact(whole.Old), "\uFFFD")
		whole.New = strings.ToValidUTF8(secrets.redact(whole.New), "\uFFFD")
		shown = append(shown, fitDiff(whole, max(diffBytes/len(files), leastRoom))...)
	}
	return shown
}

// fitDiff returns a small diff as it is, and a large one as its hunks.
// What still doesn't fit is clipped, and marked so.
func fitDiff(whole history.Diff, room int) []history.Diff {
	if len(whole.Old)+len(whole.New) <= room {
		return []history.Diff{whole}
	}
	hunks := splitHunks(whole)
	for i := range hunks {
		if i == maxHunks || room < leastRoom {
			hunks[i-1].New += fmt.Sprintf("[… and %d more changes, which are not shown …]\n", len(hunks)-i)
			return hunks[:i]
		}
		h := &hunks[i]
		h.Old = clip.Middle(h.Old, max(room/2, room-len(h.New)), "")
		h.New = clip.Middle(h.New, room-len(h.Old), "")
		room -= len(h.Old) + len(h.New)
	}
	return hunks
}

func splitHunks(whole history.Diff) []history.Diff {
	unified, err := udiff.ToUnifiedDiff("", "", whole.Old, udiff.Lines(whole.Old, whole.New), contextLines)
	if err != nil || whole.Created || whole.Deleted || len(unified.Hunks) == 0 {
		return []history.Diff{whole}
	}
	hunks := make([]history.Diff, len(unified.Hunks))
	for i, hunk := range unified.Hunks {
		var before, after strings.Builder
		for _, line := range hunk.Lines {
			if line.Kind != udiff.Insert {
				before.WriteString(line.Content)
			}
			if line.Kind != udiff.Delete {
				after.WriteString(line.Content)
			}
		}
		hunks[i] = history.Diff{
			Path: whole.Path, Old: before.String(), New: after.String(),
			OldOffset: max(hunk.FromLine-1, 0), NewOffset: max(hunk.ToLine-1, 0),
		}
	}
	return hunks
}
