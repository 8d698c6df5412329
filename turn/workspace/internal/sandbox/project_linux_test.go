package sandbox_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn/workspace/internal/process"
	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

// project is a root and a home, made for one test. The home is what lies outside.
type project struct {
	t          *testing.T
	root, home string
	policy     sandbox.Policy
	host       *process.Host
	launch     func(process.Spec) (*process.Tree, error)
}

func newProject(t *testing.T) *project {
	t.Helper()
	if err := sandbox.Available(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	p := &project{t: t, root: tempDir(t), home: tempDir(t), host: process.NewHost()}
	p.launch = p.host.Start
	t.Cleanup(p.host.Close)
	p.policy.Roots = []string{p.root}
	t.Setenv("HOME", p.home)
	for _, name := range []string{
		"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GOCACHE", "GOPATH", "GOMODCACHE", "GOENV",
		"CARGO_HOME", "GRADLE_USER_HOME", "PIP_CACHE_DIR", "npm_config_cache", "PNPM_HOME", "UV_CACHE_DIR",
	} {
		t.Setenv(name, "")
	}
	write(t, p.home+"/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n")
	return p
}

func newRepository(t *testing.T) *project {
	t.Helper()
	p := newProject(t)
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	p.outside("git init -q && git commit -q --allow-empty -m first")
	return p
}

func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return dir
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

// start runs a script in the project's shared sandbox, until the test ends.
func (p *project) start(script string) (*process.Tree, *bufio.Reader) {
	p.t.Helper()
	reader, writer, err := os.Pipe()
	require.NoError(p.t, err)
	p.t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	tree, err := p.launch(process.Spec{
		Path: "sh", Args: []string{"-ec", script}, Dir: p.root, Stdout: writer, Stderr: writer, Sandbox: &p.policy,
	})
	require.NoError(p.t, err)
	p.t.Cleanup(tree.Stop)
	return tree, bufio.NewReader(reader)
}

func (p *project) run(script string) (output string, ok bool) {
	p.t.Helper()
	tree, reader := p.start(script)
	all, err := io.ReadAll(reader)
	require.NoError(p.t, err)
	<-tree.Gone()
	return string(all), tree.Exit().Code == 0
}

// outside runs a script that must succeed, without the sandbox or the cost of a supervisor.
func (p *project) outside(script string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), "sh", "-ec", script)
	cmd.Dir = p.root
	output, err := cmd.CombinedOutput()
	require.NoError(p.t, err, "%s\n%s", script, output)
	return string(output)
}

// inside runs a script that must succeed in the sandbox.
func (p *project) inside(script string) string {
	p.t.Helper()
	output, ok := p.run(script)
	require.True(p.t, ok, "%s\n%s", script, output)
	return output
}

// discards checks that what each script does to git's config in the sandbox doesn't last.
func (p *project) discards(config string, scripts ...string) {
	p.t.Helper()
	before := p.outside("cat " + config)
	for _, script := range append(scripts, "printf '[core]\\npager = planted\\n' | tee -a "+config) {
		p.run(script)
		assert.Equal(p.t, before, p.outside("cat "+config), script)
	}
}

// refuses checks that each script fails in the sandbox. It then runs them
// outside, in order, to show that the sandbox was the reason.
func (p *project) refuses(scripts ...string) {
	p.t.Helper()
	for _, script := range scripts {
		output, ok := p.run(script)
		assert.False(p.t, ok, "the sandbox allowed: %s\n%s", script, output)
	}
	for _, script := range scripts {
		p.outside(script)
	}
}

// This runs the other tests again for the kernels that people have: Ubuntu 22.04, Debian 12, Ubuntu 24.04, Debian 13 and
// this one. As root those tests show that user 0 keeps no power, so here they run as someone who never had any.
func TestEverythingHoldsAtEachLandlockVersion(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the short tests five times")
	}
	const nobody = 65534
	self, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "sandbox")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.WriteFile(dir+"/test", self, 0o755))
	var user *syscall.Credential
	if os.Geteuid() != nobody && os.Chown(dir, nobody, nobody) == nil {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	for _, version := range []string{"1", "2", "4", "6", "newest"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(dir+"/test", "-test.short", "-test.timeout=5m")
			cmd.Dir = dir
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GORACE=atexit_sleep_ms=0", sandbox.LandlockVariable + "=" + version}
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
		})
	}
}
