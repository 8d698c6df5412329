//go:build unix

package process

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/sandbox"
)

// stopLimit is how long Stop trusts the supervisor before it kills that too.
const stopLimit = 1500 * time.Millisecond

// supervisor is the owner's hold on the process that watches a tree.
type supervisor struct {
	cmd              *exec.Cmd
	control, reports *os.File
	decoder          *json.Decoder
	plan             *sandbox.Plan // nil without a sandbox
	mainPID          int           // in a sandbox, of another namespace
}

func (t *Tree) start(spec Spec, plan *sandbox.Plan) error {
	s, err := launchSupervisor(spec, plan)
	if err != nil {
		// The cause is not wrapped, so that it can't be taken for a missing program.
		return fmt.Errorf("its supervisor could not run: %s", err.Error())
	}
	if err := s.order(spec); err != nil {
		s.control.Close()
		s.wait()
		return err
	}
	t.stop = func() {
		s.control.Close()
		_ = s.cmd.Process.Signal(syscall.SIGCONT) // in case the tree paused it
		select {
		case <-t.gone:
		case <-time.After(stopLimit):
			_ = s.cmd.Process.Kill() // fails only if it has just ended
			<-t.gone
		}
	}
	go t.follow(s)
	return nil
}

// follow mirrors the supervisor's reports until it ends.
func (t *Tree) follow(s *supervisor) {
	defer close(t.gone)
	var report exitReport
	if err := s.decoder.Decode(&report); err != nil {
		// Someone killed the supervisor. A sandbox ends with it; otherwise
		// the process group is all that can still be reached.
		if s.plan == nil {
			_ = syscall.Kill(-s.mainPID, syscall.SIGKILL)
		}
		report.Exit = history.Exit{Code: -1, Signal: "SIGKILL"}
	}
	t.setExit(report.Exit, report.LeftRunning)
	s.wait()
}

func launchSupervisor(spec Spec, plan *sandbox.Plan) (*supervisor, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	theirControl, control, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirControl.Close()
	reports, theirReports, err := os.Pipe()
	if err != nil {
		control.Close()
		return nil, err
	}
	defer theirReports.Close()

	cmd := &exec.Cmd{
		Path: self, Args: []string{supervisorName},
		Env:         append([]string{"PATH=" + os.Getenv("PATH")}, spec.Env...),
		ExtraFiles:  []*os.File{theirControl, theirReports, cmp.Or(spec.Stdin, null), cmp.Or(spec.Stdout, null), cmp.Or(spec.Stderr, null)},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, spec.ExtraFiles...)
	if plan != nil {
		sandbox.Isolate(cmd.SysProcAttr)
	}
	if err := cmd.Start(); err != nil {
		control.Close()
		reports.Close()
		return nil, err
	}
	return &supervisor{cmd: cmd, control: control, reports: reports, decoder: json.NewDecoder(reports), plan: plan}, nil
}

// order has the supervisor start the program.
func (s *supervisor) order(spec Spec) error {
	message := order{
		Path: []byte(spec.Path), Dir: []byte(spec.Dir), Args: convert[[]byte](spec.Args), Env: convert[[]byte](spec.Env),
		Null: [3]bool{spec.Stdin == nil, spec.Stdout == nil, spec.Stderr == nil}, Sandbox: s.plan,
		Extra: len(spec.ExtraFiles), Terminal: spec.Terminal,
	}
	if err := json.NewEncoder(s.control).Encode(message); err != nil {
		return fmt.Errorf("its supervisor ended early: %w", err)
	}
	var report startReport
	if err := s.decoder.Decode(&report); err != nil {
		return fmt.Errorf("its supervisor ended early: %w", err)
	}
	s.mainPID = report.PID
	return report.err()
}

// wait waits for the supervisor to end, and clears up after it.
func (s *supervisor) wait() {
	_ = s.cmd.Wait() // its status says nothing of the program's
	s.control.Close()
	s.reports.Close()
	if s.plan != nil {
		s.plan.Sweep()
	}
}
