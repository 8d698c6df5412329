package process

import (
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

// keeperName is the whole command line of a shared sandbox's first process. The keeper supervises one tree at a time itself,
// starts a supervisor for each further one, and clears the sandbox away when the owner is gone. In a private copy it is
// the holder too. So a session that runs one confined command at a time has no other process of its own.
const keeperName = "acp-sandbox"

// keeperRequest is a message to a keeper. One field is set, and Create comes before those below it.
type keeperRequest struct {
	holderRequest
	Trial  bool             `json:",omitempty"`
	Create *sandbox.Storage `json:",omitempty"`
	Repair bool             `json:",omitempty"`
	// Spawn comes with a new supervisor's channel. The answer brings a descriptor of its process, unless that is the keeper.
	Spawn bool `json:",omitempty"`
	// Socket is an address family. The answer brings a new TCP socket.
	Socket int `json:",omitempty"`
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		takeOver(keep)
	}
}

// keeper is the state of that process.
type keeper struct {
	holding
	unfit    error
	storage  *sandbox.Storage
	kin      kin
	children chan os.Signal
	// supervising is set while the keeper is a supervisor itself.
	supervising atomic.Bool
	// working has that, and the removal of what other keepers were killed before they could.
	working sync.WaitGroup
}

// keep is the life of a keeper.
func keep(owner channel) {
	k := &keeper{kin: kin{supervisors: map[int]bool{}}, children: make(chan os.Signal, 1), unfit: sandbox.Prepare()}
	_ = os.Chdir("/") // so that it keeps no directory busy, and has no way to an original that a copy covers
	signal.Notify(k.children, syscall.SIGCHLD)
	// The kernel spares a namespace's first process every signal but those that it handles, as Go does these.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT)
	requests := deliveries[keeperRequest](owner)
	for {
		select {
		case next, ok := <-requests:
			if !ok {
				k.clearAway()
				return
			}
			var a answer
			files, err := k.carryOut(next, &a)
			owner.reply(a, err, files)
			closeAll(next.files)
		case <-k.children:
			k.kin.reap()
		}
	}
}

// carryOut returns the files for a request's answer.
func (k *keeper) carryOut(request delivery[keeperRequest], a *answer) ([]*os.File, error) {
	switch message := request.message; {
	case k.unfit != nil:
		return nil, k.unfit
	case message.Trial:
		return nil, sandbox.Try()
	case message.Create != nil:
		if err := message.Create.Create(); err != nil {
			message.Create.Destroy()
			return nil, err
		}
		k.storage, a.Storage = message.Create, message.Create
		k.working.Go(k.storage.RemoveAbandoned)
		return nil, nil
	case message.Repair:
		return nil, k.storage.Repair()
	case message.Spawn:
		return k.spawn(request.files)
	case message.Socket != 0:
		fd, err := unix.Socket(message.Socket, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) // as every listener of Go's has
		return []*os.File{os.NewFile(uintptr(fd), "socket")}, nil
	}
	return k.holding.carryOut(request.message.holderRequest, request.files, a)
}

// spawn has a supervisor serve a channel. If that takes a process, it returns a descriptor by which the owner can signal it.
func (k *keeper) spawn(files []*os.File) ([]*os.File, error) {
	if len(files) != 1 {
		return nil, errLostFile
	}
	// What a tree has left that nothing could end must not be taken for the next.
	if _, remains := k.kin.reap(); !remains && !k.supervising.Load() {
		owner, err := channelOf(files[0])
		if err != nil {
			return nil, err
		}
		k.supervising.Store(true)
		k.working.Go(func() {
			supervise(watch{owner: owner, kin: &k.kin, adopts: true}, nil)
			k.supervising.Store(false)
			owner.Close()
		})
		return nil, nil
	}

	cmd, err := selfCommand(supervisorName, os.Environ(), files[0])
	if err != nil {
		return nil, err
	}
	k.kin.mu.Lock()
	defer k.kin.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	pid := cmd.Process.Pid
	_ = cmd.Process.Release() // the keeper waits for all its children at once
	k.kin.supervisors[pid] = true
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	return []*os.File{os.NewFile(uintptr(fd), "supervisor")}, nil
}

// clearAway gives the supervisors, whose owner is gone too, the time to end their trees. Then it removes the files.
func (k *keeper) clearAway() {
	hasChildren := func() bool {
		_, remains := k.kin.reap()
		k.kin.mu.Lock()
		defer k.kin.mu.Unlock()
		return remains || len(k.kin.supervisors) > 0
	}
	began := time.Now()
	for hasChildren() && time.Since(began) < stopLimit {
		if time.Since(began) >= interruptGrace+termGrace+killLimit {
			signalEach(descendants(os.Getpid()), syscall.SIGKILL)
		}
		select {
		case <-k.children:
		case <-time.After(killInterval):
		}
	}
	if k.storage != nil {
		k.storage.Destroy()
	}
	k.end()
	k.working.Wait()
}
