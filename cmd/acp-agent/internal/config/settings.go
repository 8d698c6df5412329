// Package config reads the agent's settings from flags, variables and the user's config file.
//
// No error of this package quotes a value, since any value may be a misplaced key.
package config

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/tool/diagnostics"
)

// Settings are what all sources say together. They are plain data, so that two readings can be compared.
type Settings struct {
	// File is the config file, whether or not it exists. Dir is the user's directory for
	// instructions and skills. Like Home and DataDir, they are empty for a user who has no home.
	File, Dir, Home string

	// Provider is empty if none is named and none can be inferred.
	Provider string
	// Endpoints has every provider, built in or from the file, whether or not it is usable.
	Endpoints                         []Endpoint
	Model, FallbackModel, ReviewModel string
	Models                            []string
	Effort                            string
	ContextWindow, MaxOutputTokens    int
	FirstTokenTimeout, StallTimeout   time.Duration
	MaxRetries                        int
	// RetriesSet is true if MaxRetries is the user's own figure.
	RetriesSet bool
	Budget     turn.Budget
	// Prices are by "provider/name" or by bare name.
	Prices map[string]turn.Price

	Mode        turn.Mode
	Allow, Deny []string
	MCPServers  []turn.MCPServer
	Hooks       []Hook
	// Check is the flag's or the variable's, and DefaultCheck the file's. One that is saved for a project ranks between them.
	Check, DefaultCheck string

	NoSandboxNetwork bool
	LanguageServers  diagnostics.Mode
	LSPServers       []diagnostics.Server

	RetainHistory  bool
	DataDir, Store string
	ReviewEvery    int
	ReviewDelay    time.Duration
	ReviewNotices  turn.NoticeLevel
	LogLevel       slog.Level

	Listen, Token          string
	TLSCert, TLSKey, TLSCA string
	AllowedOrigins         []string
	AllowPlaintext         bool
	MaxConnections         int

	// Secrets are all the credentials that were seen, in use or not.
	Secrets []string
}

// Endpoint is a provider with the address and credentials that belong to it.
type Endpoint struct {
	model.Provider
	Key string
	// KeySource says where Key came from, such as "ANTHROPIC_API_KEY".
	KeySource  string
	Headers    http.Header
	keyCommand string
}

// Hook is a command that runs at an event of a session.
type Hook struct {
	Event string
	// Tool is patterns of tool names, separated by "|". Empty matches all.
	Tool    string
	Command string
	// Timeout is zero for the default.
	Timeout time.Duration
}

// The events of a [Hook].
const (
	BeforePrompt = "before_prompt"
	BeforeTool   = "before_tool"
	AfterTool    = "after_tool"
	BeforeStop   = "before_stop"
)
