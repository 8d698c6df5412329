package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/internal/clip"
)

// probeName is the probe's whole command line.
const probeName = "acp-sandbox-probe"

// An init function is the one entry that every program has, test binaries included.
func init() {
	if len(os.Args) != 1 || os.Args[0] != probeName {
		return
	}
	err := Prepare()
	if err == nil {
		err = Try()
	}
	if err != nil {
		fmt.Fprint(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would run the coverage and race detector's hooks
}

func probe() error {
	var complaint strings.Builder
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{probeName}, Stderr: &complaint, SysProcAttr: &syscall.SysProcAttr{}}
	Isolate(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("namespaces can't be created (%w)%s", err, restriction())
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s%s", cmp.Or(clip.Line(complaint.String(), 300), err.Error()), restriction())
	}
	return nil
}

// InDoubt reports whether the system shows a sign that the sandbox may not work, such as a container's filter. It is quick.
func InDoubt() bool {
	mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return mode != 0 || landlockVersion() == 0 || restriction() != ""
}

// restriction names the setting that holds user namespaces back, if a known one does.
func restriction() string {
	for _, setting := range []struct{ name, value string }{
		{"user.max_user_namespaces", "0"},
		{"kernel.unprivileged_userns_clone", "0"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1"},
	} {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(setting.name, ".", "/")) // most kernels have only the first
		if strings.TrimSpace(string(value)) == setting.value {
			return fmt.Sprintf("; the sysctl %s is %s, which restricts user namespaces", setting.name, setting.value)
		}
	}
	return ""
}
