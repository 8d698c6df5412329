package input

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type embedded struct {
	Inner string `json:"inner" enum:"a,b" jsonschema:"a \"quoted\" <word>"`
}

type everyKind struct {
	embedded
	Small  int8             `json:"small"`
	Count  uint             `json:"count,omitempty"`
	Maybe  *float64         `json:"maybe"`
	Pair   [2]bool          `json:"pair"`
	Rows   []embedded       `json:"rows"`
	Named  map[string][]int `json:"named"`
	When   time.Time        `json:"when"`
	Bytes  []byte           `json:"bytes"`
	Free   any              `json:"free"`
	Nested struct{}         `json:"nested"`
}

func TestSchemaIsWrittenAsTheLibraryWouldWriteIt(t *testing.T) {
	described, err := For[everyKind]()
	require.NoError(t, err)
	want, err := json.Marshal(described.schema)
	require.NoError(t, err)
	// The library writes the schema that takes anything as true, which some providers refuse.
	assert.JSONEq(t, strings.Replace(string(want), `"free":true`, `"free":{}`, 1), string(described.JSON))
}
