package shell

import (
	"runtime"

	"github.com/acpagent/acp-agent/internal/clip"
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
	branch, detached := gitdir.Branch(gitdir.Of(root))
	switch {
	case branch != "":
		return "Git branch: " + clip.Line(branch, titleBytes)
	case detached != "":
		return "Git's HEAD is detached."
	default:
		return "This is a git repository."
	}
}
