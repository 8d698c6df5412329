package rules

import (
	"path/filepath"
	"slices"
	"strconv"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// Sandbox implements [turn.SandboxRules].
func (s *Set) Sandbox(cwd string) workspace.Rules {
	p := s.project(cwd)
	return workspace.Rules{
		DenyRead:   globsOf(p.deny, kindRead),
		DenyWrite:  globsOf(p.deny, kindWrite),
		AllowRead:  globsOf(p.allow, kindRead),
		AllowEnv:   patternsOf(p.allow, kindEnv),
		DenyEnv:    patternsOf(p.deny, kindEnv),
		LocalPorts: p.localPorts(),
	}
}

func globsOf(rules []rule, of kind) []string {
	var globs []string
	for _, r := range rules {
		if r.kind == of {
			globs = append(globs, r.globs...)
		}
	}
	return globs
}

func patternsOf(rules []rule, of kind) []string {
	var patterns []string
	for _, r := range rules {
		if r.kind == of {
			patterns = append(patterns, r.pattern)
		}
	}
	return patterns
}

// checkCredential rules on giving a sandboxed command a variable, or a file at an absolute path.
func (p *project) checkCredential(name string) turn.Ruling {
	if !filepath.IsAbs(name) {
		return p.checkName(kindEnv, name)
	}
	ruling := p.checkFile(kindRead, name)
	if ruling.Decision == turn.Undecided && paths.Within(name, p.root) { // where mere reading needs no rule
		return propose(kindRead, paths.EscapeGlob(filepath.ToSlash(paths.Rebase(name, p.root, "."))))
	}
	return ruling
}

// localPorts takes the names of localhost as one, since a bridged port answers to all of them.
func (p *project) localPorts() []uint16 {
	if p.denyLost {
		return nil
	}
	names := []string{"localhost", "127.0.0.1", "[::1]"}
	denials := project{deny: p.deny} // so that no allow rule is compared with all the others
	var ports []uint16
	for _, r := range p.allow {
		host, digits := splitPort(r.pattern)
		port, err := strconv.ParseUint(digits, 10, 16)
		if r.kind != kindFetch || !slices.Contains(names, host) || err != nil {
			continue
		}
		isDenied := slices.ContainsFunc(names, func(name string) bool {
			return denials.checkName(kindFetch, name+":"+strconv.FormatUint(port, 10)).Decision == turn.Deny
		})
		if !isDenied {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}
