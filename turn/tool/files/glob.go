package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

const (
	maxPaths = 500
	// maxBraces bounds matching, which tries every combination of the alternatives.
	maxBraces = 6
)

type globInput struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func globSpec() turn.ToolSpec {
	return turn.ToolSpec{
		Name:        "glob",
		Description: "List files whose path matches a pattern, such as **/*.go or src/*.{ts,tsx}. Skips git-ignored files.",
		Schema:      []byte(`{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}`),
		Concurrent:  true,
	}
}

func checkGlob(glob string) error {
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("%q is not a valid glob; check its brackets and braces", glob)
	}
	if strings.Count(glob, "{") > maxBraces {
		return fmt.Errorf("a glob may have at most %d pairs of braces", maxBraces)
	}
	return nil
}

func prepareGlob(_ context.Context, env *turn.Env, in globInput) (turn.Action, error) {
	if in.Pattern == "" {
		return turn.Action{}, errors.New("pattern is required")
	}
	pattern := filepath.ToSlash(in.Pattern)
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if err := checkGlob(pattern); err != nil {
		return turn.Action{}, err
	}
	base, rest := doublestar.SplitPattern(pattern)
	if in.Path != "" && !filepath.IsAbs(base) && !strings.HasPrefix(base, "~") {
		base = in.Path + "/" + base
	}
	t, err := locate(env, base+"/")
	if err != nil {
		return turn.Action{}, err
	}
	return turn.Action{
		Title: "Find " + code(filepath.ToSlash(filepath.Join(t.name, rest))), Kind: history.ToolSearch,
		Access: turn.Access{Effect: turn.EffectRead, Target: t.path},
		Run:    func(ctx context.Context) (turn.Result, error) { return glob(ctx, t, rest) },
	}, nil
}

func glob(ctx context.Context, t target, pattern string) (turn.Result, error) {
	if err := t.searchable(); err != nil {
		return turn.Result{}, err
	}
	if info, err := os.Stat(t.path); err != nil {
		return turn.Result{}, t.explain(err)
	} else if !info.IsDir() {
		return turn.Result{}, fmt.Errorf("%s is not a directory", t.name)
	}
	tree, none := t.tree(), "No files match. Those that git ignores are left out."
	tree.Keep = func(path string) bool { return doublestar.MatchUnvalidated(pattern, path) }
	if !strings.Contains(pattern, "**") {
		tree.Depth = strings.Count(pattern, "/") + 1
		none += " Only **/ reaches into subdirectories."
	}
	found := findings{env: t.env, limit: maxPaths}
	for file := range tree.Files(ctx) {
		if name, ok := found.admit(file); ok && !found.add(name) {
			break
		}
	}
	return found.result(ctx, "file", none)
}
