package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
)

// target is the file or directory that a call names.
type target struct {
	env  *turn.Env
	path string // absolute, with links resolved
	name string // as shown
}

func locate(env *turn.Env, path string) (target, error) {
	if path == "" {
		return target{}, errors.New("path is required")
	}
	if path == "~" {
		path = "~/"
	}
	resolved, err := env.Resolve(path)
	if err != nil {
		return target{}, err
	}
	return target{env: env, path: resolved, name: display(env, resolved)}, nil
}

// display returns a path relative to the working directory if it lies below it, and else whole.
func display(env *turn.Env, path string) string {
	if relative, err := filepath.Rel(env.Roots()[0], path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}

// confirm fails if a link has appeared in the path since it was checked and shown.
func (t target) confirm() error {
	now, err := t.env.Resolve(t.path)
	if err == nil && now != t.path {
		err = fmt.Errorf("%s now leads somewhere else than when it was approved; nothing was done", t.name)
	}
	return err
}

// root returns the session's root that the target is in.
func (t target) root() (string, bool) {
	for _, root := range t.env.Roots() {
		if paths.Within(t.path, root) {
			return root, true
		}
	}
	return "", false
}

// editorPath is the path by which the editor knows the file, since it may have opened the project through a link.
func (t target) editorPath() string {
	return paths.Rebase(t.path, t.env.Roots()[0], t.env.Cwd())
}

// explain words a failure to open the target for the model.
func (t target) explain(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, _ := os.ReadDir(filepath.Dir(t.path))
	for _, entry := range entries {
		other := filepath.Join(filepath.Dir(t.path), entry.Name())
		if other != t.path && strings.EqualFold(stem(other), stem(t.path)) && t.env.Readable(other) {
			return fmt.Errorf("%s does not exist, but %s does", t.name, display(t.env, other))
		}
	}
	return fmt.Errorf("%s does not exist", t.name)
}

func stem(path string) string {
	name := filepath.Base(path)
	if i := strings.LastIndexByte(name, '.'); i > 0 {
		return name[:i]
	}
	return name
}

// code quotes text for a title that an editor draws as Markdown.
func code(text string) string {
	text = clip.Line(text, 120)
	if !strings.Contains(text, "`") {
		return "`" + text + "`"
	}
	fence := "``"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + " " + text + " " + fence
}
