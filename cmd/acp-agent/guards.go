package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/markdown"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding/check"
	"github.com/acpagent/acp-agent/turn/rules"
)

// rulesNamed is how many rules of each kind a resumed session names.
const rulesNamed = 10

// guardsOf returns the [turn.Agent.Guards] for the settings. Nobody types all their flags again
// after `--continue`, so a session that was started in a terminal keeps its guards until a flag replaces them.
func guardsOf(s *config.Settings) func(*turn.Agent, *history.Guards) (*history.Guards, error) {
	return func(agent *turn.Agent, kept *history.Guards) (*history.Guards, error) {
		if !s.InTerminal {
			// An editor gives the same flags each time, and has no way to replace one. What was denied stays so.
			if kept == nil {
				return nil, nil
			}
			return nil, addRules(agent, nil, kept.Deny)
		}
		now := history.Guards{
			Mode: string(agent.Mode), Allow: s.GivenAllow, Deny: s.Deny, Check: agent.Check.Command, DefaultCheck: agent.Check.Default,
			RunTokens: agent.Budget.RunTokens, SessionTokens: agent.Budget.SessionTokens, SessionCost: agent.Budget.SessionCost,
		}
		if kept == nil {
			return &now, nil
		}

		now.Mode = keep(s, "mode", kept.Mode, now.Mode)
		now.Check = keep(s, "check", kept.Check, now.Check)
		now.DefaultCheck = cmp.Or(now.DefaultCheck, kept.DefaultCheck)
		now.RunTokens = keep(s, "max-run-tokens", kept.RunTokens, now.RunTokens)
		now.SessionTokens = keep(s, "max-session-tokens", kept.SessionTokens, now.SessionTokens)
		now.SessionCost = keep(s, "max-session-cost", kept.SessionCost, now.SessionCost)
		if _, replaced := s.Flags["allow"]; !replaced {
			now.Allow = union(kept.Allow, now.Allow)
		}
		// Whoever denies one more thing doesn't mean to open the rest, so only an empty flag drops the old rules.
		if !slices.Contains(s.Flags["deny"], "") {
			now.Deny = union(kept.Deny, now.Deny)
		}

		agent.Mode = turn.Mode(now.Mode)
		agent.Check.Command, agent.Check.Default = now.Check, now.DefaultCheck
		agent.Budget = turn.Budget{RunTokens: now.RunTokens, SessionTokens: now.SessionTokens, SessionCost: now.SessionCost}
		agent.Extensions = append(slices.Clip(agent.Extensions), resumed{now, agent.Check})
		return &now, addRules(agent, now.Allow, now.Deny)
	}
}

// keep returns what a session has kept of a setting, unless that is nothing or its flag was given.
func keep[T comparable](s *config.Settings, flag string, kept, now T) T {
	if _, given := s.Flags[flag]; given {
		return now
	}
	return cmp.Or(kept, now)
}

func union(old, more []string) []string {
	seen := make(map[string]bool)
	return slices.DeleteFunc(slices.Concat(old, more), func(rule string) bool {
		again := seen[rule]
		seen[rule] = true
		return again
	})
}

func addRules(agent *turn.Agent, allow, deny []string) error {
	if len(allow)+len(deny) == 0 {
		return nil
	}
	set, ok := agent.Rules.(*rules.Set)
	if !ok {
		return errors.New("the session has rules of its own, which this agent can't take")
	}
	wider, err := set.With(allow, deny)
	if err != nil {
		return fmt.Errorf("the session's own rules: %w", err)
	}
	agent.Rules = wider
	return nil
}

// resumed is an extension that says what a session goes on with, by the names of the flags that would replace it.
type resumed struct {
	guards history.Guards
	check  turn.Check
}

func (r resumed) Open(ctx context.Context, place turn.Workspace) (turn.Features, error) {
	g := r.guards
	g.Check, _ = check.New(r.check, place.Cwd, nil).Command() // a turn reports one that can't be read
	parts := []string{"mode " + g.Mode}
	list := func(flag string, texts []string) {
		if len(texts) > 0 {
			parts = append(parts, flag+" "+markdown.Code(strings.Join(wording.AtMost(texts, rulesNamed), ", ")))
		}
	}
	list("allow", g.Allow)
	list("deny", g.Deny)
	if g.Check != "" {
		parts = append(parts, "check "+markdown.Code(g.Check))
	}
	if g.RunTokens > 0 {
		parts = append(parts, fmt.Sprint("max-run-tokens ", g.RunTokens))
	}
	if g.SessionTokens > 0 {
		parts = append(parts, fmt.Sprint("max-session-tokens ", g.SessionTokens))
	}
	if g.SessionCost > 0 {
		parts = append(parts, "max-session-cost $"+g.SessionCost.String())
	}
	return notice{Text: "Resumed with " + strings.Join(parts, "; ") + "."}.Open(ctx, place)
}
