package acp

import "github.com/acpagent/acp-agent/acp/internal/wire"

// The limits on what a client sends, beside those on a message's size. Each is far above what editors send.
const (
	maxPromptBlocks = 10_000
	maxDirectories  = 1000
	maxMCPServers   = 256
)

// requestLimit is checked before any params are decoded.
var requestLimit = wire.Limit{Items: 100_000, Depth: 100}

// checkCount refuses a list that is too long.
func checkCount(what string, count, limit int) error {
	if count > limit {
		return wire.InvalidParams("there are %d %s; the limit is %d", count, what, limit)
	}
	return nil
}
