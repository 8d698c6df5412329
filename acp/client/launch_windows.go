package client

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

const createSuspended = 0x4

// This package links only the standard library, which has no names for these.
var (
	kernel32           = syscall.NewLazyDLL("kernel32.dll")
	createJobObject    = kernel32.NewProc("CreateJobObjectW")
	assignToJobObject  = kernel32.NewProc("AssignProcessToJobObject")
	terminateJobObject = kernel32.NewProc("TerminateJobObject")
	resumeProcess      = syscall.NewLazyDLL("ntdll.dll").NewProc("NtResumeProcess")
)

// startGroup starts cmd in a Job Object of its own, and returns how to kill all that is in it.
// As on Unix, the agent isn't killed when the caller dies: the end of its input tells it.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	job, _, err := createJobObject.Call(0, 0)
	if job == 0 {
		return nil, fmt.Errorf("creating a job object: %w", err)
	}
	kill = sync.OnceFunc(func() {
		_, _, _ = terminateJobObject.Call(job, 1) // the handle is ours and open
		_ = syscall.CloseHandle(syscall.Handle(job))
	})

	// It starts suspended, so that it can start nothing before it is in the job.
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	attributes.CreationFlags |= createSuspended
	cmd.SysProcAttr = &attributes
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	if err := resumeIn(job, cmd.Process); err != nil {
		kill()
		_ = cmd.Process.Kill() // it has not run yet
		_ = cmd.Wait()
		return nil, err
	}
	return kill, nil
}

// resumeIn puts a suspended process in the job and lets it run.
func resumeIn(job uintptr, process *os.Process) error {
	var failure error
	err := process.WithHandle(func(handle uintptr) {
		if joined, _, err := assignToJobObject.Call(job, handle); joined == 0 {
			failure = fmt.Errorf("joining a job object: %w", err)
			return
		}
		if status, _, _ := resumeProcess.Call(handle); status != 0 {
			failure = fmt.Errorf("resuming the process: status %#x", status)
		}
	})
	return errors.Join(err, failure)
}
