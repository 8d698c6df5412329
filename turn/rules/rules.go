package rules

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/internal/toolname"
	"github.com/acpagent/acp-agent/turn"
)

// Options configure a [Set].
type Options struct {
	// Allow and Deny are rules that hold for every project. A deny rule always wins.
	Allow, Deny []string
	// Dir has a file of saved rules for each project. Without it nothing is saved or proposed.
	Dir string
	// Protected are files and directories that no rule opens up. Dir is always one.
	Protected []string
}

// Set implements [turn.Rules]. It is safe for concurrent use, and any number of processes may share its Dir.
type Set struct {
	dialect   dialect
	rules     []rule
	dir       string
	protected []string
	team      func() *Team // nil unless the set is one session's
	dirs      []string     // that session's other directories

	// mu guards only the map. No file is read under it, so two checks may load a project at once, and either may win.
	mu       sync.Mutex
	projects map[string]*project // by cwd
}

// maxRules bounds the rules of [Options], and those of a saved file. Every check goes through them all.
const maxRules = 10_000

// New parses the rules, of which there may be 10,000, and names the first that is malformed. It does no I/O.
func New(options Options) (*Set, error) {
	count := 0
	for _, text := range slices.Concat(options.Allow, options.Deny) {
		count += len(Split(text))
	}
	if count > maxRules {
		return nil, fmt.Errorf("there are %d allow and deny rules, and the limit is %d; join some with a wildcard", count, maxRules)
	}
	return newSet(options, nativeDialect())
}

func nativeDialect() dialect {
	if runtime.GOOS == "windows" {
		return foreign
	}
	return posix
}

func newSet(options Options, shell dialect) (*Set, error) {
	set := &Set{dialect: shell, dir: options.Dir, protected: slices.Clone(options.Protected), projects: map[string]*project{}}
	if set.dir != "" {
		set.protected = append(set.protected, set.dir)
	}
	for i, text := range slices.Concat(options.Allow, options.Deny) {
		parsed, err := parseRules(text, i >= len(options.Allow), shell)
		if err != nil {
			return nil, err
		}
		set.rules = append(set.rules, parsed...)
	}
	return set, nil
}

// With returns a set that has more rules, and shares the saved ones.
func (s *Set) With(allow, deny []string) (*Set, error) {
	more, err := newSet(Options{Allow: allow, Deny: deny}, s.dialect)
	if err != nil {
		return nil, err
	}
	more.team, more.dirs = s.team, s.dirs
	more.dir, more.protected, more.rules = s.dir, s.protected, slices.Concat(s.rules, more.rules)
	return more, nil
}

// InProject is a [turn.Agent.InProject]. If the agent's rules are a [Set], it has a denied name
// without a slash match in the session's other directories, as it does in the working directory.
func InProject(agent *turn.Agent, place turn.Workspace) {
	if set, ok := agent.Rules.(*Set); ok && len(place.Dirs) > 0 {
		own := set.WithTeam(set.team)
		own.dirs = place.Dirs
		agent.Rules = own
	}
}

// Check rules on an access by a session that works in cwd. A file's path must have its links resolved.
//
// If it is undecided, its Proposal has rules that would allow the access from now on, for [Set.Save]. There are none
// if they could not be saved, or would be too long to read on a button.
func (s *Set) Check(cwd string, access turn.Access) turn.Ruling {
	p := s.project(cwd)
	ruling, isRuled := p.check(access, s.dialect)
	if !isRuled {
		return ruling
	}
	asking := p.askingRule(access, s.dialect)
	switch {
	case ruling.Decision == turn.Deny:
	case p.denyLost:
		return turn.Ruling{Decision: turn.MustAsk, Reason: p.problems[0]}
	case asking != "":
		return mustAsk("The project's settings ask first: %s.", asking)
	case ruling.Decision == turn.Undecided:
		if len(p.problems) > 0 {
			ruling.Reason = p.problems[0]
		}
		if s.dir == "" || slices.ContainsFunc(ruling.Proposal, s.unfitToPropose) {
			ruling.Proposal = nil
		}
	}
	return ruling
}

// check also reports whether rules have a say on that kind of access.
func (p *project) check(access turn.Access, shell dialect) (ruling turn.Ruling, isRuled bool) {
	switch access.Effect {
	case turn.EffectExecute:
		if access.Typed {
			ruling = p.checkTyped(access)
		} else {
			ruling = p.checkCommand(access, shell)
		}
	case turn.EffectRead:
		ruling = p.checkFile(kindRead, access.Target)
	case turn.EffectWrite:
		ruling = p.checkFile(kindWrite, access.Target)
	case turn.EffectFetch:
		ruling = p.checkName(kindFetch, access.Target)
	case turn.EffectCredential:
		ruling = p.checkCredential(access.Target)
	case turn.EffectExternal:
		ruling = p.checkName(kindTool, access.Target)
	default:
		return turn.Ruling{}, false
	}
	return ruling, true
}

// DenyingRule returns the tool rule that denies a tool, or "". It makes a Set a [permission.ToolRules].
func (s *Set) DenyingRule(cwd, tool string) string { return s.project(cwd).denyingRule(tool) }

func (p *project) denyingRule(tool string) string {
	covers := func(r *rule) bool {
		// A patch does what either of the other two does, and tool(*) is about MCP servers.
		writes := tool == "apply_patch" && (toolname.Covers(r.pattern, "write_file") || toolname.Covers(r.pattern, "edit_file"))
		return r.pattern != "*" && (writes || toolname.Covers(r.pattern, tool))
	}
	if by := find(p.deny, kindTool, covers); by != nil {
		return by.String()
	}
	return ""
}

// Problems has a sentence for each rule that is refused in the project at cwd, with what to write in its place.
// While one of them may be a deny rule, every call asks.
func (s *Set) Problems(cwd string) []string { return slices.Clone(s.project(cwd).problems) }

// Open makes a Set a [turn.Extension] too, which warns of each of its [Set.Problems] once, as a turn starts.
func (s *Set) Open(_ context.Context, place turn.Workspace) (turn.Features, error) {
	cwd, notify := place.Cwd, place.Notify
	var told []string // a session has one turn at a time
	return turn.Features{BeginTurn: func(context.Context, *turn.Run) turn.StopHook {
		problems := s.Problems(cwd)
		for _, problem := range problems {
			if !slices.Contains(told, problem) {
				notify(turn.Notice{Warning: true, Text: problem})
			}
		}
		told = problems
		return turn.StopHook{}
	}}, nil
}

// maxProposalBytes is about as much as a user reads on a button.
const maxProposalBytes = 400

func (s *Set) unfitToPropose(text string) bool {
	if len(text) > maxProposalBytes {
		return true
	}
	_, err := parseRule(text, false, s.dialect)
	return err != nil || !slices.Equal(Split(text), []string{text}) // as for a file that is named "a), write(b"
}

func denied(by *rule) turn.Ruling { return turn.Ruling{Decision: turn.Deny, Reason: by.String()} }

func mustAsk(format string, args ...any) turn.Ruling {
	return turn.Ruling{Decision: turn.MustAsk, Reason: fmt.Sprintf(format, args...)}
}

func propose(of kind, pattern string) turn.Ruling {
	return turn.Ruling{Proposal: []string{rule{kind: of, pattern: pattern}.String()}}
}
