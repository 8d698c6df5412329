package snapshot

import (
	"path/filepath"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/gitdir"
	"github.com/acpagent/acp-agent/internal/paths"
)

// head is where a repository's HEAD was.
type head struct {
	Repository, GitDir, At string
}

// headsOf reads the HEAD of each repository that a root lies in.
func headsOf(roots []string) []head {
	var heads []head
	for _, root := range roots {
		repository, found := paths.Repository(root)
		if found && !slices.ContainsFunc(heads, func(h head) bool { return h.Repository == repository }) {
			gitDir := gitdir.Of(repository)
			heads = append(heads, head{Repository: repository, GitDir: gitDir, At: describeHead(gitDir)})
		}
	}
	return heads
}

func describeHead(gitDir string) string {
	branch, commit := gitdir.Head(gitDir)
	commit = clip.Head(commit, 10)
	switch {
	case branch != "" && commit != "":
		return branch + " at " + commit
	case branch == "" && commit == "":
		return "nowhere"
	default:
		return branch + commit
	}
}

func movesSince(heads []head) []history.HeadMove {
	var moves []history.HeadMove
	for _, h := range heads {
		if now := describeHead(h.GitDir); now != h.At {
			moves = append(moves, history.HeadMove{Repository: h.Repository, From: h.At, To: now})
		}
	}
	return moves
}

// gitStamps changes when a repository may track or ignore other files than it did.
func gitStamps(heads []head) []stamp {
	var stamps []stamp
	for _, h := range heads {
		for _, name := range []string{"index", filepath.Join("info", "exclude")} {
			now, _ := anywhere.stat(filepath.Join(h.GitDir, name))
			stamps = append(stamps, now)
		}
	}
	return stamps
}
