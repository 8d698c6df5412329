package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
)

// A session's copy that has no work left becomes its project's spare, from which the next is made: see [clone.Layout.Leave].
// Spares lie in sparesDir of [Options.Dir]. Each is named after its project and the session that left it, and goes with that.
const (
	sparesDir = "spare-copies"
	// maxSpares is how many projects can have one, and spareLife how long one waits to be used.
	maxSpares = 3
	spareLife = 7 * 24 * time.Hour
)

// spare is the path of one.
type spare string

// keyOf has no plus in it, and is short whatever the text.
func keyOf(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

func sparePrefix(tops []string) string { return keyOf(strings.Join(tops, "\x00")) + "+" }

func (s spare) isOf(tops []string) bool {
	return strings.HasPrefix(filepath.Base(string(s)), sparePrefix(tops))
}

func (s spare) wasLeftBy(session string) bool {
	return strings.HasSuffix(string(s), "+"+keyOf(session))
}

// sweepSpares discards those in dir that have expired, are too many, or have a newer one of their project. It returns the others.
func sweepSpares(dir string) (kept []spare) {
	entries, _ := os.ReadDir(filepath.Join(dir, sparesDir)) // without it there are none
	var all []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	seen := make(map[string]bool)
	for _, info := range all {
		path := filepath.Join(dir, sparesDir, info.Name())
		project, _, _ := strings.Cut(info.Name(), "+")
		if seen[project] || len(kept) == maxSpares || time.Since(info.ModTime()) > spareLife {
			discard(dir, path)
			continue
		}
		seen[project] = true
		kept = append(kept, spare(path))
	}
	return kept
}

// useSpare has a copy of tops start from the spare that dir has for it, if any.
func useSpare(what *clone.Options, dir string, tops []string) {
	spares := sweepSpares(dir)
	if i := slices.IndexFunc(spares, func(s spare) bool { return s.isOf(tops) }); i >= 0 {
		what.Spare = string(spares[i])
		what.Discard = func(path string) { discard(dir, path) }
	}
}

// reclaim returns when the spares in dir are gone, and all that was being removed in the background.
// It reports no error, since the copy that needs the room says if there is still too little.
func reclaim(dir string) {
	_ = removeSpares(dir, func(spare) bool { return true })
	entries, _ := os.ReadDir(filepath.Join(dir, copiesDir))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), trashPrefix) {
			_ = clone.Remove(filepath.Join(dir, copiesDir, entry.Name()))
		}
	}
}

// leaveSpare makes a spare of a retired copy's files, and reports whether it could.
func (c *Copy) leaveSpare() bool {
	dir := c.record.options.Dir
	defer sweepSpares(dir)
	return c.layout.Leave(filepath.Join(dir, sparesDir, sparePrefix(c.layout.Tops)+keyOf(c.manifest.Session))) == nil
}

// removeSpares returns when the chosen ones are gone. Each is moved away first, or else a copy could take
// it meanwhile, and the removal would go on in that copy.
func removeSpares(dir string, chosen func(spare) bool) (err error) {
	for _, s := range sweepSpares(dir) {
		if !chosen(s) {
			continue
		}
		trash := newTrash(dir)
		if moveErr := os.Rename(string(s), trash); !errors.Is(moveErr, fs.ErrNotExist) { // or a copy was quicker
			err = errors.Join(err, moveErr, clone.Remove(trash))
		}
	}
	_ = os.Remove(filepath.Join(dir, sparesDir)) // if that was the last
	return err
}
