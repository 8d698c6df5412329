package sandbox

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASetPastItsLimitIsDropped(t *testing.T) {
	set := t.TempDir()
	o := overlay{Path: rawPath(t.TempDir()), Work: rawPath(set + "/a")}
	require.NoError(t, makeDir(o.upper()))
	require.NoError(t, os.WriteFile(o.upper()+"/download", make([]byte, 64<<10), 0o600))
	tidySet(set, []overlay{o}, 1<<20)
	assert.FileExists(t, o.upper()+"/download")
	tidySet(set, []overlay{o}, 1)
	assert.NoDirExists(t, string(o.Work))
}

func TestATidySetHasNothingThatItsOwnerCannotEnter(t *testing.T) {
	set := t.TempDir()
	o := overlay{Path: rawPath(t.TempDir()), Work: rawPath(set + "/cache")}
	require.NoError(t, errors.Join(makeFile(o.upper()+"/download"), makeDir(set+"/cache/work"), os.Mkdir(set+"/cache/work/work", 0)))
	tidySet(set, []overlay{o}, maxKeptBytes)
	assert.FileExists(t, o.upper()+"/download")
	assert.NoDirExists(t, set+"/cache/work")
}
