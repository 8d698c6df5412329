package rules

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/text"
)

const (
	// freshFor bounds how long a changed link, or an edit that leaves size and time alone, goes unseen.
	freshFor    = time.Second
	maxProjects = 256
	// maxProblems keeps a file that holds something else from filling the screen.
	maxProblems = 10
)

// project is the rules that hold in one directory at one moment. It never changes, so a check reads it without
// a lock and sees one version of the saved file throughout. Set.project replaces it when that file changes.
type project struct {
	root        string
	otherRoots  []string
	allow, deny []rule
	protected   []string
	// problems say what could not be used, and denyLost that the first of them may be a deny rule.
	// While denyLost is set nothing is allowed, since any call might be what that rule forbids.
	problems []string
	denyLost bool

	// team is what the project's own files said, and ask has as deny rules those of them that only ask.
	team *Team
	ask  *project

	file    string
	version fileVersion
	loaded  time.Time
}

type fileVersion struct{ size, modified int64 }

func versionOf(file string) fileVersion {
	info, err := os.Stat(file)
	if err != nil {
		return fileVersion{}
	}
	return fileVersion{info.Size(), info.ModTime().UnixNano()}
}

func find(rules []rule, of kind, matches func(*rule) bool) *rule {
	for i := range rules {
		if rules[i].isAbout(of) && matches(&rules[i]) {
			return &rules[i]
		}
	}
	return nil
}

// project returns the current rules for cwd, usually for the price of one stat.
func (s *Set) project(cwd string) *project {
	s.mu.Lock()
	p := s.projects[cwd]
	s.mu.Unlock()
	if p != nil && time.Since(p.loaded) < freshFor && versionOf(p.file) == p.version && (s.team == nil || s.team() == p.team) {
		return p
	}
	p = s.load(cwd)
	p.loaded = time.Now() // not before: rules that take long to load would be stale at once, and be loaded for every check
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.projects) >= maxProjects {
		clear(s.projects)
	}
	s.projects[cwd] = p
	return p
}

func (s *Set) load(cwd string) *project {
	p := &project{root: resolve(cwd, ".")}
	for _, dir := range s.dirs {
		p.otherRoots = append(p.otherRoots, resolve(p.root, dir))
	}
	for _, file := range s.protected {
		p.protected = append(p.protected, paths.Fold(resolve(p.root, expandHome(file))))
	}
	for _, configured := range s.rules {
		if err := p.add(configured, s.dialect); err != nil {
			p.refuse(configured.deny, fmt.Sprintf("Mend your settings: %v.", err))
		}
	}
	if s.team != nil {
		p.addTeam(s.team(), s.dialect)
	}
	if s.dir == "" {
		return p
	}
	p.file = s.fileFor(p.root)
	p.version = versionOf(p.file)
	saved, err := os.ReadFile(p.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.refuse(exists(p.file), fmt.Sprintf("The saved rules can't be read: %v.", err))
	}
	count := 0
	for i, line := range savedLines(saved) {
		if line == "" || line[0] == '#' {
			continue
		}
		written := strings.Fields(line)[0]
		verb := strings.ToLower(written)
		parsed, err := parseRules(line[len(written):], verb == "deny", s.dialect)
		if !oneOf(verb, "allow deny") {
			parsed, err = nil, errors.New(`it must start with "allow " or "deny "`)
		}
		count += max(len(parsed), 1)
		if count > maxRules {
			p.refuse(true, fmt.Sprintf("Shorten %s: it has more than %d rules, which is the limit.", p.file, maxRules))
			break
		}
		for _, each := range parsed {
			err = cmp.Or(p.add(each, s.dialect), err)
		}
		if err != nil {
			// Any line that is not plainly an allow rule may be a deny rule. One with a NUL
			// could be anything: the file is damaged, or is UTF-16 without a byte order mark.
			p.refuse(verb != "allow" || strings.ContainsRune(line, 0), fmt.Sprintf("Mend line %d of %s: %v.", i+1, p.file, err))
		}
	}
	return p
}

// refuse notes why a rule is not in effect.
func (p *project) refuse(mayDeny bool, problem string) {
	switch {
	case mayDeny && !p.denyLost:
		p.denyLost = true
		p.problems = slices.Insert(p.problems, 0, problem+" Until then, every call asks.")
	case len(p.problems) < maxProblems:
		p.problems = append(p.problems, problem)
	}
}

func savedLines(saved []byte) []string {
	content, _ := text.DecodeSaved(saved)
	lines := strings.Split(content, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines
}

// add puts a rule into effect, or says why it can't do what it seems to say.
func (p *project) add(r rule, shell dialect) error {
	root := cmp.Or(r.dir, p.root)
	if err := r.misleads(root); err != nil {
		verb := "allow"
		if r.deny {
			verb = "deny"
		}
		return fmt.Errorf("the %s rule %q is refused: %w", verb, r, err)
	}
	for _, reading := range r.readings(shell) {
		if r.kind.isFile() {
			reading.globs = reading.anchor(root, p.otherRoots)
		}
		if r.deny {
			p.deny = append(p.deny, reading)
		} else {
			p.allow = append(p.allow, reading)
		}
	}
	return nil
}

func (s *Set) fileFor(root string) string { return filepath.Join(s.dir, paths.Key(root)+".rules") }

// Save adds allow rules to the file of the project at cwd.
func (s *Set) Save(cwd string, rules []string) error {
	if s.dir == "" {
		return errors.New("there is no directory for saved rules")
	}
	lines := make([]string, len(rules))
	for i, proposed := range rules {
		parsed, err := parseRule(proposed, false, s.dialect)
		if err != nil {
			return err
		}
		lines[i] = "allow " + parsed.String()
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	root := resolve(cwd, ".")
	file, err := os.OpenFile(s.fileFor(root), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(appendMissing(file, root, lines), file.Close())
}

// appendMissing makes one appending write, so that agents which save at once
// need no lock and lose nothing. At worst a line appears twice.
func appendMissing(file *os.File, root string, lines []string) error {
	saved, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	content, format := text.DecodeSaved(saved)
	var added strings.Builder
	if len(saved) == 0 {
		fmt.Fprintf(&added, "# Rules for %q. Each line is \"allow RULE\" or \"deny RULE\".\n", root)
	} else if !strings.HasSuffix(content, "\n") {
		added.WriteByte('\n')
	}
	present := savedLines(saved)
	for _, line := range lines {
		if !slices.Contains(present, line) {
			present = append(present, line)
			added.WriteString(line + "\n")
		}
	}
	byteOrderMark := format.Encode("") // the file has it already
	_, err = file.Write(format.Encode(added.String())[len(byteOrderMark):])
	return err
}
