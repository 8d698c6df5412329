package turn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/paths"
)

const (
	// keptBytes is the most that a compaction keeps of the texts that calls asked it to.
	keptBytes = 32 << 10
	// keptFiles is the most changed files that it names.
	keptFiles = 100
)

// keptState is what stays word for word beside a summary of the events up to through, since a summary may drop or bend it:
// the plan, what calls asked to keep (within room bytes), the running jobs and the changed files.
func (r *Run) keptState(through int64, room int) string {
	var plan *history.Plan
	var texts []string
	var changes []history.FileChange
	for event := range history.InEffect(r.thread.log.Recent()) {
		switch {
		case event.Plan != nil:
			plan = event.Plan
		case event.Keep != "" && event.Seq <= through:
			texts = append(texts, event.Keep)
		case event.Change != nil:
			changes = append(changes, *event.Change)
		}
	}
	files := changedPaths(changes)
	for i, path := range files {
		files[i] = paths.Rebase(path, r.engine.policy.roots[0], ".")
	}
	state := paragraphs(describePlan(plan), describeKept(texts, min(room, keptBytes)), describeJobs(r.engine.background.Tasks()), describeFiles(files))
	return strings.ToValidUTF8(r.engine.redact(state), "\uFFFD")
}

func describePlan(plan *history.Plan) string {
	if plan == nil {
		return ""
	}
	var lines []string
	for _, step := range plan.Steps {
		lines = append(lines, fmt.Sprintf("[%s] %s", step.Status, step.Text))
	}
	return list("The current plan:", lines)
}

// describeKept gives the room to the latest texts. Of one that doesn't fit, the first line says what it was.
func describeKept(texts []string, room int) string {
	texts = latestDistinct(texts)
	for i, text := range slices.Backward(texts) {
		if len(text) > room {
			heading, _, _ := strings.Cut(text, "\n")
			texts[i] = clip.Line(heading, 200) + "\n[The rest was dropped to save room. Get it again if you need it.]"
		}
		room -= len(texts[i])
	}
	return paragraphs(texts...)
}

func describeJobs(tasks []Task) string {
	var lines []string
	for _, task := range tasks {
		if !task.Done {
			lines = append(lines, task.ID+": "+task.Title)
		}
	}
	return list("Jobs that were still running:", lines)
}

func describeFiles(files []string) string {
	if more := len(files) - keptFiles; more > 0 {
		files = append(files[:keptFiles], fmt.Sprintf("and %d more", more))
	}
	return list("Files changed so far:", files)
}

// latestDistinct keeps the last of each text, in order.
func latestDistinct(texts []string) []string {
	seen := make(map[string]bool)
	var distinct []string
	for _, text := range slices.Backward(texts) {
		if !seen[text] {
			seen[text] = true
			distinct = append(distinct, text)
		}
	}
	slices.Reverse(distinct)
	return distinct
}

func list(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return heading + "\n- " + strings.Join(lines, "\n- ")
}

// changedPaths returns the paths of the files and links among changes, sorted and once each.
func changedPaths(changes []history.FileChange) []string {
	var files []string
	for _, change := range changes {
		if !change.IsDir() {
			files = append(files, change.Path)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
