package arguments_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/turn/tool/internal/arguments"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type input struct {
	Text    string  `json:"text"`
	Count   *int    `json:"count"`
	Seconds float64 `json:"seconds"`
	All     bool    `json:"all"`
}

func TestSloppyInputIsTakenForWhatItPlainlyMeans(t *testing.T) {
	for raw, want := range map[string]input{
		`{"text":"2.0","count":"2","seconds":" 1.5","all":"True"}`: {"2.0", new(2), 1.5, true},
		`{"Count":2.0,"seconds":"","all":"null"}`:                  {Count: new(2)},
		`{"text":" <a> ","description":"why","other":null}`:        {Text: " <a> "},
	} {
		got, err := arguments.Decode[input]([]byte(raw))
		require.NoError(t, err, raw)
		assert.Equal(t, want, got)
	}
}

func TestWhatWouldBeAGuessIsRefused(t *testing.T) {
	for raw, want := range map[string]string{
		`{"workdir":"src"}`: `no parameter "workdir"; the parameters are text, count, seconds, all`,
		`{"count":2.5}`:     "count must be an integer",
		`{"seconds":"NaN"}`: "seconds must be a number",
		`{"all":"maybe"}`:   "all must be true or false",
		`[]`:                "not a valid JSON object",
	} {
		_, err := arguments.Decode[input]([]byte(raw))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"text":"a","count":"1e2","all":"false"}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		first, err := arguments.Decode[input](raw)
		if err != nil {
			return
		}
		encoded, err := json.Marshal(first)
		require.NoError(t, err)
		again, err := arguments.Decode[input](encoded)
		require.NoError(t, err)
		require.Equal(t, first.Text, again.Text)
		require.Equal(t, first.All, again.All)
	})
}
