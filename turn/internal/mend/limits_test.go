package mend

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func listOf(items int) string { return "[" + strings.Repeat("1,", items-1) + "1]" }

func TestArgumentsOfTooManyValuesAreRefusedUndecoded(t *testing.T) {
	_, err := Object(`{"a":` + listOf(argumentsLimit.Items-1) + `}`)
	require.NoError(t, err)

	long := `{"a":` + listOf(argumentsLimit.Items) + `}`
	for _, text := range []string{long, strconv.Quote(long), "```json\n" + long + "\n```"} {
		_, err := Object(text)
		assert.EqualError(t, err, "the call has more than 100000 items; make smaller ones")
	}
	_, err = Object(`{"a":` + strings.Repeat("[", argumentsLimit.Depth))
	assert.EqualError(t, err, "the call nests more than 100 deep; make smaller ones")
}

func TestALongListInAStringStaysAString(t *testing.T) {
	schema := &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"a": {Type: "array"}}}
	text := `{"a":"` + listOf(argumentsLimit.Items+1) + `"}`
	mended, err := Arguments("tool", schema, text)
	require.NoError(t, err)
	assert.True(t, mended == text)
}
