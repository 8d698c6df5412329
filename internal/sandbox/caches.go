package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/acpagent/acp-agent/internal/paths"
)

// allowCaches makes the user's build caches writable.
// Directories from which programs are run by name are left out on purpose:
// ~/go/bin, ~/.cargo/bin, npx's packages, and Go's modules, which hold toolchains.
func (b *builder) allowCaches() {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		home = "/nonexistent"
	}
	realHome, _ := resolve(home)
	precious := append(resolveAll(filepath.SplitList(os.Getenv("PATH"))), realHome)
	caches := setting("XDG_CACHE_HOME", home+"/.cache")

	goCache := setting("GOCACHE", caches+"/go-build")
	if _, err := exec.LookPath("go"); err == nil {
		_ = makeDir(goCache) // failing that, it gets a temporary one
	}
	for _, cache := range append(otherCaches(home, caches), goCache) {
		dir, steps := resolve(cache)
		holdsPrecious := slices.ContainsFunc(precious, func(path string) bool { return paths.Within(path, dir) })
		// A command could have bent a path that leads through what it can write.
		bendable := slices.ContainsFunc(steps, func(step string) bool { return paths.Within(step, b.writable...) })
		if exists(dir) && !holdsPrecious && !bendable {
			b.allow(dir)
		}
	}
	// Neither tool works without a cache to write in, and uv's own holds the programs that uvx runs.
	if dir, _ := resolve(goCache); !b.changeable(dir) {
		goCache = "/tmp/go-build"
	}
	b.plan.Env = append(b.plan.Env, "GOCACHE="+goCache, "UV_CACHE_DIR=/tmp/uv")
}

func otherCaches(home, caches string) []string {
	npm, cargo := setting("npm_config_cache", home+"/.npm"), setting("CARGO_HOME", home+"/.cargo")
	return []string{
		setting("GOLANGCI_LINT_CACHE", caches+"/golangci-lint"), caches + "/staticcheck",
		npm + "/_cacache", npm + "/_logs", setting("YARN_CACHE_FOLDER", caches+"/yarn"),
		setting("PIP_CACHE_DIR", caches+"/pip"),
		cargo + "/registry", cargo + "/git",
		setting("GRADLE_USER_HOME", home+"/.gradle") + "/caches", home + "/.m2/repository",
		setting("CCACHE_DIR", caches+"/ccache"), setting("SCCACHE_DIR", caches+"/sccache"), caches + "/zig",
	}
}

// setting returns the directory that a variable names, or else the usual one.
func setting(variable, usual string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	return usual
}

// revealHome keeps the user's settings in view, even if their home lies under /tmp.
func (b *builder) revealHome() {
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		realHome, _ := resolve(home)
		b.reveal(realHome)
	}
}
