package shell

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/gitdir"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
)

// situation tells the model where its commands run. It is on the way to each
// request, so it starts no program: neither git nor the sandbox's trial.
func situation(cwd string, mode turn.Mode, sandbox string) string {
	text := "Shell: " + interpreter() + ". " + describeCheckout(cwd)
	if mode == turn.ModeAuto && runtime.GOOS == "linux" {
		return lines(text, sandbox)
	}
	return text
}

func describeCheckout(cwd string) string {
	root, found := paths.Repository(cwd)
	if !found {
		return "This is no git repository."
	}
	// Only HEAD itself is read, since finding its commit may take a search through all refs.
	data, _, _ := disk.ReadHead(filepath.Join(gitdir.Of(root), "HEAD"), 4096) // one that can't be read is empty
	head := strings.TrimSpace(string(data))
	branch, onBranch := strings.CutPrefix(head, "ref: refs/heads/")
	switch {
	case head == "" || branch == ".invalid": // the latter stands for refs that are kept in a table
		return "This is a git repository."
	case onBranch:
		return "Git branch: " + clip.Line(branch, titleBytes)
	}
	return "Git's HEAD is detached."
}
