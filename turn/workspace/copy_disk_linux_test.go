package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
)

// onOwnDisk runs a test in a process that may mount, and whose /tmp is an empty disk. That takes no rights.
func onOwnDisk(t *testing.T, test func(t *testing.T)) {
	const variable = "TEST_ON_OWN_DISK"
	if os.Getenv(variable) != "" {
		require.NoError(t, unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "size=1g"))
		test(t)
		return
	}
	needsMounts(t)
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1", "TMPDIR=/tmp", "GOTMPDIR=")
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	clone.Isolate(cmd.SysProcAttr)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// leaveRoom resizes that disk, so that copies can take so many MiB more. The result gives it its old size.
func leaveRoom(t *testing.T, mebibytes uint64) (restore func()) {
	resize := func(bytes uint64) {
		require.NoError(t, unix.Mount("", "/tmp", "", unix.MS_REMOUNT, fmt.Sprint("size=", bytes)))
	}
	var disk unix.Statfs_t
	require.NoError(t, unix.Statfs("/tmp", &disk))
	resize((disk.Blocks-disk.Bfree)*uint64(disk.Bsize) + (512+mebibytes)<<20)
	return func() { resize(1 << 30) }
}

// projectOf returns a stored project with a file of so many MiB.
func projectOf(t *testing.T, dir string, mebibytes int) *project {
	p := newProject(t, Options{Dir: dir}, "large", strings.Repeat("x", mebibytes<<20), "d/a", "a")
	settle()
	return p
}

// stuckSpare leaves a spare of p with a directory that not even root can remove.
func stuckSpare(t *testing.T, p *project, session string) {
	nextSession(t, p, session).Close()
	spares := sparesIn(t, p.options.Dir)
	require.Len(t, spares, 1)
	stuck := filepath.Join(spares[0], "files", p.dir, "d", "stuck")
	require.NoError(t, os.Mkdir(stuck, 0o700))
	require.NoError(t, unix.Mount("tmpfs", stuck, "tmpfs", 0, ""))
	mount, err := os.Open(stuck) // which follows it when it is moved
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, unix.Unmount(fmt.Sprint("/proc/self/fd/", mount.Fd()), unix.MNT_DETACH))
		mount.Close()
	})
}

func TestASpareThatCannotBeEmptiedIsNoPartOfTheNextCopy(t *testing.T) {
	onOwnDisk(t, func(t *testing.T) {
		p := projectOf(t, tempDir(t), 1)
		dir := p.options.Dir
		onHost(t, p.dir, "git init -q; git add d; git commit -qm start")
		stuckSpare(t, p, "first")

		second := nextSession(t, p, "second")
		assert.Equal(t, onHost(t, p.dir, exactly), onHost(t, second.Roots()[0], exactly))
		assert.Equal(t, "start\n", inProject(t, second.Project, Sandboxed, "git log --format=%s; touch work"))
		assert.Empty(t, sparesIn(t, dir))
		second.Close()

		assert.Eventually(t, func() bool {
			left, _ := filepath.Glob(filepath.Join(dir, copiesDir, trashPrefix+"*", p.dir, "*"))
			return len(left) == 1 && filepath.Base(left[0]) == "d"
		}, time.Minute, 5*time.Millisecond, "what can be removed of the spare is")
		assert.NoError(t, Forget(t.Context(), dir, "second"), "the rest is not this session's")
	})
}

// A copy that took a spare while that is being removed would lose its files.
func TestASpareIsOutOfReachBeforeItIsRemoved(t *testing.T) {
	onOwnDisk(t, func(t *testing.T) {
		p := projectOf(t, tempDir(t), 1)
		stuckSpare(t, p, "first")
		require.ErrorIs(t, Forget(t.Context(), p.options.Dir, "first"), unix.EBUSY)
		assert.Empty(t, sparesIn(t, p.options.Dir))
	})
}

func TestACopyTakesTheRoomOfSparesOnlyIfItNeedsIt(t *testing.T) {
	for name, c := range map[string]struct {
		room              uint64
		throwaway, doomed bool
		sparesLeft        int
	}{
		"enough room":                   {room: 10, sparesLeft: 1},
		"too little":                    {room: 2},
		"a throwaway":                   {room: 2, throwaway: true},
		"a spare that is being removed": {room: 2, doomed: true},
	} {
		t.Run(name, func(t *testing.T) {
			onOwnDisk(t, func(t *testing.T) {
				dir := tempDir(t)
				nextSession(t, projectOf(t, dir, 8), "other").Close()
				spares := sparesIn(t, dir)
				require.Len(t, spares, 1)
				if c.doomed {
					require.NoError(t, os.Rename(spares[0], filepath.Join(dir, copiesDir, trashPrefix+"slowly")))
				}
				p := projectOf(t, dir, 6)
				defer leaveRoom(t, c.room)()

				var copied *Copy
				if c.throwaway {
					copied = p.copy()
				} else {
					copied = nextSession(t, p, "session")
					defer copied.Close()
				}
				assert.Equal(t, onHost(t, p.dir, exactly), onHost(t, copied.Roots()[0], exactly))
				assert.Len(t, sparesIn(t, dir), c.sparesLeft)
			})
		})
	}
}

func TestAFullDiskRefusesACopyAndKeepsWorkButNoSpare(t *testing.T) {
	onOwnDisk(t, func(t *testing.T) {
		dir := tempDir(t)
		small, large := projectOf(t, dir, 2), projectOf(t, dir, 8)
		working, idle := nextSession(t, small, "working"), nextSession(t, small, "idle")
		onHost(t, working.Roots()[0], "touch work")
		working.Close()
		defer leaveRoom(t, 1)()

		_, err := large.SessionCopy(t.Context(), true)
		require.ErrorContains(t, err, "it takes 8 MiB, and the disk of "+filepath.Join(dir, copiesDir)+" has 51")
		assert.NoDirExists(t, copyDir(dir, "session"))
		assert.FileExists(t, filepath.Join(working.Roots()[0], "work"))

		idle.Close()
		assert.Empty(t, sparesIn(t, dir))
		assert.Eventually(t, func() bool {
			trash, _ := filepath.Glob(filepath.Join(dir, copiesDir, trashPrefix+"*"))
			return len(trash) == 0
		}, time.Minute, 5*time.Millisecond)
	})
}

func TestACopyNeedsNoRoomForWhatItsSpareHas(t *testing.T) {
	onOwnDisk(t, func(t *testing.T) {
		p := projectOf(t, tempDir(t), 8)
		nextSession(t, p, "first").Close()
		defer leaveRoom(t, 1)()
		second := nextSession(t, p, "second")
		defer second.Close()
		assert.Equal(t, onHost(t, p.dir, exactly), onHost(t, second.Roots()[0], exactly))
	})
}
