package sandbox

import (
	"fmt"
	"io/fs"
	"net/netip"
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
	refusedFailure
	networkFailure
	browserFailure
	gitFailure // git can't compare or add the device that stands in for a denied file
)

// Block is something that the sandbox kept a command from.
type Block struct {
	Text string
	// Final is set if the command is not to have it outside the sandbox either, as when the user has refused it.
	Final bool
	// Written is the file that the command could not change, replace or remove, if that is what it was kept from.
	Written string
	// Guess is set if only the words of a message point to the sandbox, and no path that it guards.
	Guess bool
}

// failureIn knows the system's own words for each, the names that Node.js and Java use, and the words of curl and git.
func failureIn(line string) failure {
	line = strings.ToLower(line)
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(line, phrase) })
	}
	switch {
	case has("failed to adjust oom score", "failed to connect to the bus"): // Chromium prints these, and goes on
		return noFailure
	case has("read-only file system", "erofs:"):
		return readOnlyFailure
	case has("network is unreachable", "enetunreach", "temporary failure in name resolution", "eai_again",
		"could not resolve host", "unknownhostexception"), failsToReachAddress(line):
		return networkFailure
	case has("no usable sandbox", "without --no-sandbox is not supported", "suid sandbox helper", "failed to move to new namespace"):
		return browserFailure
	case has("unsupported file type", "can only add regular files"):
		return gitFailure
	case has("permission denied", "eacces", "accessdeniedexception"):
		return accessFailure
	case has("connection refused", "econnrefused", "cannot connect to"):
		return refusedFailure
	case has("resource busy", "ebusy"):
		return busyFailure
	case has("no such file or directory", "enoent"):
		return missingFailure
	}
	return noFailure
}

// failsToReachAddress is for curl, which gives no cause. Only loopback addresses can be reached directly.
func failsToReachAddress(line string) bool {
	_, rest, _ := strings.Cut(line, "failed to connect to ")
	host, _, _ := strings.Cut(rest, " port ")
	address, err := netip.ParseAddr(host)
	return err == nil && !address.IsLoopback() && !address.IsUnspecified()
}

// Explain returns what the sandbox kept a command from, as far as the output of the command,
// which ran in dir, shows. The kernel tells nobody, so an error counts if the plan accounts for it.
func (p *Plan) Explain(output, dir string) []Block {
	e := explainer{plan: p, mounts: viewOf(p.Mounts), dir: dir}
	var blocks []Block
	for _, config := range p.configs {
		config.mu.Lock()
		blocks = append(blocks, config.dropped...)
		config.mu.Unlock()
	}
	suspects := 0
	for line := range strings.Lines(output) {
		line = clip.Head(strings.TrimSpace(line), maxLineBytes)
		kind := failureIn(line)
		if kind != noFailure {
			suspects++
			if block := e.explain(line, kind); block.Text != "" && !slices.Contains(blocks, block) {
				blocks = append(blocks, block)
			}
		}
		if len(blocks) >= maxBlocks || suspects == maxSuspectLines {
			break
		}
		if kind == noFailure && strings.Contains(line, "/") && !isFrame(line) {
			e.earlier = line
		}
	}
	return blocks
}

// isFrame reports whether a line of a stack trace names a program's source, as those of Python, Node.js, Java and Ruby do.
func isFrame(line string) bool {
	return strings.HasPrefix(line, `File "`) || strings.HasPrefix(line, "at ") || strings.HasPrefix(line, "from /")
}

type explainer struct {
	plan   *Plan
	mounts view
	dir    string
	// earlier is the last line with a path. Some programs give the cause of an error on a later line.
	earlier string
}

func (e explainer) explain(line string, kind failure) Block {
	quoted := clip.Line(line, maxQuoteBytes)
	if kind == browserFailure {
		return Block{Text: "Chromium's own sandbox, which can't run inside this one; start it with --no-sandbox", Final: true}
	}
	if kind == networkFailure {
		return Block{Text: fmt.Sprintf("a direct connection or name lookup: %q", quoted), Guess: true}
	}
	names := namesIn(line)
	if kind == readOnlyFailure && !strings.ContainsAny(line, "/'") { // the message itself names no file
		names = append(namesIn(e.earlier), names...)
	}
	for _, name := range slices.Backward(names) {
		// Where nothing can be written, any word of the message would pass for the file.
		path, _ := paths.Resolve(e.baseOf(name, kind), name) // a loop of links ends at nothing that is guarded
		if kind == readOnlyFailure && !strings.ContainsAny(name, "/.") && !exists(path) && !covers(e.plan.DenyWrite, path) {
			continue
		}
		if block := e.explainPath(path, kind); block.Text != "" {
			if strings.HasPrefix(line, "error: unable to unlink") || strings.HasPrefix(line, "error: unable to create file") {
				block.Text += "; git has left it out of date, so tell the user to run git restore on it"
			}
			return block
		}
	}
	if kind == readOnlyFailure {
		return Block{Text: fmt.Sprintf("a write: %q", quoted), Guess: true}
	}
	return Block{}
}

// baseOf returns where a relative name in a message starts. Git's start at the top of the work tree.
func (e explainer) baseOf(name string, kind failure) string {
	if kind != gitFailure && !strings.HasPrefix(name, ".git/") {
		return e.dir
	}
	if top, found := paths.Repository(e.dir); found {
		return top
	}
	return e.dir
}

func (e explainer) explainPath(path string, kind failure) Block {
	m := e.mounts.at(path)
	_, isMountPoint := e.mounts[path]
	_, isPinned := slices.BinarySearch(e.plan.Pins, rawPath(path))
	switch {
	case m.Kind == denied && kind == gitFailure:
		return Block{Text: path + ", which the user's rules deny; give git the other paths, or leave it out with ':!PATH'", Final: true}
	case m.Kind == denied, kind == accessFailure && e.plan.deniesOpening(e.mounts, path):
		return Block{Text: path + ", which the user's rules deny", Final: true}
	case m.Kind == blank:
		return Block{Text: path + ": credential stores are hidden, unless the user has a read rule for one"}
	case m.Kind == stripped && kind == readOnlyFailure && strings.HasSuffix(path, "/info/attributes"):
		return Block{Text: "writing " + path + ", which keeps denied files out of git's output; use .gitattributes"}
	case m.Kind == stripped && (kind == readOnlyFailure || kind == busyFailure):
		return Block{Text: "writing " + path + ", which is shown without its credentials; use edit_file, or name it in credentials"}
	case m.Kind == hidden:
		return Block{Text: path + ", which is the agent's own", Final: true}
	case (kind == readOnlyFailure || kind == busyFailure) && covers(e.plan.DenyWrite, path):
		return Block{Text: "writing " + path + ", which the user's rules deny", Final: true}
	case kind == readOnlyFailure && m.Kind == readOnly:
		return Block{Text: "writing " + path, Written: path}
	case kind == busyFailure && (isMountPoint || isPinned):
		return Block{Text: "replacing or removing " + path, Written: path}
	case (kind == accessFailure && m.Kind != scratch || kind == refusedFailure && m.Kind == readOnly || m.Kind == closed) && isSocket(path):
		return Block{Text: "the socket " + path}
	case kind == missingFailure && m.Kind == closed && exists(path):
		return Block{Text: path + ": the host has it, but " + string(m.Path) + " is hidden"}
	case kind == missingFailure && m.Kind == scratch && !isMountPoint && exists(path):
		return Block{Text: path + ": the host has it, but this /tmp is the session's own"}
	}
	return Block{}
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
	// A path before a line number is where the program complains.
	words = slices.DeleteFunc(words, func(word string) bool {
		_, rest, _ := strings.Cut(line, word+":")
		return rest != "" && unicode.IsDigit(rune(rest[0]))
	})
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
