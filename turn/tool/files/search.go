package files

import (
	"context"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/files/internal/search"
)

// tree returns the target as a directory to search. A protected directory is not even entered:
// closing a descriptor of the agent's own database would drop this process's locks on it.
func (t target) tree() search.Tree {
	top, inside := t.root()
	if !inside {
		top = t.path
	}
	return search.Tree{Dir: t.path, Top: top, Enter: t.env.Readable}
}

// searchable refuses a protected target, in which a search or a listing would seem to find nothing.
func (t target) searchable() error {
	if !t.env.Readable(t.path) {
		return fmt.Errorf("%s is protected, so it can't be searched or listed; read_file can ask for one file by its name", t.name)
	}
	return t.confirm()
}

// findings are the lines of a search's result, up to a number and a size.
type findings struct {
	env         *turn.Env
	limit       int
	out         strings.Builder
	count       int
	full        bool
	unavailable int
}

// admit returns the name under which a file is shown, unless it may not be.
func (f *findings) admit(file search.File) (string, bool) {
	if !f.env.Readable(file.Target) || file.Path != file.Target && !f.env.Readable(file.Path) {
		return "", false
	}
	if file.Err != nil {
		f.unavailable++
		return "", false
	}
	return oneLine(display(f.env, file.Path)), true
}

// add reports whether there was room for the line.
func (f *findings) add(line string) bool {
	if f.full = f.count == f.limit || f.count > 0 && f.out.Len()+len(line) >= room(f.env); f.full {
		return false
	}
	f.out.WriteString(line + "\n")
	f.count++
	return true
}

// result ends the search. none is the text if nothing was found.
func (f *findings) result(ctx context.Context, noun, none string) (turn.Result, error) {
	if err := context.Cause(ctx); err != nil {
		return turn.Result{}, err
	}
	summary := "Found " + counted(f.count, noun) + "."
	if f.count == 0 {
		f.out.WriteString(none + "\n")
	} else if f.full {
		fmt.Fprintf(&f.out, "[These are the first %d, and there are more. Narrow the search.]\n", f.count)
		summary = "Found more than " + counted(f.count, noun) + "."
	}
	if f.unavailable > 0 {
		fmt.Fprintf(&f.out, "[%s could not be read.]\n", counted(f.unavailable, "path"))
	}
	return turn.Result{Text: strings.TrimSuffix(f.out.String(), "\n"), Display: summary}, nil
}
