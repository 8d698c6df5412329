package lsp

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMessageOfTooManyValuesIsRefusedUndecoded(t *testing.T) {
	err := decode([]byte("["+strings.Repeat("{},", messageLimit.Items)+"{}]"), new(json.RawMessage))
	assert.EqualError(t, err, "it sent too large a message: it has more than 1000000 items")
}

func TestErrorsAreKeptUpToATotalUntilSomeAreMended(t *testing.T) {
	const fitting = maxErrors / maxErrorsPerFile
	r := newReports()
	dir := t.TempDir()
	publish := func(file, count int) {
		r.publish(publishParams{URI: toURI(filepath.Join(dir, strconv.Itoa(file))), Diagnostics: make([]diagnostic, count)})
	}
	for file := range fitting + 1 {
		publish(file, maxErrorsPerFile)
	}
	assert.Len(t, r.conclude(), fitting)
	publish(0, 1)
	publish(fitting, 1)
	assert.Len(t, r.conclude(), fitting+1)
}
