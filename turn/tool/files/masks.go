package files

import (
	"fmt"
	"strings"
)

// A model reads these in place of text that is in the file.
const (
	secretMask = "[secret]"
	clipMask   = "[… "
)

// checkMasks refuses a rewrite that would save a mask over the text that it stood for.
func checkMasks(before, after string) error {
	for line := range strings.Lines(after) {
		head, _, secret := strings.Cut(line, secretMask)
		if !secret {
			head, _, _ = strings.Cut(line, clipMask)
		}
		if head != line && masksALine(before, after, head) {
			return fmt.Errorf("nothing was written: the line that starts %.40q was shown to you only in part, "+
				"and writing it back would lose the rest. Use edit_file for what should change", line)
		}
	}
	return nil
}

// masksALine reports whether before has a line that goes on from head and would be lost,
// and none that has a mask of its own there.
func masksALine(before, after, head string) (masked bool) {
	for line := range strings.Lines(before) {
		rest, starts := strings.CutPrefix(line, head)
		if starts && (strings.HasPrefix(rest, secretMask) || strings.HasPrefix(rest, clipMask)) {
			return false
		}
		masked = masked || starts && strings.TrimSpace(rest) != "" && !strings.Contains(after, strings.TrimSpace(line))
	}
	return masked
}
