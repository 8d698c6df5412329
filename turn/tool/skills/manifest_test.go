package skills

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var headers = map[string]header{
	"name: deploy\ndescription: Ship it\nmetadata:\n  name: other": {Name: "deploy", Description: "Ship it"},
	"description: Ship it":                                  {Name: "folder", Description: "Ship it"},
	"name: a/b\ndescription: 'It''s: here' # why":           {Name: "folder", Description: "It's: here"},
	"Name: Deploy App\nDescription: Ship\u200B it":          {Name: "deploy-app", Description: "Ship it"},
	"description: >\n  Ship\n  it\nname: 2048":              {Name: "2048", Description: "Ship it"},
	"description: Use when: asked\n  or: told\nname: \"x\"": {Name: "x", Description: "Use when: asked or: told"},
	"name:x\ndescription:`make` it\nand wait":               {Name: "x", Description: "`make` it and wait"},
	"description: \"Ship\" it\n# why":                       {Name: "folder", Description: `"Ship" it`},
	"description: |\n  Ship\nargument-hint: [env] [tag]\ndisable-model-invocation: true": {
		Name: "folder", Description: "Ship", Hint: "[env] [tag]", UserOnly: true,
	},
}

func TestHeadersAreReadAsTheirWritersMeantThem(t *testing.T) {
	for source, want := range headers {
		got, body, err := parseManifest("\n--- \n"+source+"\n---\nStep\n---\nMore", "folder")
		require.NoError(t, err, source)
		require.Equal(t, want, got)
		require.Equal(t, "Step\n---\nMore", body)
	}
}

func TestAMalformedManifestSaysWhatItLacks(t *testing.T) {
	for text, want := range map[string]string{
		"": "must start with", "# Title": "must start with", "---\nname: x": "no closing line",
		"---\nname: x\n---": "no `description:`", "---\ndescription: x\n---": "needs a `name:`",
	} {
		_, _, err := parseManifest(text, "a/b")
		require.ErrorContains(t, err, want)
	}
}

func TestACancelledWriterWritesNothing(t *testing.T) {
	e := &Extension{Dir: t.TempDir()}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, e.create(ctx, "late", "text"), context.Canceled)
	require.ErrorIs(t, revision{skill: &skill{path: filepath.Join(e.Dir, manifestName)}}.write(ctx), context.Canceled)
	written, err := os.ReadDir(e.Dir)
	require.NoError(t, err)
	require.Empty(t, written)
}

func FuzzAParsedManifestSurvivesBeingWrittenAgain(f *testing.F) {
	for source := range headers {
		f.Add("---\n" + source + "\n---\nBody")
	}
	f.Fuzz(func(t *testing.T, text string) {
		h, body, err := parseManifest(text, "folder")
		if err != nil || len(h.Description) > maxDescription {
			return
		}
		require.NotContains(t, h.Name+h.Description, "\n")
		require.NotContains(t, h.Name, "/")
		written, err := formatManifest(h.Name, h.Description, body)
		require.NoError(t, err)
		again, bodyAgain, err := parseManifest(written, "other")
		require.NoError(t, err)
		require.Equal(t, []string{h.Name, h.Description, body}, []string{again.Name, again.Description, bodyAgain})
	})
}
