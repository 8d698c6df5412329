package config

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/catalog"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/diagnostics"
)

const variablePrefix = "ACP_AGENT_"

// Group is a heading of the help text.
type Group string

// The groups of settings.
const (
	GroupModel   Group = "Model"
	GroupLimits  Group = "Limits"
	GroupAgent   Group = "Agent"
	GroupHistory Group = "History and learning"
	GroupServing Group = "Serving"
)

// setting is one row of the table from which all three spellings and the help text follow.
type setting struct {
	group Group
	key   string
	// placeholder stands for the value in the help text. A switch has none.
	placeholder string
	help        string
	set         setter
}

func (s setting) flag() string     { return strings.ReplaceAll(s.key, "_", "-") }
func (s setting) variable() string { return variablePrefix + strings.ToUpper(s.key) }

// secret settings have no flag, since any user of the machine can read a command line.
func (s setting) secret() bool { return s.key == "api_key" || s.key == "token" }

// repeats is true of the settings whose sources add up, and whose flag may be given many times.
func (s setting) repeats() bool { return s.key == "allow" || s.key == "deny" }

// table lists the settings, bound to s and to the source that is being read.
func table(s *Settings, from *source) []setting {
	notices := []turn.NoticeLevel{turn.NoticesOn, turn.NoticesOff, turn.NoticesVerbose}
	levels := []slog.Leveler{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelWarn, slog.LevelError}
	path := func(target *string) setter { return pathTo(target, s.Home, from.dir) }
	return []setting{
		{GroupModel, "provider", "NAME", "anthropic, openai, gemini, openai-compatible, ollama, ... (default: by the key that is set)", providerName(&from.Provider)},
		{GroupModel, "base_url", "URL", "the provider's address", address(&from.URL)},
		{GroupModel, "api_key", "KEY", "the provider's key; its usual variable works too", credential(&from.Key)},
		{GroupModel, "api_key_command", "COMMAND", "prints the key; it runs at first need, and again when the key is refused", text(&from.KeyCommand)},
		{GroupModel, "model", "NAME", "the model (default: the provider's, if it has one)", text(&from.Model)},
		{GroupModel, "models", "LIST", "more models for the editor's picker, as NAME or PROVIDER/NAME", list(&s.Models)},
		{GroupModel, "fallback_model", "NAME", "takes over when the model keeps failing", text(&from.Fallback)},
		{GroupModel, "effort", "LEVEL", "reasoning: " + strings.Join(turn.Efforts(), ", "), effort(&s.Effort)},
		{GroupModel, "context_window", "N", "the model's window in tokens (default: from the provider or a built-in table)", count(&s.ContextWindow)},
		{GroupModel, "max_output_tokens", "N", "the longest answer", count(&s.MaxOutputTokens)},

		{GroupLimits, "max_retries", "N", "retries of a failed model call (default 4, and no limit in an outage)", count(&s.MaxRetries)},
		{GroupLimits, "retry_for", "TIME", "how long an outage of the provider or the network is waited out (default 30m)", duration(&s.RetryFor)},
		{GroupLimits, "first_token_timeout", "TIME", "the wait for an answer to start (default 10m)", duration(&s.FirstTokenTimeout)},
		{GroupLimits, "stall_timeout", "TIME", "the wait for an answer to go on (default 5m)", duration(&s.StallTimeout)},
		{GroupLimits, "max_turn_calls", "N", "model calls in one turn (default 200)", count(&s.MaxTurnCalls)},
		{GroupLimits, "max_run_tokens", "N", "tokens for one turn with its subagents", count(&s.Budget.RunTokens)},
		{GroupLimits, "max_session_tokens", "N", "tokens for one session", count(&s.Budget.SessionTokens)},
		{GroupLimits, "max_session_cost", "USD", "dollars for one session", dollars(&s.Budget.SessionCost)},

		{GroupAgent, "mode", "MODE", "ask (default), accept-edits, plan, auto or unrestricted", word(&s.Mode, turn.Modes()...)},
		{GroupAgent, "allow", "RULE", "what needs no permission, such as 'run(go test *)'; may be repeated", moreRules(&s.Allow)},
		{GroupAgent, "deny", "RULE", "what is always refused, such as 'read(**/.env)'; may be repeated", moreRules(&s.Deny)},
		{GroupAgent, "sandbox_network", "MODE", "for sandboxed commands: ask (default: once for each host) or off", onOff(choice(&s.NoSandboxNetwork, []bool{false, false, true}, "ask", "on", "off"))},
		{GroupAgent, "language_servers", "MODE", "for errors after an edit: auto (default: only in the sandbox), on or off", onOff(word(&s.LanguageServers, diagnostics.Auto, diagnostics.On, diagnostics.Off))},
		{GroupAgent, "check", "COMMAND", "must pass before the work is done, such as 'make test'; off for none", text(&from.check)},
		{GroupAgent, "log_level", "LEVEL", "debug, info, warn (default; info for serve) or error, on stderr", choice(&s.LogLevel, levels, "debug", "info", "warn", "warning", "error")},

		{GroupHistory, "retain_history", "", "keep sessions on disk, so that they can be loaded again (default: only those of run, for 30 days)", noted(&s.RetainSet, boolean(&s.RetainHistory))},
		{GroupHistory, "data_dir", "DIR", "history, memory, skills and saved rules (default: the user's data directory)", path(&s.DataDir)},
		{GroupHistory, "store", "URL", "a PostgreSQL database for history (default: sqlite, in data_dir)", store(&s.Store)},
		{GroupHistory, "review_every", "N", "turns between background reviews (default 10 with retain_history, else 0: off)", count(&s.ReviewEvery)},
		{GroupHistory, "review_delay", "TIME", "the pause before a review (default 5s)", duration(&s.ReviewDelay)},
		{GroupHistory, "review_model", "NAME", "the model for reviews (default: the session's)", text(&from.Review)},
		{GroupHistory, "review_notices", "LEVEL", "telling what was learned: on (default), off or verbose", onOff(choice(&s.ReviewNotices, notices, "on", "off", "verbose"))},

		{GroupServing, "listen", "ADDRESS", "unix:PATH, ws://HOST:PORT/acp or wss://HOST:PORT/acp", socket(&s.Listen, s.Home, from.dir)},
		{GroupServing, "token", "TOKEN", "the WebSocket's secret, of at least 32 characters", credential(&s.Token)},
		{GroupServing, "tls_cert", "FILE", "the server's PEM certificate, for wss", path(&s.TLSCert)},
		{GroupServing, "tls_key", "FILE", "the server's PEM key, for wss", path(&s.TLSKey)},
		{GroupServing, "tls_ca", "FILE", "the certificates that connect trusts (default: the system's)", path(&s.TLSCA)},
		{GroupServing, "allowed_origins", "LIST", "browser origins that may connect", list(&s.AllowedOrigins)},
		{GroupServing, "allow_plaintext", "", "permit ws:// off loopback", boolean(&s.AllowPlaintext)},
		{GroupServing, "max_connections", "N", "connections at once (default 1024)", count(&s.MaxConnections)},
	}
}

// rows is the table for those who only read its names.
var rows = sync.OnceValue(func() []setting { return table(&Settings{}, &source{}) })

// FlagsOf names the flags of the settings in those groups.
func FlagsOf(groups ...Group) []string {
	var names []string
	for _, row := range rows() {
		if slices.Contains(groups, row.group) {
			names = append(names, row.flag())
		}
	}
	return names
}

// Choices returns the values of a setting's flag, such as "mode", if it has a fixed few.
func Choices(flag string) []string {
	if flag == "provider" {
		return catalog.BuiltIn()
	}
	for _, row := range table(&Settings{}, &source{}) {
		if flag != row.flag() {
			continue
		}
		// A setting's parser is the one place that lists them.
		if refusal, ok := errors.AsType[*choiceError](row.set(&value{text: "?"})); ok {
			return refusal.names
		}
	}
	return nil
}

// Description is a setting's line in the help.
type Description struct {
	Group Group
	Flag  string
	// Usage is how to give it: the flag with its placeholder, or a secret's variable.
	Usage, Help string
}

// Describe lists all settings, group by group.
func Describe() []Description {
	var all []Description
	for _, row := range rows() {
		line := Description{Group: row.group, Flag: row.flag(), Usage: "--" + row.flag() + " " + row.placeholder, Help: row.help}
		if row.secret() {
			line.Usage = row.variable()
			line.Help += " (no flag)"
		}
		all = append(all, line)
	}
	return all
}
