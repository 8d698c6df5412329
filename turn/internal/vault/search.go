package vault

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/internal/dircache"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/secret"
)

// nearDirs bounds [Vault.SearchNear].
const nearDirs = 200

// file is a .env file or a config, as it was last read.
type file struct {
	size     int64
	modified time.Time
	// withheld is set for a config that holds a credential.
	withheld bool
}

// Search adds the user's credentials that a tool call may bring up: those in the environment, in package managers' configs,
// and in .env files. It is called before each call of a turn with its arguments, and after it with its result too, and
// so never delays a first answer. Most calls cost a stat of each file that is known. All of the roots are searched
// only if the call names such a file; a program, which may read one that it doesn't name, takes [Vault.SearchIn].
func (v *Vault) Search(ctx context.Context, roots []string, turn, arguments, result string) {
	v.searching.Lock()
	defer v.searching.Unlock()
	var files []string
	if turn != v.searchedTurn {
		files = v.filesIn(ctx, slices.Concat(roots, dirsAbove(roots)))
	}
	if text := arguments + "\n" + result; secret.MayNameFile(text) {
		files = slices.Concat(files, v.filesIn(ctx, dirsNamed(roots[0], text)), v.filesBelow(ctx, roots, -1))
	}
	var printed []secret.Set
	for name, settings := range printedByGit(arguments, result) {
		printed = append(printed, secret.Set{}.WithFound(settings, examplesBeside(filepath.Join(roots[0], name))))
	}
	if ctx.Err() == nil {
		v.searchedTurn = turn
	}
	v.read(files, printed...)
}

// SearchNear adds the credentials in the directories nearest to the roots, whose values may have been copied into any file.
// It does so once, and not after a [Vault.SearchIn].
func (v *Vault) SearchNear(ctx context.Context, roots []string) {
	v.searching.Lock()
	defer v.searching.Unlock()
	if !v.searchedNear {
		v.read(v.filesBelow(ctx, roots, nearDirs))
		v.searchedNear = ctx.Err() == nil
	}
}

// SearchIn adds the credentials of the files in some directories, in those that a command line names outside
// the directory that it starts in, and anywhere below some trees, which together cover the roots. It is complete unless ctx ends.
func (v *Vault) SearchIn(ctx context.Context, start, line string, dirs, trees []string) {
	v.searching.Lock()
	defer v.searching.Unlock()
	v.read(slices.Concat(v.filesIn(ctx, slices.Concat(dirs, dirsNamed(start, line))), v.filesBelow(ctx, trees, -1)))
	v.searchedNear = v.searchedNear || ctx.Err() == nil
}

// Refresh reads the files that searches have found again, if they have changed.
func (v *Vault) Refresh() {
	v.searching.Lock()
	defer v.searching.Unlock()
	v.read(nil)
}

// Configs lists the configs of package managers and git in which the searches have found credentials. The caller must not change it.
func (v *Vault) Configs() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.configs
}

// read takes in more files, and blanks what is new in any. A file that is gone stays known, since editors save by replacing.
func (v *Vault) read(more []string, found ...secret.Set) {
	if v.files == nil {
		v.files = map[string]file{}
		found = append(found, secret.Set{}.WithFound(strings.Join(os.Environ(), "\n"), ""))
		more = append(more, secret.Configs()...)
	}
	for _, path := range more {
		if _, known := v.files[path]; !known {
			v.files[path] = file{}
		}
	}
	var configs []string
	for path, known := range v.files {
		if info, err := os.Stat(path); err == nil && (info.Size() != known.size || !info.ModTime().Equal(known.modified)) {
			secrets := secret.Set{}.WithFound(secret.ReadSettings(path), examplesBeside(path))
			known = file{size: info.Size(), modified: info.ModTime(), withheld: secret.IsConfig(path) && !secrets.IsEmpty()}
			v.files[path] = known
			found = append(found, secrets)
		}
		if known.withheld {
			configs = append(configs, path)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.blanked = v.blanked.Union(found...)
	v.configs = configs
}

// filesIn lists the .env files and configs that each of the directories has itself.
func (v *Vault) filesIn(ctx context.Context, dirs []string) []string {
	return v.filesBelow(ctx, dirs, len(dirs))
}

// filesBelow lists the .env files and configs in the nearest limit directories, or in all if that is negative.
func (v *Vault) filesBelow(ctx context.Context, trees []string, limit int) (files []string) {
	if v.dirs == nil {
		v.dirs = dircache.New(secret.LeadsToFile)
	}
	dirs := slices.Clone(trees)
	for i := 0; i < len(dirs) && ctx.Err() == nil; i++ {
		listing, _ := v.dirs.List(dirs[i], -1) // what can't be listed, no tool can search either
		if slices.ContainsFunc(listing.Entries, func(entry os.DirEntry) bool { return secret.StartsConfig(entry.Name()) }) {
			files = append(files, secret.ConfigsIn(dirs[i])...)
		}
		for _, entry := range listing.Entries {
			switch name := entry.Name(); {
			case entry.IsDir():
				isKernels := dirs[i] == "/" && (name == "proc" || name == "sys" || name == "dev")
				if (limit < 0 || len(dirs) < limit) && !secret.IsForeign(name) && !isKernels {
					dirs = append(dirs, filepath.Join(dirs[i], name))
				}
			case secret.IsSettingsFile(name) && !secret.IsExample(name):
				files = append(files, filepath.Join(dirs[i], name))
			}
		}
	}
	return files
}

// dirsAbove lists the directories between each root and the top of its repository.
func dirsAbove(roots []string) (dirs []string) {
	for _, root := range roots {
		if top, found := paths.Repository(root); found && top != root {
			dirs = append(dirs, paths.Descent(top, filepath.Dir(root))...)
		}
	}
	return dirs
}

// examplesBeside returns the text of the examples that a file may have been copied from.
func examplesBeside(file string) string {
	if !secret.IsSettingsFile(filepath.Base(file)) {
		return ""
	}
	var examples strings.Builder
	entries, _ := os.ReadDir(filepath.Dir(file))
	for _, entry := range entries {
		if name := entry.Name(); secret.IsSettingsFile(name) && secret.IsExample(name) {
			examples.WriteString(secret.ReadSettings(filepath.Join(filepath.Dir(file), name)) + "\n")
		}
	}
	return examples.String()
}
