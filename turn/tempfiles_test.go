package turn_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

// movedFiles keeps in one directory what the model names in another.
type movedFiles struct{ named, kept string }

func (m movedFiles) Open(context.Context, turn.Workspace) (turn.Features, error) {
	return turn.Features{TempFiles: m}, nil
}

func (m movedFiles) Locate(_ *turn.Env, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, m.named)
	return m.kept + rest, ok
}

func (m movedFiles) Name(actual string) (string, bool) {
	rest, ok := strings.CutPrefix(actual, m.kept)
	return m.named + rest, ok
}

func TestTemporaryFilesAreAsFreeAsTheRoots(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	files := movedFiles{named: filepath.Join(dir, "named"), kept: filepath.Join(dir, "kept")}
	probe := tool("probe", func(ctx context.Context, env *turn.Env) (string, error) {
		path, err := env.Resolve(filepath.Join(files.named, "a"))
		assert.NoError(t, err)
		assert.Equal(t, filepath.Join(files.kept, "a"), path)
		assert.Equal(t, filepath.Join(files.named, "a"), env.Name(path))
		assert.NoError(t, env.Approve(ctx, "Write", turn.Access{Effect: turn.EffectWrite, Target: path}))
		assert.Error(t, env.Approve(ctx, "Write", turn.Access{Effect: turn.EffectWrite, Target: filepath.Join(dir, "other")}))
		return "probed", nil
	})
	model := acptest.NewModel(acptest.Call("probe", "{}"))
	newHost(t, &turn.Agent{Model: model, Mode: turn.ModeAuto, Tools: []turn.Tool{probe}, Extensions: []turn.Extension{files}}).say("go")
	assert.Contains(t, lastSent(model), "probed")
}
