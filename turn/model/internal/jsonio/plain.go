package jsonio

import (
	"math/bits"
	"unicode/utf8"
)

// plainRun counts the leading bytes of text that are ASCII and stand for themselves in a JSON string.
func plainRun[T string | []byte](text T) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		b := text[n : n+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A subtraction sets the high bit of each byte that it wraps. Its borrow disturbs later bytes only.
		control, quote, backslash := word-ones*' ', (word^ones*'"')-ones, (word^ones*'\\')-ones
		if special := (word | control | quote | backslash) & highs; special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] < utf8.RuneSelf && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
