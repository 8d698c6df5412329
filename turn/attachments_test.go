package turn_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func attached(uri string, data []byte) string {
	return fmt.Sprintf(`{"type":"resource","resource":{"uri":%q,"blob":%q}}`, uri, base64.StdEncoding.EncodeToString(data))
}

func TestAPromptsImagesAreScaledAndItsPDFsChecked(t *testing.T) {
	var wide bytes.Buffer
	require.NoError(t, png.Encode(&wide, image.NewGray(image.Rect(0, 0, 9000, 9))))
	short := []byte("%PDF-1.4\n<</Kids[]/Count 2>>\n%%EOF")
	scripted := acptest.NewModel()
	scripted.SetInfo(turn.ModelInfo{ReadsPDF: true})
	s := edit(t, &turn.Agent{Model: scripted}, nil)

	s.Prompt("look", attached("file:///wide.png", wide.Bytes()), attached("file:///a%20b.pdf", short),
		attached("file:///long.pdf", []byte("%PDF-1.4\n<</Kids[]/Count 300>>\n%%EOF")))

	blocks := scripted.Requests()[0].Messages[0].Blocks
	require.Len(t, blocks, 4)
	size, err := png.DecodeConfig(bytes.NewReader(blocks[1].Image.Data))
	require.NoError(t, err)
	assert.Equal(t, 2000, size.Width)
	assert.Equal(t, &history.Image{MIME: "application/pdf", Data: short, Name: "a b.pdf", Pages: 2}, blocks[2].Image)
	const problem = "long.pdf was left out: it is a PDF of 300 pages, and the limit is 100"
	assert.Contains(t, blocks[3].Text, problem)
	assert.Contains(t, s.Text(), problem)
}

func TestACancelAmongManyImagesIsToldOnce(t *testing.T) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 9, 9))))
	begun := make(chan struct{})
	hold := turn.Hook{BeforePrompt: func(ctx context.Context, _ *turn.Run, _ history.Message) (turn.Verdict, error) {
		close(begun)
		<-ctx.Done()
		return turn.Verdict{}, nil
	}}
	s := edit(t, &turn.Agent{Model: acptest.NewModel(), Hooks: []turn.Hook{hold}}, nil)

	prompt := s.Start("look", slices.Repeat([]string{attached("file:///a.png", picture.Bytes())}, 20)...)
	<-begun
	s.Cancel()

	assert.Equal(t, "cancelled", prompt.Wait())
	assert.Equal(t, 1, strings.Count(s.Text(), "left out"))
}
