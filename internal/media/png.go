package media

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// withoutDamagedExtras drops a PNG's optional chunks, such as a colour profile, whose checksums are wrong.
// Browsers and libpng pass over those, so such files are about, and Go's decoder refuses them.
func withoutDamagedExtras(file []byte) []byte {
	const (
		signatureBytes = 8
		frameBytes     = 12   // a chunk's length, type and checksum
		optionalBit    = 0x20 // in the first letter of its type
	)
	if len(file) < signatureBytes {
		return file
	}
	kept := slices.Clone(file[:signatureBytes])
	rest := file[signatureBytes:]
	for len(rest) >= frameBytes {
		length := int64(binary.BigEndian.Uint32(rest)) + frameBytes
		if length > int64(len(rest)) {
			break
		}
		chunk := rest[:length]
		intact := crc32.ChecksumIEEE(chunk[4:length-4]) == binary.BigEndian.Uint32(chunk[length-4:])
		if intact || chunk[4]&optionalBit == 0 {
			kept = append(kept, chunk...)
		}
		rest = rest[length:]
	}
	return append(kept, rest...)
}
