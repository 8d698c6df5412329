package jsonio

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriterSuppliesCommas(t *testing.T) {
	var w Writer
	w.Object(func() {
		w.Field("a", "[")
		w.Optional("b", "")
		w.Key("c").Array(func() {
			w.Int(1)
			w.Object(func() {})
			w.Base64("p,", []byte("png"))
		})
	})
	assert.JSONEq(t, `{"a":"[","c":[1,{},"p,cG5n"]}`, string(w.Bytes()))
}

func TestLooseTakesAnyType(t *testing.T) {
	var values []Loose
	require.NoError(t, json.Unmarshal([]byte(`["a\n",null,4,{"b":1}]`), &values))
	assert.Equal(t, []Loose{"a\n", "", "4", `{"b":1}`}, values)
}

func TestIsWantsOneWholeValue(t *testing.T) {
	for text, want := range map[string]bool{`{"a": -1.5}`: true, `{}`: true, `{"a":`: false, `{}{}`: false, `[]`: false, ``: false} {
		assert.Equal(t, want, Is('{', text), text)
	}
}

func FuzzWriter(f *testing.F) {
	f.Add("plain text, \"quoted\" \\ \n\t\x00\x1f\x7f é 世界 \xff\xe4\xb8 \uFFFD and eight more bytes")
	f.Fuzz(func(t *testing.T, text string) {
		var w Writer
		w.String(text)
		var got string
		require.True(t, utf8.Valid(w.Bytes()))
		require.NoError(t, json.Unmarshal(w.Bytes(), &got))
		require.Equal(t, string([]rune(text)), got)
	})
}

func TestEndlessNestingIsRefused(t *testing.T) {
	var value struct{}
	require.ErrorContains(t, Unmarshal([]byte(`{"a":`+strings.Repeat("[", 32<<20)), &value), "nested too deeply")
}
