package restore

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/text"
)

// Editor reads and writes the text that an editor holds, which may not be saved. A nil function is one that it doesn't offer.
type Editor struct {
	Read  func(ctx context.Context, path string) (string, error)
	Write func(ctx context.Context, path, text string) error
}

// moveInEditor deals with a file whose text in the editor is not that on disk.
// It reports whether it has, in which case the disk is to be left as it is.
func (m *move) moveInEditor(ctx context.Context, c *chain, onDisk file, trip route) (bool, error) {
	buffer, differs := m.readBuffer(ctx, onDisk)
	if !differs {
		return false, nil
	}
	inEditor := c.travel(state{exists: true, sum: checksum(buffer)}, m.way)
	if inEditor.stopped != nil {
		return true, errUnsaved
	}
	// An editor that doesn't save has the turn's text in its buffer, and the disk is as some turn found it.
	behind := trip.stopped == nil && trip.end.matches(onDisk.state) || trip.stopped != nil && m.wasFound(onDisk)
	if !behind || !inEditor.end.exists || m.Editor.Write == nil {
		return false, nil
	}
	wanted, err := inEditor.content(buffer, m.Kept)
	if err != nil || slices.Equal(wanted, buffer) {
		return false, err
	}
	return true, m.Editor.Write(ctx, c.path, string(wanted))
}

// readBuffer returns the editor's text if that differs from the disk by more than editors normalise.
func (m *move) readBuffer(ctx context.Context, onDisk file) ([]byte, bool) {
	if m.Editor.Read == nil || !onDisk.mode.IsRegular() || len(onDisk.content) > maxEditorBytes || !utf8.Valid(onDisk.content) {
		return nil, false
	}
	buffer, err := m.Editor.Read(ctx, onDisk.path)
	if err != nil || normalised(buffer) == normalised(string(onDisk.content)) {
		return nil, false
	}
	return []byte(buffer), true
}

// wasFound reports whether any change of the session began from the file as it is.
func (m *move) wasFound(onDisk file) bool {
	return slices.ContainsFunc(m.Events(), func(e history.Event) bool {
		return e.Change != nil && e.Change.Path == onDisk.path && stepOf(*e.Change, Forward).from.matches(onDisk.state)
	})
}

func normalised(content string) string {
	return strings.TrimRight(strings.ReplaceAll(text.TrimBOM(content), "\r\n", "\n"), "\n")
}
