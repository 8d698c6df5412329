package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

// Sandbox is what a session's confined commands share: their temporary files, their
// loopback interface and the sight of each other's processes. Its methods may be called concurrently.
type Sandbox struct {
	storage     *sandbox.Storage
	supervisors pool
	keeper      *helper
}

// startKeeper starts one that has no storage yet.
func startKeeper() (*helper, error) { return startHelper(keeperName, sandbox.Isolate) }

// spareKeeper holds a keeper that has no storage yet, or none.
type spareKeeper struct{ keeper *helper }

// try starts one, and reports whether it can confine a program.
func (s *spareKeeper) try() bool {
	keeper, err := startKeeper()
	if err == nil {
		s.keeper = keeper
		_, _, err = keeper.ask(keeperRequest{Trial: true})
	}
	if err != nil {
		s.close()
	}
	return err == nil
}

// take returns the one that is held, or else starts another.
func (s *spareKeeper) take() (keeper *helper, err error) {
	if s.keeper == nil || !s.keeper.alive() {
		s.close()
		return startKeeper()
	}
	keeper, s.keeper = s.keeper, nil
	return keeper, nil
}

func (s *spareKeeper) close() {
	if s.keeper != nil {
		s.keeper.close()
		s.keeper = nil
	}
}

// startSandbox uses the keeper that a holder has, unless that is nil.
func startSandbox(policy sandbox.Policy, holder *Holder, spare *spareKeeper) (*Sandbox, error) {
	if err := policy.Check(); err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	storage, err := policy.NewStorage()
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	s := &Sandbox{storage: storage}
	s.supervisors = pool{keeps: true, spawn: s.spawn, holder: holder}
	if holder != nil {
		s.keeper = holder.helper
	} else if s.keeper, err = spare.take(); err != nil {
		return nil, fmt.Errorf("starting the sandbox: %s", err.Error()) // not wrapped, or it would be taken for a missing program
	}
	a, _, err := s.keeper.ask(keeperRequest{Create: storage})
	if err != nil {
		if holder == nil {
			s.close()
		} else {
			err = explained(err)
		}
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	s.storage = a.Storage
	// The storage's name is random, so no path that goes on from here leads anywhere if another process gets the id.
	s.storage.Root = fmt.Sprintf("/proc/%d/root", s.keeper.process.pid)
	return s, nil
}

// Storage returns the sandbox's files.
func (s *Sandbox) Storage() *sandbox.Storage { return s.storage }

// Listen accepts TCP connections from commands, at an address of their loopback interface.
func (s *Sandbox) Listen(ctx context.Context, address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{Control: s.moveSocket}
	return config.Listen(ctx, "tcp", address.String())
}

// Dial connects to a command, at an address of the commands' loopback interface.
func (s *Sandbox) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Control: s.moveSocket}
	return dialer.DialContext(ctx, "tcp", address.String())
}

// moveSocket puts one of the keeper's sockets in the place of a new one.
// A socket belongs to the network in which it was made, whoever holds it.
func (s *Sandbox) moveSocket(network, _ string, socket syscall.RawConn) error {
	family := unix.AF_INET
	if network == "tcp6" {
		family = unix.AF_INET6
	}
	_, theirs, err := s.keeper.fetch(keeperRequest{Socket: family})
	if err != nil {
		return err
	}
	defer theirs.Close()
	var moveErr error
	err = socket.Control(func(fd uintptr) {
		moveErr = errors.Join(unix.Dup3(int(theirs.Fd()), int(fd), unix.O_CLOEXEC), unix.SetNonblock(int(fd), true))
	})
	return errors.Join(err, moveErr)
}

// spawn has the keeper start a supervisor, or be one.
func (s *Sandbox) spawn() (*supervisor, error) {
	ours, theirs, err := newChannel()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	_, received, err := s.keeper.ask(keeperRequest{Spawn: true}, theirs)
	if err != nil {
		ours.Close()
		return nil, err
	}
	spawned := &supervisor{channel: ours, isKeeper: len(received) == 0}
	spawned.wait = func() {
		_, _ = io.Copy(io.Discard, ours) // it is no child of this process, so its end shows only here
		closeAll(received)
	}
	spawned.signal = func(signal syscall.Signal) {
		if !spawned.isKeeper {
			raw, _ := received[0].SyscallConn() // it fails only for a nil file
			_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), signal, nil, 0) })
		} else if signal == syscall.SIGKILL { // which would end the other trees too, so the keeper is only not waited for
			ours.Close()
		}
	}
	return spawned, nil
}

// repair puts back what has been removed of the storage.
func (s *Sandbox) repair() error {
	if s.storage.Intact() {
		return nil
	}
	if _, _, err := s.keeper.ask(keeperRequest{Repair: true}); err != nil {
		return fmt.Errorf("making the sandbox's /tmp again: %w", err)
	}
	return nil
}

func (s *Sandbox) alive() bool { return s.keeper.alive() }

// close ends all that runs in the sandbox, and removes its files.
func (s *Sandbox) close() {
	s.supervisors.close()
	s.keeper.close()
	s.storage.Remove() // in case the keeper was killed
}
