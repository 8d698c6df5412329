package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/paths"
)

const (
	maxBlocks = 5
	// Only this many lines that tell of a failure are looked into, and only the start of each.
	maxSuspectLines = 200
	maxLineBytes    = 1000
	maxQuoteBytes   = 200
)

// failure is a kind of error that the sandbox can cause.
type failure int

const (
	noFailure failure = iota
	readOnlyFailure
	accessFailure
	busyFailure
	missingFailure
	networkFailure
)

// failureIn knows the system's own words for each, and the names that Node.js and Java use.
func failureIn(line string) failure {
	line = strings.ToLower(line)
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(line, phrase) })
	}
	switch {
	case has("read-only file system", "erofs:"):
		return readOnlyFailure
	case has("network is unreachable", "enetunreach", "temporary failure in name resolution", "eai_again",
		"could not resolve host", "unknownhostexception"):
		return networkFailure
	case has("permission denied", "eacces", "accessdeniedexception"):
		return accessFailure
	case has("resource busy", "ebusy"):
		return busyFailure
	case has("no such file or directory", "enoent"):
		return missingFailure
	}
	return noFailure
}

// Explain returns a sentence for each thing that the sandbox kept a command from, as far as the output
// of the command, which ran in dir, shows. The kernel tells nobody, so an error counts if the plan accounts for it.
func (p *Plan) Explain(output, dir string) []string {
	e := explainer{mounts: viewOf(p.Mounts), pins: p.Pins, dir: dir}
	var blocks []string
	suspects := 0
	for line := range strings.Lines(output) {
		line = clip.Head(strings.TrimSpace(line), maxLineBytes)
		kind := failureIn(line)
		if kind != noFailure {
			suspects++
			if block := e.explain(line, kind); block != "" && !slices.Contains(blocks, block) {
				blocks = append(blocks, block)
			}
		}
		if len(blocks) == maxBlocks || suspects == maxSuspectLines {
			break
		}
		if kind == noFailure && strings.Contains(line, "/") {
			e.earlier = line
		}
	}
	return blocks
}

type explainer struct {
	mounts view
	pins   []rawPath
	dir    string
	// earlier is the last line with a path. Some programs give the cause of an error on a later line.
	earlier string
}

func (e explainer) explain(line string, kind failure) string {
	quoted := clip.Line(line, maxQuoteBytes)
	if kind == networkFailure {
		return fmt.Sprintf("a direct connection or name lookup: %q", quoted)
	}
	names := namesIn(line)
	if kind == readOnlyFailure && !strings.Contains(line, "/") {
		names = append(namesIn(e.earlier), names...)
	}
	for _, name := range slices.Backward(names) {
		// Where nothing can be written, any word of the message would pass for the file.
		if kind == readOnlyFailure && !strings.ContainsAny(name, "/.") && !exists(against(e.dir, name)) {
			continue
		}
		path, _ := paths.Resolve(e.dir, name) // a loop of links ends at nothing that is guarded
		if block := e.explainPath(path, kind); block != "" {
			return block
		}
	}
	if kind == readOnlyFailure {
		return fmt.Sprintf("a write: %q", quoted)
	}
	return ""
}

func (e explainer) explainPath(path string, kind failure) string {
	m := e.mounts.at(path)
	_, isMountPoint := e.mounts[path]
	_, isPinned := slices.BinarySearch(e.pins, rawPath(path))
	switch {
	case m.Kind == denied:
		return path + ", which the user's rules deny"
	case m.Kind == blank:
		return path + ": credential stores are hidden, unless the user has a read rule for one"
	case m.Kind == hidden:
		return path + ", which is the agent's own"
	case kind == readOnlyFailure && m.Kind == readOnly:
		return "writing " + path
	case kind == busyFailure && (isMountPoint || isPinned):
		return "replacing or removing " + path
	case kind == accessFailure && m.Kind != scratch && isSocket(path):
		return "the socket " + path
	case kind == missingFailure && m.Kind == scratch && !isMountPoint && exists(path):
		return path + ": the host has it, but this /tmp is the session's own"
	}
	return ""
}

// namesIn lists what may be paths in an error message, in order. Those in quotes, which may have spaces, come last.
func namesIn(line string) []string {
	isQuote := func(r rune) bool { return strings.ContainsRune("'\"`‘’“”", r) }
	words := strings.FieldsFunc(line, func(r rune) bool {
		return unicode.IsSpace(r) || isQuote(r) || strings.ContainsRune(":,()[]<>=", r)
	})
	// A message often starts with the path of the program that complains.
	if len(words) > 0 && filepath.IsAbs(words[0]) && isProgram(words[0]) {
		words = words[1:]
	}
	parts := strings.FieldsFunc(" "+line, isQuote)
	for i := 1; i < len(parts); i += 2 {
		words = append(words, parts[i])
	}
	return words
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
