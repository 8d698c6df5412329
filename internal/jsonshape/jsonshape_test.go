package jsonshape

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// measure reads one value with the standard tokenizer. An empty list counts as one item, as it does for a Limit.
func measure(decoder *json.Decoder) (exact Limit) {
	open, _ := decoder.Token()
	if open != json.Delim('[') && open != json.Delim('{') {
		return exact
	}
	for decoder.More() {
		if open == json.Delim('{') {
			_, _ = decoder.Token()
		}
		inner := measure(decoder)
		exact.Items += 1 + inner.Items
		exact.Depth = max(exact.Depth, inner.Depth)
	}
	_, _ = decoder.Token()
	return Limit{Items: max(exact.Items, 1), Depth: exact.Depth + 1}
}

func FuzzCountsAgreeWithTheTokenizerInAnyPieces(f *testing.F) {
	for _, seed := range []string{`[1,[2,{"a":[],"b":"[{,"}]]`, `{"\\":"\",[","c":{}}`, `"]"`, `[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if !json.Valid(data) {
			assert.NotPanics(t, func() { _ = Limit{Items: 9, Depth: 9}.Check(data) })
			return
		}
		exact := measure(decoder)
		counter := Counter{Limit: exact}
		for i := range data {
			assert.NoError(t, counter.Add(data[i:i+1]))
		}
		assert.ErrorContains(t, Limit{Items: exact.Items - 1, Depth: exact.Depth}.Check(data), "items")
		if exact.Depth > 0 {
			assert.ErrorContains(t, Limit{Items: exact.Items, Depth: exact.Depth - 1}.Check(data), "deep")
		}
	})
}
