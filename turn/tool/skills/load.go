package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/turn"
)

const (
	maxListedFiles = 40
	// noteBytes is the room that a page leaves for saying how to go on.
	noteBytes = 100
)

func (s *session) prepareLoad(env *turn.Env, in input) (turn.Action, error) {
	found, err := s.find(in.Name)
	if err != nil {
		return turn.Action{}, err
	}
	manifest := filepath.Base(found.path)
	file := cmp.Or(in.File, manifest)
	title := "Load the skill " + found.Name
	if strings.EqualFold(file, manifest) {
		file = manifest
	} else {
		title = fmt.Sprintf("Load %s from the skill %s", file, found.Name)
	}
	run := func(context.Context) (turn.Result, error) {
		text, err := s.readFile(env, found, file)
		if err != nil {
			return turn.Result{}, fmt.Errorf("%.200q of the skill %s can't be loaded: %w", file, found.Name, err)
		}
		if file != manifest {
			return page(text, in.Offset, env.ResultBytes())
		}
		s.readings.note(env, found.Name, text)
		// Instructions hold for the rest of the conversation, so they outlive pruning and compaction.
		heading := "Skill " + found.Name + "\n"
		result, err := page(strings.TrimSpace(text)+"\n\n"+found.describeFolder(), in.Offset, env.ResultBytes()-len(heading))
		if err != nil {
			return turn.Result{}, err
		}
		result.Text = heading + result.Text
		env.Keep(result.Text)
		return result, nil
	}
	return turn.Action{Title: title, Kind: history.ToolRead, Access: turn.Access{Effect: turn.EffectNone}, Run: run}, nil
}

func (s *session) readFile(env *turn.Env, from *skill, file string) (string, error) {
	path, err := from.locate(file)
	if err != nil {
		return "", err
	}
	// The agent's own directory is protected from other tools, but not from this one.
	if from.source.dir != s.extension.Dir && !env.Readable(path) {
		return "", errors.New("it is protected, or the user's rules deny reading it")
	}
	text, _, err := text.ReadSaved(path)
	return text, err
}

// locate resolves the name of one of the skill's files. Loading asks no
// permission, so a link may lead only within the project, or else the skill.
func (s *skill) locate(file string) (string, error) {
	file = filepath.FromSlash(file)
	if relative, err := filepath.Rel(s.dir(), file); err == nil && filepath.IsAbs(file) {
		file = relative
	}
	if !filepath.IsLocal(file) {
		return "", errors.New("the path leaves the skill's folder")
	}
	path, err := s.source.resolve(filepath.Join(s.dir(), file))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no such file. %s", s.describeFolder())
	}
	if err != nil || s.source.project != "" {
		return path, err
	}
	// Dotfile managers link each file, so the folder that really has the SKILL.md counts too.
	dir, dirErr := filepath.EvalSymlinks(s.dir())
	manifest, manifestErr := filepath.EvalSymlinks(s.path)
	if err := cmp.Or(dirErr, manifestErr); err != nil {
		return "", err
	}
	if !paths.Within(path, dir, filepath.Dir(manifest)) {
		return "", errors.New("it links to a place outside the skill's folder")
	}
	return path, nil
}

// describeFolder gives the base of the skill's relative paths, and its support files.
func (s *skill) describeFolder() string {
	var files []string
	_ = fs.WalkDir(os.DirFS(s.dir()), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, path == ".": // what can't be listed is left out
		case isIgnored(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case len(files) == maxListedFiles:
			files = append(files, "and more")
			return fs.SkipAll
		case !entry.IsDir() && !isIgnored(entry.Name()) && path != filepath.Base(s.path) && path != previousName:
			files = append(files, path)
		}
		return nil
	})
	if len(files) == 0 {
		return fmt.Sprintf("[The skill's folder is %s]", s.dir())
	}
	return fmt.Sprintf("[The skill's folder is %s, with these files: %s]", s.dir(), strings.Join(files, ", "))
}

// page returns what fits of text from a byte offset.
func page(text string, offset, room int) (turn.Result, error) {
	if offset < 0 || offset > len(text) {
		return turn.Result{}, fmt.Errorf("offset must be from 0 to %d", len(text))
	}
	rest := text[offset:]
	if len(rest) <= room {
		return turn.Result{Text: cmp.Or(rest, "(empty)")}, nil
	}
	head := clip.Head(rest, max(room-noteBytes, utf8.UTFMax))
	return turn.Result{Text: fmt.Sprintf("%s\n[%d more bytes: load again with offset %d]", head, len(rest)-len(head), offset+len(head))}, nil
}
