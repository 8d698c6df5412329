// Package gitindex reads git's index, of version 2, 3 or 4. See gitformat-index(5).
package gitindex

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"strings"
)

const (
	// MaxBytes bounds both an index and the paths in it. It is about a million files.
	MaxBytes = 128 << 20

	indexHeaderBytes = 12
	// entryStatBytes is what an entry starts with: times, device, mode, owner and size.
	entryStatBytes = 40
	// extendedFlag says that an entry has two more bytes of flags.
	extendedFlag = 0x4000
)

// Parse calls visit with each entry's path and bytes, and returns the extensions that follow the entries.
// hashBytes is the size of an object's name. At a damaged entry it stops, and reports false.
func Parse(data string, hashBytes int, visit func(path, entry string)) (extensions string, whole bool) {
	if len(data) < indexHeaderBytes || !strings.HasPrefix(data, "DIRC") {
		return "", false
	}
	version := binary.BigEndian.Uint32([]byte(data[4:8]))
	count := binary.BigEndian.Uint32([]byte(data[8:12]))
	if version < 2 || version > 4 {
		return "", false
	}
	rest := data[indexHeaderBytes:]
	previous := ""
	total := 0
	for range count {
		path, size := parseEntry(rest, hashBytes, version == 4, previous)
		total += len(path)
		if size == 0 || size > len(rest) || total > MaxBytes {
			return "", false
		}
		visit(path, rest[:size])
		previous = path
		rest = rest[size:]
	}
	return rest, true
}

// Object returns the name of an entry's object.
func Object(entry string, hashBytes int) string {
	return hex.EncodeToString([]byte(entry[entryStatBytes:][:hashBytes]))
}

// Same reports whether two indexes stage the same things. They may differ in what git
// has cached of the files, which even git status rewrites.
func Same(a, b []byte, hashBytes int) bool {
	staged := func(index []byte) (sum [sha256.Size]byte, whole bool) {
		hash := sha256.New()
		extensions, whole := Parse(string(index), hashBytes, func(path, entry string) {
			const modeAt = 24
			flagsEnd := entryStatBytes + hashBytes + 2
			if entry[flagsEnd-2]&(extendedFlag>>8) != 0 {
				flagsEnd += 2
			}
			for _, part := range []string{entry[modeAt : modeAt+4], entry[entryStatBytes:flagsEnd], path, "\x00"} {
				_, _ = io.WriteString(hash, part)
			}
		})
		_, _ = io.WriteString(hash, Extension(extensions, "link")) // where a split index has the rest
		return [sha256.Size]byte(hash.Sum(nil)), whole
	}
	one, oneWhole := staged(a)
	other, otherWhole := staged(b)
	return oneWhole && otherWhole && one == other || string(a) == string(b)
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

// Extension returns the content of one of the sections that follow an index's entries.
func Extension(sections, name string) string {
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
