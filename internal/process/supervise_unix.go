//go:build unix

package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/history"
)

const (
	termGrace = 500 * time.Millisecond
	// killLimit bounds the wait for what SIGKILL can't end, such as another user's process.
	killLimit    = 700 * time.Millisecond
	killInterval = 10 * time.Millisecond
)

// An init function is the one entry that every program has, test binaries included.
func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		supervise()
		syscall.Exit(0) // os.Exit would run the coverage and race detector's hooks
	}
}

// supervise is the life of a supervisor. It runs on the main thread, as init functions do.
func supervise() {
	control := os.NewFile(controlFD, "control")
	w := watch{reports: json.NewEncoder(os.NewFile(reportFD, "reports")), children: make(chan os.Signal, 1)}
	stop := make(chan os.Signal, 1)
	signal.Notify(w.children, syscall.SIGCHLD)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	// A report fails only if the owner is gone, which the control pipe tells too.
	var err error
	if w.mainPID, err = startProgram(control); err != nil {
		_ = w.reports.Encode(failureReport(err))
		return
	}
	_ = w.reports.Encode(startReport{PID: w.mainPID})
	go func() {
		_, _ = io.Copy(io.Discard, control)
		stop <- syscall.SIGHUP
	}()

	for w.reap() {
		select {
		case <-w.children:
		case <-w.recheck():
		case <-stop:
			w.terminate()
			return
		}
	}
}

func startProgram(control io.Reader) (pid int, err error) {
	var o order
	if err := json.NewDecoder(control).Decode(&o); err != nil {
		return 0, err
	}
	closeAllOnExec()
	if err := adoptOrphans(); err != nil {
		return 0, err
	}
	if o.Sandbox != nil {
		if err := o.Sandbox.Enter(); err != nil {
			return 0, fmt.Errorf("entering the sandbox: %w", err)
		}
	}
	if len(o.Dir) > 0 {
		if err := os.Chdir(string(o.Dir)); err != nil {
			return 0, err
		}
	}
	var streams [3]io.ReadWriter
	for i, null := range o.Null {
		file := os.NewFile(uintptr(stdinFD+i), "stream")
		defer file.Close()
		if !null {
			streams[i] = file
		}
	}
	cmd := exec.Command(string(o.Path), convert[string](o.Args)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = convert[string](o.Env), streams[0], streams[1], streams[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that its `kill 0` spares the supervisor
	if o.Terminal {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	for i := range o.Extra {
		file := os.NewFile(uintptr(firstExtraFD+i), "extra")
		defer file.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// closeAllOnExec also covers descriptors that the owner inherited and never knew of.
func closeAllOnExec() {
	for fd := controlFD; fd <= stderrFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	entries, _ := os.ReadDir(descriptorDir) // without it, only ours are known
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > stderrFD {
			syscall.CloseOnExec(fd)
		}
	}
}

// watch is a supervisor's view of its tree.
type watch struct {
	mainPID    int
	mainExited bool
	reports    *json.Encoder
	children   chan os.Signal
}

// reap collects the children that have ended, and reports whether any of the tree remains.
func (w *watch) reap() bool {
	var exit *history.Exit
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid == w.mainPID && !w.mainExited {
			exit, w.mainExited = new(exitOf(status)), true
		}
		if pid > 0 || errors.Is(err, syscall.EINTR) {
			continue
		}
		remains := err == nil || w.hasStrays()
		if exit != nil {
			_ = w.reports.Encode(exitReport{Exit: *exit, LeftRunning: remains})
		}
		return remains
	}
}

func (w *watch) terminate() {
	w.signalAll(syscall.SIGTERM, syscall.SIGCONT)
	began := time.Now()
	for w.reap() && time.Since(began) < termGrace+killLimit {
		if time.Since(began) >= termGrace {
			w.signalAll(syscall.SIGKILL) // repeated, since the tree may still be forking
		}
		select {
		case <-w.children:
		case <-time.After(killInterval):
		}
	}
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
