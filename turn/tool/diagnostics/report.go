package diagnostics

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	maxShown        = 20
	maxShownPerFile = 8
	maxMessageBytes = 400
)

// report lists problems under a heading, in the form that compilers use. It is empty if there are none.
func report(heading string, problems []problem, cwd string) string {
	if len(problems) == 0 {
		return ""
	}
	slices.SortStableFunc(problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.line, b.line), cmp.Compare(a.column, b.column))
	})
	lines := []string{heading}
	shownIn := map[string]int{}
	for _, p := range problems {
		shownIn[p.path]++
		if shownIn[p.path] <= maxShownPerFile && len(lines) <= maxShown {
			lines = append(lines, place(p, cwd)+": "+clip.Line(p.message, maxMessageBytes))
		}
	}
	if left := len(problems) - (len(lines) - 1); left > 0 {
		lines = append(lines, fmt.Sprintf("[%d more, of %d in all]", left, len(problems)))
	}
	return strings.Join(lines, "\n")
}

func place(p problem, cwd string) string {
	name := p.path
	if relative, err := filepath.Rel(cwd, name); err == nil && filepath.IsLocal(relative) {
		name = filepath.ToSlash(relative)
	}
	switch {
	case p.line <= 0:
		return name
	case p.column <= 0:
		return fmt.Sprintf("%s:%d", name, p.line)
	}
	return fmt.Sprintf("%s:%d:%d", name, p.line, p.column)
}
