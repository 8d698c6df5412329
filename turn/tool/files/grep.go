package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/files/internal/search"
)

const maxMatches = 250

type grepInput struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Glob    string `json:"glob"`
}

func grepSpec() turn.ToolSpec {
	return turn.ToolSpec{
		Name:        "grep",
		Description: "Find lines that match a Go regular expression; (?i) ignores case. Gives path:line:text. Skips git-ignored and binary files.",
		Schema: []byte(`{"type":"object","properties":{"pattern":{"type":"string"},` +
			`"path":{"type":"string","description":"File or directory; default ."},` +
			`"glob":{"type":"string","description":"Only these files, e.g. *.{c,h} or !*_test.go"}},"required":["pattern"]}`),
		Concurrent: true,
	}
}

func prepareGrep(_ context.Context, env *turn.Env, in grepInput) (turn.Action, error) {
	if in.Pattern == "" {
		return turn.Action{}, errors.New("pattern is required")
	}
	pattern, err := search.Compile(in.Pattern)
	if err != nil {
		return turn.Action{}, fmt.Errorf("%w. The syntax is RE2, with no lookaround or backreferences; escape literal punctuation", err)
	}
	if err := checkGlob(in.Glob); err != nil {
		return turn.Action{}, err
	}
	t, err := locate(env, cmp.Or(in.Path, "."))
	if err != nil {
		return turn.Action{}, err
	}
	title := "Search for " + code(in.Pattern)
	if t.name != "." {
		title += " in " + code(t.name)
	}
	if in.Glob != "" {
		title += " (" + code(in.Glob) + ")"
	}
	return turn.Action{
		Title: title, Kind: history.ToolSearch,
		Access: turn.Access{Effect: turn.EffectRead, Target: t.path},
		Run:    func(ctx context.Context) (turn.Result, error) { return grep(ctx, t, pattern, in.Glob) },
	}, nil
}

func grep(ctx context.Context, t target, pattern *search.Pattern, glob string) (turn.Result, error) {
	if err := t.searchable(); err != nil {
		return turn.Result{}, err
	}
	files, err := t.files(glob)
	if err != nil {
		return turn.Result{}, t.explain(err)
	}
	found := findings{env: t.env, limit: maxMatches}
	for hit := range search.Grep(ctx, files, pattern, search.Limits{Kept: maxMatches + 1, Counted: maxMatches + 1}) {
		name, ok := found.admit(hit.File)
		for i := 0; ok && i < len(hit.Lines); i++ {
			ok = found.add(fmt.Sprintf("%s:%d:%s", name, hit.Lines[i].Number, hit.Lines[i].Text))
		}
		if found.full {
			break
		}
	}
	return found.result(ctx, "matching line", "No matches. Files that git ignores are searched only if path names them.")
}

// files returns the target itself, or if it is a directory those of its files that glob chooses.
func (t target) files(glob string) (func(context.Context) iter.Seq[search.File], error) {
	if info, err := os.Stat(t.path); err == nil && info.IsDir() {
		tree := t.tree()
		if glob != "" {
			tree.Keep = chooser(glob, t.name)
		}
		return tree.Files, nil
	}
	file, _, err := disk.Open(t.path)
	if err != nil {
		return nil, err
	}
	only := []search.File{{Path: t.path, Target: t.path}}
	return func(context.Context) iter.Seq[search.File] { return slices.Values(only) }, file.Close()
}

// chooser matches a glob without a slash against a file's name, and another
// against its path, either from the searched directory dir or as it is shown.
func chooser(glob, dir string) func(string) bool {
	glob, negated := strings.CutPrefix(glob, "!")
	if !strings.Contains(glob, "/") {
		return func(file string) bool { return doublestar.MatchUnvalidated(glob, path.Base(file)) != negated }
	}
	glob = strings.TrimPrefix(glob, "./")
	return func(file string) bool {
		return (doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob, path.Join(dir, file))) != negated
	}
}
