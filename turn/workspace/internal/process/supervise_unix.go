//go:build unix

package process

import (
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/stack"
	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

const (
	// interruptGrace is the time to clean up after SIGINT, in which pre-commit puts the user's unstaged work back.
	interruptGrace = 5 * time.Second
	termGrace      = 500 * time.Millisecond
	// killLimit bounds the wait for what SIGKILL can't end, such as another user's process.
	killLimit    = 700 * time.Millisecond
	killInterval = 10 * time.Millisecond
	// lull is how long after a command's start a supervisor gives back the memory that it doesn't use.
	// The garbage of fewTrees takes less than the collector itself would.
	lull     = 2 * time.Second
	fewTrees = 8

	// interruptBit is SIGINT in a mask of signals.
	interruptBit = 1 << (syscall.SIGINT - 1)
)

// An init function is the one entry that every program has, test binaries included.
func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		takeOver(beSupervisor)
	}
}

// takeOver makes serve the whole life of this process. The main thread stays
// here, so that no goroutine which enters a sandbox can get it.
func takeOver(serve func(owner channel)) {
	go func() {
		stack.Grow()
		closeAllOnExec()
		if owner, err := openChannel(channelFD); err == nil {
			serve(owner)
		}
		syscall.Exit(0) // os.Exit would run the coverage and race detector's hooks
	}()
	select {}
}

// closeAllOnExec covers descriptors that the owner inherited and never knew of.
func closeAllOnExec() {
	entries, _ := os.ReadDir(descriptorDir)
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd >= channelFD {
			syscall.CloseOnExec(fd)
		}
	}
}

// delivery is a message and the files that came with it.
type delivery[T any] struct {
	message T
	files   []*os.File
}

// deliveries is closed when the owner has had enough, or is gone.
func deliveries[T any](owner channel) <-chan delivery[T] {
	all := make(chan delivery[T])
	go func() {
		defer close(all)
		for {
			var message T
			files, err := owner.receive(&message)
			if err != nil {
				return
			}
			all <- delivery[T]{message, files}
		}
	}()
	return all
}

// beSupervisor is the life of a supervisor.
func beSupervisor(owner channel) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	adopts, unfit := prepareSupervisor()
	supervise(watch{owner: owner, kin: new(kin), adopts: adopts, unfit: unfit}, stop)
}

// supervise runs one tree at a time, each under a watch like blank, until the owner has had enough or stop has a signal.
func supervise(blank watch, stop <-chan os.Signal) {
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	defer signal.Stop(children)
	blank.children = children
	requests := deliveries[request](blank.owner)

	var trees int
	var quiet <-chan time.Time

	w := new(blank)
	defer func() {
		cutShort := w.live
		w.terminate()
		if cutShort && w.lock != nil {
			_ = os.Chtimes(w.lock.Name(), time.Time{}, time.Now())
		}
	}()
	for {
		select {
		case next, ok := <-requests:
			if !ok {
				return
			}
			if next.message.Run != nil {
				w = new(blank)
				w.start(next.message.Run, next.files)
				if trees++; trees > fewTrees {
					quiet = time.After(lull)
				}
			} else if next.message.WatchPorts && w.live {
				w.ports.begin()
			}
		case <-children:
			w.reap()
		case <-w.recheck():
			w.reap()
		case <-w.ports.due():
			w.reportPorts()
		case <-quiet:
			debug.FreeOSMemory()
		case <-stop:
			return
		}
	}
}

// watch is a supervisor's view of one tree.
type watch struct {
	owner    channel
	children <-chan os.Signal
	kin      *kin
	adopts   bool  // the tree's orphans become the supervisor's children
	unfit    error // why the supervisor can run nothing

	live       bool // something of the tree remains
	mainPID    int
	mainExited bool
	ports      portWatch
	interrupt  bool
	terminal   *os.File      // the tree's, for as long as that lives
	lock       *os.File      // likewise
	plan       *sandbox.Plan // nil without a sandbox
}

// tell fails only if the owner is gone, which the end of its requests tells too.
func (w *watch) tell(r report) { _ = w.owner.send(r) }

// start carries out an order, unless the supervisor is unfit for any.
func (w *watch) start(o *order, files []*os.File) {
	err := w.unfit
	if lock, missing := os.Open(string(o.Lock)); missing == nil {
		_ = unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) // only whoever waits for an earlier tree can be in the way
		w.lock = lock
	}
	if err == nil {
		w.mainPID, err = w.kin.start(o, files)
	}
	w.live = err == nil
	w.plan = o.Sandbox
	if !w.live {
		w.lock.Close()
		w.plan.Leave()
	}
	w.interrupt = o.Interrupt
	if w.live && o.Terminal {
		w.terminal, files = files[0], files[1:]
	}
	closeAll(files)
	w.tell(report{Started: startReportOf(w.mainPID, err)})
}

// reap collects the children that have ended, and reports what that means for the tree.
func (w *watch) reap() {
	if !w.live {
		return
	}
	var news report
	exit, remains := w.kin.reap()
	if exit != nil && !w.mainExited {
		w.mainExited = true
		news.Exited = exit
	}
	if !remains && !w.hasStrays() {
		w.live = false
		w.ports = portWatch{}
		w.terminal.Close() // a nil one only says so
		w.lock.Close()
		w.plan.Leave()
		news.Gone = true
	}
	if news != (report{}) {
		w.tell(news)
	}
}

func (w *watch) reportPorts() {
	if listening, changed := w.ports.look(w.kin); changed {
		w.tell(report{Listening: &listening})
	}
}

// terminate ends the tree. Each signal gets its time, but no longer than something is left that could answer it.
func (w *watch) terminate() {
	if w.live && w.interrupt && !w.readsKeys() {
		w.signalAll(syscall.SIGINT)
		// A shell's background processes ignore SIGINT, and must not use up the time.
		w.waitWhile(interruptGrace, func() bool { return !w.allIgnoreInterrupt() })
	}
	if w.live {
		w.signalAll(syscall.SIGTERM)
		w.waitWhile(termGrace, func() bool { return true })
	}
	w.waitWhile(killLimit, func() bool {
		w.signalAll(syscall.SIGKILL) // repeated, since the tree may still be forking
		return true
	})
}

// waitWhile waits for the tree to end, for as long as limit and goOn let it.
func (w *watch) waitWhile(limit time.Duration, goOn func() bool) {
	began := time.Now()
	for w.reap(); w.live && time.Since(began) < limit && goOn(); w.reap() {
		select {
		case <-w.children:
		case <-time.After(killInterval):
		}
	}
}

// readsKeys reports whether the tree's terminal is set for single keys. That is
// a shell or a REPL at its prompt, which SIGINT would only make prompt again.
func (w *watch) readsKeys() bool {
	if w.terminal == nil {
		return false
	}
	settings, err := unix.IoctlGetTermios(int(w.terminal.Fd()), getTermios)
	return err == nil && settings.Lflag&unix.ICANON == 0
}

func exitOf(status syscall.WaitStatus) history.Exit {
	if !status.Signaled() {
		return history.Exit{Code: status.ExitStatus()}
	}
	name := unix.SignalName(status.Signal())
	if name == "" {
		name = status.Signal().String()
	}
	return history.Exit{Code: -1, Signal: name}
}
