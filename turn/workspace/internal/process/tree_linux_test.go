package process

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

// daemons leaves a process in a session of its own whose parent has gone, and one that ignores SIGTERM.
const daemons = `(setsid sh -c 'echo $$; exec sleep 300' &); setsid sh -c 'trap "" TERM; echo $$; exec sleep 300' & wait`

const ownerVariable = "PROCESS_TEST_OWNER"

func TestStopEndsDaemonsAndLeavesNoZombie(t *testing.T) {
	tree, output := start(t, script(daemons))
	pids := []string{readLine(t, output), readLine(t, output)}
	tree.Stop()
	for _, pid := range pids {
		assert.NoDirExists(t, "/proc/"+pid)
	}
	assert.Empty(t, descendants(os.Getpid()))
}

func TestNoDescriptorIsLeftInTheOwner(t *testing.T) {
	count := func() int {
		tree, err := Start(Spec{Path: "true"})
		require.NoError(t, err)
		<-tree.Gone()
		_, err = Start(Spec{Path: "no-such-program"})
		require.Error(t, err)
		entries, err := os.ReadDir(descriptorDir)
		require.NoError(t, err)
		return len(entries)
	}
	first := count()
	assert.LessOrEqual(t, count(), first)
}

// The owner is a copy of the test binary, which is removed before it starts anything.
func TestTreeEndsWhenItsOwnersGroupIsKilled(t *testing.T) {
	if kind := os.Getenv(ownerVariable); kind != "" {
		own(t, kind)
		return
	}
	self, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	for _, kind := range []string{"plain", "sandboxed", "shared"} {
		t.Run(kind, func(t *testing.T) {
			if err := sandbox.Available(); err != nil && kind != "plain" {
				t.Skip("the sandbox is not available: ", err)
			}
			path := filepath.Join(t.TempDir(), "owner")
			require.NoError(t, os.WriteFile(path, self, 0o755))
			owner := exec.Command(path, "-test.run=^TestTreeEndsWhenItsOwnersGroupIsKilled$")
			owner.Env = append(os.Environ(), ownerVariable+"="+kind, "HOME="+t.TempDir())
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			pipe, err := owner.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, owner.Start())

			output := bufio.NewReader(pipe)
			storage := readLine(t, output)
			assert.Regexp(t, `^\d+ \d+$`, readLine(t, output)+" "+readLine(t, output))
			require.NoError(t, syscall.Kill(-owner.Process.Pid, syscall.SIGKILL))
			_, err = io.Copy(io.Discard, output) // ends when the daemons have
			require.NoError(t, err)
			assert.ErrorContains(t, owner.Wait(), "killed")
			assert.Eventually(t, func() bool {
				_, err := os.Stat(storage)
				return err != nil
			}, time.Minute, 5*time.Millisecond, "the session's files are left")
		})
	}
}

func own(t *testing.T, kind string) {
	require.NoError(t, os.Remove(os.Args[0]))
	spec := script(daemons)
	spec.Stdout = os.Stdout
	if kind != "plain" {
		spec.Sandbox = &sandbox.Policy{}
	}
	start := Start
	storage := ""
	if kind == "shared" {
		host := NewHost()
		shared, err := host.Sandbox(*spec.Sandbox)
		require.NoError(t, err)
		start = host.Start
		storage = string(shared.Storage().Dir)
	}
	fmt.Println(storage)
	tree, err := start(spec)
	require.NoError(t, err)
	<-tree.Gone()
}

func TestAProgramMayItselfStartTrees(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	_, output := start(t, Spec{Path: self, Args: []string{"-test.run=^TestExitIsReported$", "-test.v"}})
	assert.Contains(t, readAll(t, output), "PASS: TestExitIsReported")
}

func FuzzParentIn(f *testing.F) {
	f.Add("sleep", 1)
	f.Add(") S 7 (\n", 4242)
	f.Fuzz(func(t *testing.T, name string, parent int) {
		parentIn([]byte(name))
		got, ok := parentIn(fmt.Appendf(nil, "9 (%s) S %s 9 9 0", name, strconv.Itoa(parent)))
		assert.True(t, ok)
		assert.Equal(t, parent, got)
	})
}

func TestProgramGetsItsTerminal(t *testing.T) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer master.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer terminal.Close()
	fmt.Fprintln(master, "typed")

	spec := script("head -1 /dev/tty")
	spec.Stdin = terminal
	spec.Terminal = true
	_, output := start(t, spec)
	assert.Equal(t, "typed\n", readAll(t, output))
}

func TestAHostLeavesNoProcessOrDescriptor(t *testing.T) {
	if err := sandbox.Available(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	t.Setenv("HOME", t.TempDir())
	count := func() int {
		host := NewHost()
		assert.Empty(t, descendants(os.Getpid()), "it starts nothing until it is needed")
		for _, policy := range []*sandbox.Policy{nil, {}, {LookOnly: true}} {
			for range 2 {
				tree, err := host.Start(Spec{Path: "true", Sandbox: policy})
				require.NoError(t, err)
				<-tree.Gone()
			}
		}
		host.Close()
		assert.Empty(t, descendants(os.Getpid()))
		entries, err := os.ReadDir(descriptorDir)
		require.NoError(t, err)
		return len(entries)
	}
	first := count()
	assert.LessOrEqual(t, count(), first)
}

func TestAnIdleSupervisorThatWasPausedRunsTheNextCommand(t *testing.T) {
	host := newHost(t)
	tree, _ := startWith(t, host.Start, script("true"))
	<-tree.Gone()
	host.plain.idle.signal(syscall.SIGSTOP)
	_, output := startWith(t, host.Start, script("echo ran"))
	assert.Equal(t, "ran", readLine(t, output))
}

func TestOnlyAProcessThatHeedsAnInterruptIsWaitedFor(t *testing.T) {
	for text, ignores := range map[string]bool{"trap '' INT; echo; exec sleep 300": true, "echo; exec sleep 300": false} {
		cmd := exec.Command("sh", "-c", text)
		output, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		readLine(t, bufio.NewReader(output))
		assert.Equal(t, ignores, (&watch{kin: new(kin)}).allIgnoreInterrupt(), text)
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait())
	}
}

func TestAHostReplacesASandboxThatWasKilled(t *testing.T) {
	if err := sandbox.Available(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	t.Setenv("HOME", t.TempDir())
	host := newHost(t)
	spec := script("echo ready; sleep 300")
	spec.Sandbox = &sandbox.Policy{}
	tree, output := startWith(t, host.Start, spec)
	readLine(t, output)
	old := host.sandbox
	old.keeper.process.signal(syscall.SIGKILL)
	<-old.keeper.ended
	assert.Equal(t, "SIGKILL", tree.Exit().Signal)

	_, output = startWith(t, host.Start, spec)
	assert.Equal(t, "ready", readLine(t, output))
	assert.NoDirExists(t, string(old.storage.Dir))
}

func TestTheKeeperThatTriedTheSandboxGoesOnAsItsKeeper(t *testing.T) {
	if err := sandbox.Available(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	t.Setenv("HOME", t.TempDir())
	spec := script("echo ready; test -w /usr || echo confined")
	spec.Sandbox = &sandbox.Policy{}
	for _, killed := range []bool{false, true} {
		host := newHost(t)
		require.True(t, host.spare.try())
		tried := host.spare.keeper
		if killed {
			tried.process.signal(syscall.SIGKILL)
			<-tried.ended
		}
		assert.Equal(t, "ready\nconfined\n", finish(t, host, spec))
		assert.Equal(t, !killed, tried == host.sandbox.keeper)
	}

	unused := NewHost()
	require.True(t, unused.spare.try())
	tried := unused.spare.keeper
	unused.Close()
	assert.False(t, tried.alive())
}

func FuzzListenerIn(f *testing.F) {
	f.Add("0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 4242 1")
	f.Add("0: 00000000000000000000000001000000:0050 0:0 0A 0:0 0:0 0 0 0 7")
	f.Fuzz(func(t *testing.T, row string) {
		address, inode, ok := listenerIn(row)
		assert.True(t, !ok || address.IsValid() && inode != "")
	})
}
