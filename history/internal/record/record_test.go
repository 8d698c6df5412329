package record

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAnyAlterationIsNoticed(t *testing.T) {
	e := history.Event{Seq: 7, Title: "title"}
	data, err := Encode(e)
	require.NoError(t, err)
	require.Equal(t, e, Decode(7, data))
	require.Equal(t, Damaged(8), Decode(8, data), "another's record")
	for i := range data {
		require.Equal(t, Damaged(7), Decode(7, data[:i]), "cut at %d", i)
		flipped := bytes.Clone(data)
		flipped[i] ^= 1
		require.Equal(t, Damaged(7), Decode(7, flipped), "flipped at %d", i)
	}
}

func TestTextThatIsNotUTF8IsMended(t *testing.T) {
	data, err := Encode(history.Event{Seq: 1, Title: "a\xffb"})
	require.NoError(t, err)
	require.Equal(t, "a\ufffdb", Decode(1, data).Title)
}

// FuzzDecode gives each input a true checksum, so that it reaches the parser.
func FuzzDecode(f *testing.F) {
	for _, e := range sample.Events() {
		data, err := Encode(e)
		require.NoError(f, err)
		f.Add(e.Seq, data[sumSize:])
	}
	f.Fuzz(func(t *testing.T, seq int64, body []byte) {
		e := Decode(seq, append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...))
		require.Equal(t, seq, e.Seq)
		if data, err := Encode(e); err == nil {
			again, err := Encode(Decode(seq, data))
			require.NoError(t, err)
			require.Equal(t, data, again)
		}
	})
}
