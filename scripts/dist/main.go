// Command dist writes a release: an archive for each platform, their checksums, and the ACP registry's entry.
// It runs in the module's root. The same sources and Go release give the same bytes.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const program = "acp-agent"

func main() {
	r := release{root: ".", compile: compile, progress: os.Stderr}
	flag.StringVar(&r.version, "version", "", "the release's version, as X.Y.Z")
	flag.StringVar(&r.url, "url", "", "the HTTPS directory that will serve the archives; without it, there is no registry entry")
	flag.Parse()
	if err := r.write(); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

type platform struct {
	os, arch string
	// registryKey is the ACP registry's name for it.
	registryKey string
}

var platforms = []platform{
	{"darwin", "amd64", "darwin-x86_64"},
	{"darwin", "arm64", "darwin-aarch64"},
	{"linux", "amd64", "linux-x86_64"},
	{"linux", "arm64", "linux-aarch64"},
	{"windows", "amd64", "windows-x86_64"},
	{"windows", "arm64", "windows-aarch64"},
}

func (p platform) executable() string {
	if p.os == "windows" {
		return program + ".exe"
	}
	return program
}

// file is a member of an archive, or of the release. Its name has forward slashes.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

func (f file) checksum() string { return fmt.Sprintf("%x", sha256.Sum256(f.data)) }

type release struct {
	root, version, url string
	compile            func(p platform, version string) ([]byte, error)
	progress           io.Writer
}

// write replaces the directory dist, once everything has been built.
func (r release) write() error {
	if err := r.check(); err != nil {
		return err
	}
	files, err := r.build()
	if err != nil {
		return err
	}
	dir := filepath.Join(r.root, "dist")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for _, f := range files {
		path := filepath.Join(dir, filepath.FromSlash(f.name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, f.data, f.mode); err != nil {
			return err
		}
		fmt.Fprintln(r.progress, "wrote", path)
	}
	return nil
}

func (r release) check() error {
	if !regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(r.version) {
		return fmt.Errorf("the version %q is not three numbers, such as 1.2.3", r.version)
	}
	if r.url == "" {
		return nil
	}
	return checkDownloadURL(r.url, r.version)
}

func (r release) build() ([]file, error) {
	documents, err := r.read("LICENSE", "README.md")
	if err != nil {
		return nil, err
	}
	var files []file
	var checksums []byte
	downloads := map[string]download{}
	for _, p := range platforms {
		fmt.Fprintf(r.progress, "building %s/%s\n", p.os, p.arch)
		archive, err := r.archive(p, documents)
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %w", p.os, p.arch, err)
		}
		files = append(files, archive)
		checksums = fmt.Appendf(checksums, "%s  %s\n", archive.checksum(), archive.name)
		downloads[p.registryKey] = newDownload(r.url, p, archive)
	}
	files = append(files, file{"checksums.txt", 0o644, checksums})
	if r.url == "" {
		return files, nil
	}
	entry, err := registryFiles(r.version, downloads)
	return append(files, entry...), err
}

func (r release) read(names ...string) ([]file, error) {
	var files []file
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(r.root, name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, data})
	}
	return files, nil
}

func (r release) archive(p platform, documents []file) (file, error) {
	binary, err := r.compile(p, r.version)
	if err != nil {
		return file{}, err
	}
	pack := packTarGz
	extension := "tar.gz"
	if p.os == "windows" {
		pack = packZip
		extension = "zip"
	}
	data, err := pack(append([]file{{p.executable(), 0o755, binary}}, documents...))
	return file{fmt.Sprintf("%s_%s_%s_%s.%s", program, r.version, p.os, p.arch, extension), 0o644, data}, err
}

// compile overrides the builder's own flags and processor level, which would change the bytes.
func compile(p platform, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", program+"-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, p.executable())
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X main.version="+version, "-o", binary, "./cmd/"+program)
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch,
		"CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-buildvcs=false", "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return os.ReadFile(binary)
}
