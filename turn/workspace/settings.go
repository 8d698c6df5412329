package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/gitdir"
	"github.com/acpagent/acp-agent/internal/gitindex"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/repo"
)

// SetAsideSettings renames the files of settings that are new among the changes of a sandboxed command or job, at the top of
// a root, unless a checkout brought them. It warns the user, whose own save can't be told apart, and returns what to tell
// the model. The renames are on record like the changes.
//
// The sandbox makes such a file read-only, but no mount can cover one that is missing. To judge every creation
// as it happens would slow all commands down, and let a signal interrupt calls that programs never try again.
func (p *Project) SetAsideSettings(ctx context.Context, changes Diff) (note string) {
	var made []string
	for _, root := range p.roots {
		for _, name := range paths.SettingsFiles() {
			if path := madeAt(filepath.Join(root, name), changes); path != "" && !slices.Contains(made, path) && !isCheckedOut(path) {
				made = append(made, path)
			}
		}
	}
	if len(made) == 0 {
		return ""
	}
	if watch, err := p.Watch(context.WithoutCancel(ctx)); err == nil {
		defer watch.End(ctx)
	}
	var lines []string
	for _, path := range made {
		aside := path + ".proposed"
		for n := 2; exists(aside); n++ {
			aside = fmt.Sprintf("%s.proposed-%d", path, n)
		}
		fate := "was renamed to " + p.ShortName(aside)
		if err := os.Rename(path, aside); err != nil {
			fate = fmt.Sprintf("could not be set aside (%v)", errors.Unwrap(err))
		}
		p.record.options.Warn(fmt.Sprintf("%s says what agents may do. It appeared while a command ran unasked, and %s.", p.ShortName(path), fate))
		lines = append(lines, fmt.Sprintf("%s is protected, and %s. To create it, use write_file, which asks the user.", p.ShortName(path), fate))
	}
	return strings.Join(lines, "\n")
}

// madeAt returns what among the changes has made a file appear at path, if anything has: that file, wherever a link
// of the user's leads, or a link on the way to it. Behind such a link may lie any of the user's files, so it is what goes.
func madeAt(path string, changes Diff) string {
	if len(changes) == 0 || !exists(path) {
		return ""
	}
	target, _ := paths.Resolve("", path) // a loop of links is no file of settings
	for _, d := range changes {
		isFile := !d.Before.Exists && (d.Path == path || d.Path == target)
		isWay := d.Path == filepath.Dir(path) && d.After.Mode.Type() == fs.ModeSymlink
		if d.After.Exists && !d.After.Mode.IsDir() && (isFile || isWay) {
			return d.Path
		}
	}
	return ""
}

// isCheckedOut reports whether git wrote a file from an object that it had. Of one that was only added, the object is the newer.
func isCheckedOut(path string) (checkedOut bool) {
	top, found := paths.Repository(filepath.Dir(path))
	file, err := os.Lstat(path)
	if !found || err != nil {
		return false
	}
	dir := gitdir.Of(top)
	common := gitdir.Common(dir)
	hashBytes := hashBytesOf(repo.OnDisk(common).Read("config"))
	gitindex.Parse(string(repo.OnDisk(dir).Read("index")), hashBytes, func(name, entry string) {
		if name == nameIn(top, path) {
			id := gitindex.Object(entry, hashBytes)
			loose, err := os.Stat(filepath.Join(common, "objects", id[:2], id[2:]))
			checkedOut = err != nil || loose.ModTime().Before(file.ModTime())
		}
	})
	return checkedOut
}
