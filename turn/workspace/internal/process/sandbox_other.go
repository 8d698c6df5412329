//go:build !linux

package process

import (
	"context"
	"net"
	"net/netip"

	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

// Sandbox is what a session's confined commands share. This system has none.
type Sandbox struct {
	storage     *sandbox.Storage
	supervisors pool
}

type spareKeeper struct{}

func (*spareKeeper) try() bool { return false }

func (*spareKeeper) close() {}

func startSandbox(sandbox.Policy, *Holder, *spareKeeper) (*Sandbox, error) {
	return nil, sandbox.Available()
}

// Storage returns the sandbox's files.
func (s *Sandbox) Storage() *sandbox.Storage { return s.storage }

// Listen fails on this system.
func (*Sandbox) Listen(context.Context, netip.AddrPort) (net.Listener, error) {
	return nil, sandbox.Available()
}

// Dial fails on this system.
func (*Sandbox) Dial(context.Context, netip.AddrPort) (net.Conn, error) {
	return nil, sandbox.Available()
}

// Listener finds none on this system.
func (*Sandbox) Listener(uint16) (netip.AddrPort, bool) { return netip.AddrPort{}, false }

func (*Sandbox) repair() error { return nil }

func (*Sandbox) alive() bool { return false }

func (*Sandbox) close() {}

// Listens reports false, since only a sandbox's messages need to know.
func Listens(uint16) bool { return false }
