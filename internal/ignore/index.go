package ignore

import (
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/gitdir"
)

const (
	// maxIndexBytes bounds both an index and the paths in it. It is about a million files.
	maxIndexBytes = 128 << 20

	indexHeaderBytes = 12
	// entryStatBytes is what an entry starts with: times, device, mode, owner and size.
	entryStatBytes = 40
	// extendedFlag says that an entry has two more bytes of flags.
	extendedFlag = 0x4000
)

// tracked is the sorted paths that a repository tracks, from its root, with slashes.
type tracked []string

// covers reports whether path is tracked, or is a directory in which something is.
func (t tracked) covers(path string) bool {
	if _, found := slices.BinarySearch(t, path); found {
		return true
	}
	i, _ := slices.BinarySearch(t, path+"/")
	return i < len(t) && strings.HasPrefix(t[i], path+"/")
}

// readTracked reads git's index. Asking git would run whatever program the repository's config names.
// Of an index that is damaged or of an unknown version, it returns what it understood.
func readTracked(gitDir string) tracked {
	hashBytes := 20
	if setting(read(filepath.Join(gitdir.Common(gitDir), "config")), "extensions", "objectformat") == "sha256" {
		hashBytes = 32
	}
	entries := func(name string) ([]string, string) {
		data, _, _ := disk.ReadHead(filepath.Join(gitDir, name), maxIndexBytes)
		return parseIndex(string(data), hashBytes)
	}
	paths, rest := entries("index")
	// A split index holds only the latest changes, and names the rest by its hash.
	if link := extension(rest, "link"); len(link) >= hashBytes {
		shared, _ := entries("sharedindex." + hex.EncodeToString([]byte(link[:hashBytes])))
		paths = append(paths, shared...)
	}
	slices.Sort(paths)
	return paths
}

// parseIndex returns the paths in an index of version 2, 3 or 4, and what follows them. See gitformat-index(5).
func parseIndex(data string, hashBytes int) (paths []string, rest string) {
	if len(data) < indexHeaderBytes || !strings.HasPrefix(data, "DIRC") {
		return nil, ""
	}
	version := binary.BigEndian.Uint32([]byte(data[4:8]))
	count := binary.BigEndian.Uint32([]byte(data[8:12]))
	if version < 2 || version > 4 {
		return nil, ""
	}
	rest = data[indexHeaderBytes:]
	previous := ""
	total := 0
	for range count {
		path, size := parseEntry(rest, hashBytes, version == 4, previous)
		total += len(path)
		if size == 0 || size > len(rest) || total > maxIndexBytes {
			return paths, ""
		}
		paths = append(paths, path)
		previous = path
		rest = rest[size:]
	}
	return paths, rest
}

// parseEntry returns the path and size of the entry that data starts with. The size is zero if it is damaged.
func parseEntry(data string, hashBytes int, compressed bool, previous string) (path string, size int) {
	size = entryStatBytes + hashBytes + 2
	if len(data) < size+2 {
		return "", 0
	}
	if binary.BigEndian.Uint16([]byte(data[size-2:size]))&extendedFlag != 0 {
		size += 2
	}
	if !compressed {
		path, _, _ = strings.Cut(data[size:], "\x00")
		return path, (size + len(path) + 8) &^ 7 // zeros pad it to a multiple of eight
	}
	// The path is the previous one, less some bytes at its end, and plus others.
	dropped := -1
	for more := true; more; size++ {
		if size == len(data) || dropped > len(previous) {
			return "", 0
		}
		dropped = (dropped+1)<<7 | int(data[size]&0x7F)
		more = data[size]&0x80 != 0
	}
	if dropped > len(previous) {
		return "", 0
	}
	added, _, _ := strings.Cut(data[size:], "\x00")
	return previous[:len(previous)-dropped] + added, size + len(added) + 1
}

// extension returns the content of one of the sections that follow an index's entries.
func extension(sections, name string) string {
	for len(sections) >= 8 {
		size := binary.BigEndian.Uint32([]byte(sections[4:8]))
		if uint64(size) > uint64(len(sections)-8) {
			break
		}
		if sections[:4] == name {
			return sections[8 : 8+size]
		}
		sections = sections[8+size:]
	}
	return ""
}
