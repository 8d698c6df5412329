package turn

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/markdown"
)

// conclude ends a turn that changed files with the check's verdict, in the agent's words and not the model's.
// A turn that failed or was cancelled has the verdict on record alone.
func (l *loop) conclude(ctx context.Context, stop Stop) error {
	if !l.owesVerdict() {
		return nil
	}
	if stop != StopEndTurn {
		l.gate.status = history.CheckNotRun
		l.gate.detail = "the turn stopped early"
	}
	if err := l.engine.log.Stage(history.Event{Run: l.id, Check: l.verdict()}); err != nil || stop == "" {
		return err
	}
	line := l.engine.redact(l.verdictLine() + l.testFilesLine())
	message := history.Message{ID: uuid.NewString(), Role: history.RoleAssistant, Aside: true, Blocks: []history.Block{history.Text(line)}}
	err := l.engine.log.Stage(history.Event{Run: l.id, Message: &message})
	l.show(ctx, Update{Message: &message})
	return err
}

func (l *loop) verdictLine() string {
	command := markdown.Line(l.check, titleBytes)
	passed := l.gate.status == history.CheckPassed
	switch {
	case passed && len(l.gate.rewritten) > 0:
		return fmt.Sprintf("**Check passed:** %s, though %s changed while it ran.", command, l.fileList(l.gate.rewritten))
	case passed && slices.ContainsFunc(l.engine.background.Tasks(), func(task Task) bool { return task.Subagent != "" && !task.Done }):
		return fmt.Sprintf("**Check passed:** %s, on the files as they are now. A subagent is still at work.", command)
	case passed:
		return fmt.Sprintf("**Check passed:** %s, on the final files.", command)
	case l.gate.status == history.CheckFailed:
		return fmt.Sprintf("**Check failed:** %s, on the final files. The task is not done.", command)
	default:
		return fmt.Sprintf("**Check not run:** %s, since %s.", command, strings.TrimSuffix(l.gate.detail, "."))
	}
}

// fileList names the first of some paths, in Markdown.
func (l *loop) fileList(paths []string) string {
	var names []string
	for _, path := range paths[:min(len(paths), filesListed)] {
		names = append(names, markdown.Line(l.engine.shortName(path), titleBytes))
	}
	if more := len(paths) - filesListed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// testFilesLine names the tests that the turn touched, since a check proves little if they were made to pass.
func (l *loop) testFilesLine() string {
	var existing, added []string
	for _, file := range l.touched.list() {
		name := l.engine.shortName(file.path)
		if !isTestFile(filepath.ToSlash(name)) {
			continue
		}
		entry := fmt.Sprintf("%s (%s)", markdown.Line(name, titleBytes), file.fate())
		if file.created {
			added = append(added, entry)
		} else {
			existing = append(existing, entry)
		}
	}
	tests := slices.Concat(existing, added)
	if len(tests) == 0 {
		return ""
	}
	if more := len(tests) - filesListed; more > 0 {
		tests = append(tests[:filesListed], fmt.Sprintf("and %d more", more))
	}
	return " Test files that this turn touched: " + strings.Join(tests, ", ") + "."
}

// isTestFile goes by the conventions of common languages. The name has slashes.
func isTestFile(name string) bool {
	dirs := strings.Split(strings.ToLower(path.Dir(name)), "/")
	if slices.Contains(dirs, "__pycache__") {
		return false
	}
	testDirs := []string{"test", "tests", "__tests__", "spec", "specs", "testdata", "e2e", "__snapshots__", "androidtest"}
	if slices.ContainsFunc(dirs, func(dir string) bool { return slices.Contains(testDirs, dir) || strings.HasSuffix(dir, ".tests") }) {
		return true
	}
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	words := strings.FieldsFunc(strings.ToLower(stem), func(r rune) bool { return strings.ContainsRune("._-", r) })
	if len(words) == 0 {
		return false
	}
	first, last := words[0], words[len(words)-1]
	return first == "test" || slices.Contains([]string{"test", "tests", "unittest", "conftest"}, last) || last == "spec" && len(words) > 1 ||
		strings.HasSuffix(stem, "Test") || strings.HasSuffix(stem, "Tests") || strings.HasSuffix(stem, "Spec")
}
