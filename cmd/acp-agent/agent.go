package main

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/catalog"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/hooks"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/anthropic"
	"github.com/acpagent/acp-agent/turn/model/chat"
	"github.com/acpagent/acp-agent/turn/model/gemini"
	"github.com/acpagent/acp-agent/turn/model/responses"
	"github.com/acpagent/acp-agent/turn/rules"
	"github.com/acpagent/acp-agent/turn/tool/agent"
	"github.com/acpagent/acp-agent/turn/tool/files"
	"github.com/acpagent/acp-agent/turn/tool/mcp"
	"github.com/acpagent/acp-agent/turn/tool/memory"
	"github.com/acpagent/acp-agent/turn/tool/shell"
	"github.com/acpagent/acp-agent/turn/tool/skills"
	"github.com/acpagent/acp-agent/turn/tool/web"
)

// newAgent assembles the agent that the settings describe. It opens nothing.
func newAgent(s *config.Settings, logger *slog.Logger) (*turn.Agent, error) {
	ruleSet, err := newRules(s)
	if err != nil {
		return nil, err
	}
	a := &turn.Agent{
		Effort:     s.Effort,
		Tools:      []turn.Tool{agent.Plan{}, agent.AskUser{}, agent.Delegate{}, web.Fetch{}},
		Extensions: extensions(s),
		Mode:       s.Mode,
		Rules:      ruleSet,
		Protected:  protected(s),
		Secrets:    s.Secrets,
		Budget:     s.Budget,
		Review:     turn.Review{Every: s.ReviewEvery, Delay: s.ReviewDelay, Notices: s.ReviewNotices},
		Limits:     turn.Limits{Retries: s.MaxRetries},
		Logger:     logger,
	}
	if s.MaxRetries == 0 {
		a.Limits.Retries = -1
	}
	for _, hook := range s.Hooks {
		a.Hooks = append(a.Hooks, hooks.New(hook, s.Secrets))
	}
	return a, setModels(a, s)
}

func setModels(a *turn.Agent, s *config.Settings) (err error) {
	models := catalog.New(s, newClient)
	a.Catalog = models
	if a.Model, err = models.Main(); err != nil {
		return err
	}
	if s.FallbackModel != "" {
		if a.Fallback, err = models.Find(s.FallbackModel); err != nil {
			return fmt.Errorf("fallback_model: %w", err)
		}
	}
	if s.ReviewModel != "" {
		if a.Review.Model, err = models.Find(s.ReviewModel); err != nil {
			return fmt.Errorf("review_model: %w", err)
		}
	}
	return nil
}

func newClient(format model.Format, c model.Config) catalog.Client {
	switch format {
	case model.FormatAnthropic:
		return anthropic.New(c)
	case model.FormatResponses:
		return responses.New(c)
	case model.FormatGemini:
		return gemini.New(c)
	default:
		return chat.New(c)
	}
}

func newRules(s *config.Settings) (*rules.Set, error) {
	set, err := rules.New(rules.Options{Allow: s.Allow, Deny: s.Deny, Dir: under(s.DataDir, "rules"), Protected: protected(s)})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.File, err)
	}
	return set, nil
}

func extensions(s *config.Settings) []turn.Extension {
	ownSkills, userSkills := under(s.DataDir, "skills"), under(s.Dir, "skills")
	return []turn.Extension{
		files.Extension{},
		files.Instructions{UserDir: s.Dir},
		shell.Extension{Secrets: s.Secrets, Hidden: hidden(s), ReadOnly: present(ownSkills, userSkills)},
		mcp.Extension{Servers: s.MCPServers, Secrets: s.Secrets, Version: version},
		memory.Extension{Dir: under(s.DataDir, "memory"), Secrets: s.Secrets},
		&skills.Extension{
			Dir: ownSkills, UserDirs: present(userSkills, under(s.Home, ".agents/skills"), under(s.Home, ".claude/skills")),
			Secrets: s.Secrets,
		},
	}
}

// protected includes the usual config file when another is in use, since the next launch may read it.
func protected(s *config.Settings) []string {
	return slices.Compact(present(s.File, under(s.Dir, "config.toml"), s.DataDir, s.TLSKey))
}

// hidden has the config file's directory in place of the usual file: the sandbox would make a directory of a missing one.
func hidden(s *config.Settings) []string {
	usual := under(s.Dir, "config.toml")
	return append(slices.DeleteFunc(protected(s), func(path string) bool { return path == usual }), present(s.Dir)...)
}

// under is empty if dir is, so that nothing lands in the working directory.
func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

func present(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}
