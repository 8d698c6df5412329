package wire_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// measure reads one value with the standard tokenizer. An empty list counts as one item, as it does for a Limit.
func measure(decoder *json.Decoder) (exact wire.Limit) {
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
	return wire.Limit{Items: max(exact.Items, 1), Depth: exact.Depth + 1}
}

func FuzzLimitAgreesWithTheTokenizer(f *testing.F) {
	for _, seed := range []string{`[1,[2,{"a":[],"b":"[{,"}]]`, `{"\\":"\",[","c":{}}`, `"]"`, `[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !json.Valid(data) {
			assert.NotPanics(t, func() { _ = wire.Limit{Items: 9, Depth: 9}.Check(data) })
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		exact := measure(decoder)
		require.NoError(t, exact.Check(data))
		assert.ErrorContains(t, wire.Limit{Items: exact.Items - 1, Depth: exact.Depth}.Check(data), "items")
		assert.ErrorContains(t, wire.Limit{Items: exact.Items, Depth: exact.Depth - 1}.Check(data), "deep")
	})
}
