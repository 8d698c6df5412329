package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

var errBadRef = errors.New("the reference names no kept content")

// keep holds the contents that a session's log refers to. Unlike the copies of the project, they last as long as the log.
// A reference is "offset/length/key", where the key is the session's: a fork's log refers to its parent's contents.
type keep struct {
	folder folder
	limit  int64
	pack   *pack // nil until it is needed
	refs   map[[sha256.Size]byte]string
}

// add copies a blob from another pack, and returns its reference. No content needs none.
func (k *keep) add(from *pack, b blob) (string, error) {
	if ref, known := k.refs[b.sum]; known || b.length == 0 {
		return ref, nil
	}
	if k.pack == nil {
		file, err := k.folder.open(keptName)
		if err != nil {
			return "", errNoRoom
		}
		k.pack, err = newPack(file, k.limit)
		if err != nil {
			return "", errNoRoom
		}
		k.refs = make(map[[sha256.Size]byte]string)
	}
	buffer, _ := buffers.Get().(*[copyBytes]byte)
	defer buffers.Put(buffer)
	added, err := k.pack.add(from.open(b), b.length, buffer[:])
	if err != nil {
		return "", err
	}
	if added.sum != b.sum {
		return "", errDamaged
	}
	k.refs[b.sum] = fmt.Sprintf("%d/%d/%s", added.offset, added.length, k.folder.key)
	return k.refs[b.sum], nil
}

// read returns what a reference names. The caller has the sum to check it by.
func (k *keep) read(ref string) ([]byte, error) {
	b, key, err := parseRef(ref)
	if err != nil {
		return nil, err
	}
	var file *os.File
	switch {
	case key == k.folder.key && k.pack != nil:
		file = k.pack.file
	case k.folder.parent == "":
		return nil, errBadRef
	default:
		file, err = os.Open(filepath.Join(k.folder.parent, key, keptName))
		if err != nil {
			return nil, err
		}
		defer file.Close()
	}
	content := make([]byte, b.length)
	_, err = io.ReadFull(io.NewSectionReader(file, b.offset, b.length), content)
	return content, err
}

func parseRef(ref string) (b blob, key string, err error) {
	parts := strings.Split(ref, "/")
	if len(parts) != 3 || !filepath.IsLocal(parts[2]) {
		return blob{}, "", errBadRef
	}
	offset, badOffset := strconv.ParseUint(parts[0], 10, 62)
	length, badLength := strconv.ParseUint(parts[1], 10, 62)
	if badOffset != nil || badLength != nil || length > MaxFileBytes {
		return blob{}, "", errBadRef
	}
	return blob{offset: int64(offset), length: int64(length)}, parts[2], nil
}

func (k *keep) close() {
	if k.pack != nil {
		_ = k.pack.file.Close()
		k.pack = nil
		k.refs = nil
	}
}
