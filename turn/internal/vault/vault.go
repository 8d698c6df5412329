// Package vault holds the secrets of a session, which grow as keys are renewed, logins made and files of settings found.
//
// There are two kinds. The agent's keys are blanked in text and kept from every program. The user's own credentials,
// which [Vault.Search] finds, are only blanked here: a command that the user approves may need them.
package vault

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/acpagent/acp-agent/internal/advice"
	"github.com/acpagent/acp-agent/internal/dircache"
	"github.com/acpagent/acp-agent/internal/secret"
	"github.com/acpagent/acp-agent/turn/internal/shared"
)

// Vault never forgets a secret, since a key that was replaced may still work.
// It is safe for concurrent use, and the zero value is empty.
type Vault struct {
	// searching is held for a whole search, so that no call goes on before it has ended. It is taken before mu.
	searching    sync.Mutex
	searchedTurn string
	searchedNear bool
	files        map[string]file
	dirs         *dircache.Cache

	mu sync.Mutex
	// keys are the agent's, and blanked has the user's too.
	keys, blanked secret.Set
	// first keeps the keys that the session began with in [firstKeys].
	first   *secret.Set
	more    func() []string
	configs []string

	// hasMasked is set once a mask has stood for a secret.
	hasMasked atomic.Bool
}

// firstKeys are the sets that vaults begin with. The sessions of one agent all have the same.
var firstKeys shared.Values[string, secret.Set]

// Take adds the secrets of a freshly configured agent. more, which may be nil, lists those that come later. It is
// called at each use of the vault, in place of the one before it, which is asked one last time.
func (v *Vault) Take(values []string, more func() []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.keys.IsEmpty() {
		v.first = firstKeys.Get(strings.Join(values, "\x00"), func() *secret.Set { return new(secret.New(values...)) })
		v.keys = *v.first
	}
	v.add(values...)
	v.more = more
}

// Add makes values secret from now on.
func (v *Vault) Add(values ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.add(values...)
}

// Keys returns the secrets that no program gets.
func (v *Vault) Keys() secret.Set {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.add()
	return v.keys
}

// Set returns all the secrets so far.
func (v *Vault) Set() secret.Set {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.add()
	return v.blanked
}

// add takes the keys that have come since, too. It needs the lock.
func (v *Vault) add(keys ...string) {
	if v.more != nil {
		keys = append(keys[:len(keys):len(keys)], v.more()...)
	}
	v.keys = v.keys.With(keys...)
	if v.blanked.IsEmpty() {
		v.blanked = v.keys
	} else {
		v.blanked = v.blanked.With(keys...)
	}
}

// Redact blanks the secrets in text.
func (v *Vault) Redact(text string) string {
	shown := v.Set().Redact(text)
	if shown != text {
		v.hasMasked.Store(true)
	}
	return shown
}

// CheckMasks returns an error if going from one text to another may put a mask in the place of a secret: it
// adds one, and the first text holds a secret or the model has been shown a mask that it could be copying.
func (v *Vault) CheckMasks(before, after string) error {
	if countMasks(after) <= countMasks(before) || !v.hasMasked.Load() && !v.Set().In(before) {
		return nil
	}
	return advice.Errorf("Edit around that value, copy it with a command, or refer to its variable. "+
		"For the literal word, write '[''secret]' in a command",
		"nothing was done: %s stands for a value that you were not shown, and would take its place", secret.Mask)
}

// countMasks leaves out the heading of a section in a TOML or INI file, which looks the same.
func countMasks(text string) int {
	count := strings.Count(text, secret.Mask)
	if strings.TrimSpace(text) == secret.Mask || strings.Contains(text, "PRIVATE KEY") {
		return count
	}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == secret.Mask {
			count--
		}
	}
	return count
}
