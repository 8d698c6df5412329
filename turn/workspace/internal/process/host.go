package process

import (
	"errors"
	"sync"

	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

var errClosed = errors.New("the session has ended")

// Host starts the commands of one session. It is quicker at that than [Start], and
// those that it confines share one [Sandbox]. It runs nothing until it is needed.
// Its methods may be called concurrently.
type Host struct {
	plain, lookOnly pool
	holder          *Holder

	mu      sync.Mutex
	closed  bool
	sandbox *Sandbox
	spare   spareKeeper
}

// NewHost returns a host, which must be closed.
func NewHost() *Host { return NewHostIn(nil) }

// NewHostIn is [NewHost] for commands that see the mounts of a holder, unless that is nil.
func NewHostIn(holder *Holder) *Host {
	return &Host{holder: holder, plain: pool{keeps: true, holder: holder}, lookOnly: pool{keeps: true, isolated: true, holder: holder}}
}

// Start is like the function [Start]. A tree that only looks gets namespaces of its own, unless it is
// to see the packages, whose overlays are mounted only in the shared sandbox.
func (h *Host) Start(spec Spec) (*Tree, error) {
	switch {
	case spec.Sandbox == nil:
		return startTree(spec, &h.plain, nil)
	case spec.Sandbox.LookOnly && !spec.SeesPackages:
		return startTree(spec, &h.lookOnly, nil)
	}
	shared, err := h.Sandbox(*spec.Sandbox)
	if err != nil {
		return nil, err
	}
	return startTree(spec, &shared.supervisors, shared.storage)
}

// Expect has a supervisor ready for a tree without a sandbox. It calls env, for a [Spec.Env], only if it has to start one.
func (h *Host) Expect(env func() []string) { h.plain.fill(env) }

// TrySandbox has [sandbox.Available] found out, unless it has been, by a process that goes on as the shared sandbox's keeper.
// That spares a host which will have such a sandbox one of two launches.
func (h *Host) TrySandbox() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed && h.holder == nil {
		_ = sandbox.AvailableBy(h.spare.try)
	}
}

// Sandbox returns the shared sandbox. It starts one for the policy's roots
// if there is none, or if something has killed the last.
func (h *Host) Sandbox(policy sandbox.Policy) (*Sandbox, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errClosed
	}
	if h.sandbox != nil && h.sandbox.alive() {
		return h.sandbox, h.sandbox.repair()
	}
	if h.sandbox != nil {
		h.sandbox.close()
	}
	var err error
	h.sandbox, err = startSandbox(policy, h.holder, &h.spare)
	return h.sandbox, err
}

// Running returns the shared sandbox, or nil if none has been started.
func (h *Host) Running() *Sandbox {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sandbox
}

// Storage returns the shared sandbox's files, or nil if none has been started.
func (h *Host) Storage() *sandbox.Storage {
	if shared := h.Running(); shared != nil {
		return shared.storage
	}
	return nil
}

// Close ends the shared sandbox, and with it any holder's mounts, and removes its files. The caller has stopped its trees.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.plain.close()
	h.lookOnly.close()
	h.spare.close()
	if h.sandbox != nil {
		h.sandbox.close()
		h.sandbox = nil
	}
}
