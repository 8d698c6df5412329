package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/turn"
)

const (
	instructionFileBytes  = 32 << 10
	instructionTotalBytes = 96 << 10
)

// Instructions adds AGENTS.md, or else CLAUDE.md, to the system prompt: the user's
// own, and then that of each directory from the repository's root down to the
// working directory. A project's link that leaves the repository is not followed.
//
// It takes 32 KiB of a file and 96 KiB in all, and warns the user of what it leaves out.
type Instructions struct {
	// UserDir holds the instructions for all projects. If it is empty, only the project's are read.
	UserDir string
}

// Open implements [turn.Extension].
func (i Instructions) Open(_ context.Context, workspace turn.Workspace) (turn.Features, error) {
	return turn.Features{Prompt: func() string { return i.prompt(workspace) }}, nil
}

func (i Instructions) prompt(workspace turn.Workspace) string {
	reader := instructionReader{notify: workspace.Notify, room: instructionTotalBytes}
	var user string
	if i.UserDir != "" {
		user = reader.section(i.UserDir, "")
	}
	// The nearest file matters most, so it gets its room first, and comes last.
	sections := paths.Project(workspace.Cwd)
	root := sections[0]
	for n, dir := range slices.Backward(sections) {
		sections[n] = reader.section(dir, root)
	}
	all := user + strings.Join(sections, "")
	if all == "" {
		return ""
	}
	return "Follow these instructions from the user and the project. Where they differ, the later wins." + all
}

type instructionReader struct {
	notify func(turn.Notice)
	room   int
	taken  []string
}

// section returns the instructions in dir. Unless root is empty, they must lie below it.
func (r *instructionReader) section(dir, root string) string {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		content, err := r.read(path, root)
		if err != nil {
			r.warn("The instructions in %s were left out: %v.", path, err)
			continue
		}
		if content == "" {
			return ""
		}
		return fmt.Sprintf("\n\n<instructions file=%q>\n%s\n</instructions>", path, content)
	}
	return ""
}

func (r *instructionReader) read(path, root string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || slices.Contains(r.taken, target) {
		return "", err
	}
	if root != "" && (!paths.Within(target, root) || inGitDir(target[len(root):])) {
		return "", errors.New("it is a link that leads out of the project's files")
	}
	// UTF-16 and CRLF can take four bytes for one of text.
	raw, info, err := disk.ReadHead(target, 4*instructionFileBytes+4)
	if err != nil {
		return "", err
	}
	document, isText := text.Decode(raw)
	if !isText {
		return "", errors.New("it is not a text file")
	}
	r.taken = append(r.taken, target)
	whole := strings.TrimSpace(strings.ReplaceAll(document.Text, "\r", "\n"))
	content := clip.Head(whole, min(r.room, instructionFileBytes))
	r.room -= len(content)
	if len(content) < len(whole) || info.Size() > int64(len(raw)) {
		r.warn("The model gets only the first %d bytes of %s. The limit is %d KiB for a file and %d KiB for all.",
			len(content), path, instructionFileBytes>>10, instructionTotalBytes>>10)
		content += "\n[The rest was left out. Read the file if you need it.]"
	}
	return content, nil
}

func (r *instructionReader) warn(format string, args ...any) {
	r.notify(turn.Notice{Text: fmt.Sprintf(format, args...), Warning: true})
}

func inGitDir(path string) bool {
	return slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(path)), "/"), ".git")
}
