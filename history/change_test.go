package history_test

import (
	"encoding/json"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func TestFileChangeKeepsOnlyWhatDiffers(t *testing.T) {
	before, after := []byte("one two three"), []byte("one 2 three")
	change := history.NewFileChange("/a", before, after)
	clear(before)
	clear(after)
	assert.Equal(t, 4, change.Offset)
	assert.Equal(t, "two", string(change.Removed))
	assert.Equal(t, "2", string(change.Inserted))
}

func TestFileChangeRefusesAFileThatChangedElsewhere(t *testing.T) {
	change := history.NewFileChange("/a", []byte("one two three"), []byte("one 2 three"))
	for _, content := range []string{"one 2 threE", "one two threE", ""} {
		_, reverted := change.Revert([]byte(content))
		_, applied := change.Apply([]byte(content))
		assert.False(t, reverted || applied, content)
	}
}

func TestFileChangeSurvivesJSONWithANameThatIsNotUTF8(t *testing.T) {
	change := history.NewFileChange("/caf\xe9", []byte("target"), nil)
	change.Inserted = nil
	change.Deleted = true
	change.Modes = &history.FileModes{Before: fs.ModeSymlink}
	encoded, err := json.Marshal(change)
	require.NoError(t, err)
	var decoded history.FileChange
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	assert.Equal(t, change, decoded)
}

func TestFileChangeOfAFileToolIsStoredAsInTheFirstRelease(t *testing.T) {
	const stored = `{"path":"/d/a","created":true,"dirs":["/d"],"perm":438,"offset":0,"inserted":"eA==","before_sum":"AQ==","after_sum":"Ag=="}`
	var change history.FileChange
	require.NoError(t, json.Unmarshal([]byte(stored), &change))
	assert.Equal(t, history.FileChange{
		Path: "/d/a", Created: true, Dirs: []string{"/d"}, Perm: 0o666, Inserted: []byte("x"), BeforeSum: []byte{1}, AfterSum: []byte{2},
	}, change)
	encoded, err := json.Marshal(change)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(encoded))
}

func FuzzFileChange(f *testing.F) {
	for _, pair := range [][2]string{{"", ""}, {"", "new"}, {"aa", "aaa"}, {"abab", "ab"}, {"a\r\n\x00\xff", "a\n\x00\xff"}} {
		f.Add([]byte(pair[0]), []byte(pair[1]))
	}
	f.Fuzz(func(t *testing.T, before, after []byte) {
		change := history.NewFileChange("/a", before, after)
		reverted, ok := change.Revert(after)
		require.True(t, ok)
		require.Equal(t, string(before), string(reverted))
		applied, ok := change.Apply(before)
		require.True(t, ok)
		require.Equal(t, string(after), string(applied))
	})
}
