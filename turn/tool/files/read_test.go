package files_test

import (
	"bytes"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func TestAPartOfAFileIsReadWithItsLineNumbers(t *testing.T) {
	p := open(t, setup{})
	path := p.put("a.txt", "one\ntwo\nthree\nfour")
	assert.Equal(t, "2\ttwo\n3\tthree\n[Read on with offset=4. There are 4 lines in all.]", p.ok("read_file", args{"path": path, "offset": 2, "limit": 2}))
	assert.Equal(t, "Read `a.txt` (2 lines from line 2)", p.card().Title)
	assert.Equal(t, []acptest.Location{{Path: path, Line: 2}}, p.card().Locations)
	assert.Equal(t, "4\tfour\n", p.ok("read_file", args{"path": path, "offset": 4, "limit": 1}))
	assert.Equal(t, "[The file is empty.]", p.read(p.put("empty", "")))
}

func TestReadingOnGivesEveryLineOnceWithinTheLimit(t *testing.T) {
	p := open(t, setup{agent: turn.Agent{Limits: turn.Limits{ResultBytes: 1000}}})
	var content, want, got strings.Builder
	for i := 1; i <= 200; i++ {
		fmt.Fprintf(&content, "line é %d\r\n", i)
		fmt.Fprintf(&want, "%d\tline é %d\n", i, i)
	}
	p.put("a", content.String())
	for offset := 1; offset > 0; {
		page := p.ok("read_file", args{"path": "a", "offset": offset})
		assert.LessOrEqual(t, len(page), 1000)
		lines, footer, _ := strings.Cut(page, "[")
		got.WriteString(lines)
		offset, _ = strconv.Atoi(regexp.MustCompile(`\d+`).FindString(footer))
	}
	assert.Equal(t, want.String(), got.String())
}

func TestAHugeLineIsStreamedAndClipped(t *testing.T) {
	p := open(t, setup{})
	p.put("a", strings.Repeat("中", 4<<20)+"\nlast\n")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	page := p.read("a")
	runtime.ReadMemStats(&after)
	assert.Regexp(t, `^1\t中{666}\[… 12580914 more bytes.*\]\n2\tlast\n$`, page)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20))
}

func TestALargeUTF16FileIsStreamedAsText(t *testing.T) {
	p := open(t, setup{})
	p.put("a", "\xff\xfe"+strings.Repeat("\xe9\x00\r\x00\n\x00", 200_000))
	assert.Contains(t, p.ok("read_file", args{"path": "a", "limit": 1}), "1\té\n[")
}

func TestABinaryIsDescribedBriefly(t *testing.T) {
	p := open(t, setup{})
	p.put("a", "\x7fELF"+strings.Repeat("\x00\x01\x00\x00", 1000))
	assert.Regexp(t, `^a is a binary file of 4004 bytes.*ELF.{0,100}$`, p.read("a"))
}

func TestADirectoryIsListed(t *testing.T) {
	p := open(t, setup{})
	p.put("b/c", "")
	p.put("a", "")
	assert.Equal(t, "a\nb/\n", p.read("."))
}

func TestOnlyAnImageThatAModelCanTakeIsShown(t *testing.T) {
	p := open(t, setup{})
	picture := image.NewGray(image.Rect(0, 0, 30, 20))
	var asPNG, asJPEG, asGIF, wide, large bytes.Buffer
	require.NoError(t, png.Encode(&asPNG, picture))
	require.NoError(t, jpeg.Encode(&asJPEG, picture, nil))
	require.NoError(t, gif.Encode(&asGIF, picture, nil))
	require.NoError(t, png.Encode(&wide, image.NewGray(image.Rect(0, 0, 8001, 1))))
	require.NoError(t, png.Encode(&large, image.NewGray(image.Rect(0, 0, 2100, 2000))))
	webpHeader := []byte("RIFF\x16\x00\x00\x00WEBPVP8L\x0a\x00\x00\x00\x2f\x1d\xc0\x04\x00\x00\x00\x00\x00\x00")

	for mime, data := range map[string][]byte{"image/png": asPNG.Bytes(), "image/jpeg": asJPEG.Bytes(), "image/gif": asGIF.Bytes(), "image/webp": webpHeader} {
		result := p.call("read_file", args{"path": p.put("picture", string(data))})
		assert.Equal(t, []history.Image{{MIME: mime, Data: data}}, result.Images)
		assert.Contains(t, result.Text, "30×20")
		assert.Contains(t, p.fails("read_file", args{"path": p.put("cut", string(data[:len(data)-5]))}), "damaged")
	}
	for content, want := range map[string]string{
		wide.String(): "8001×1 pixels, scaled down to 2000×1",
		asPNG.String() + strings.Repeat("\x00", 6<<20): "30×20 pixels.",
	} {
		result := p.call("read_file", args{"path": p.put("a.png", content)})
		require.Len(t, result.Images, 1)
		assert.Less(t, len(result.Images[0].Data), 1<<20)
		assert.Contains(t, result.Text, want)
	}
	for content, want := range map[string]string{
		"%PDF-1.4\n<</Kids[3 0 R]/Count 2>>\n%%EOF\n": "a PDF of 2 pages.\n[The PDF \"a.png\" is left out", // the scripted model takes none
		"only text\n":                    "1\tonly text",
		large.String()[:large.Len()-100]: "damaged",
		"%PDF-1.4\n":                     "a.png is a PDF that is cut short",
	} {
		result := p.call("read_file", args{"path": p.put("a.png", content)})
		assert.Empty(t, result.Images)
		assert.Contains(t, result.Text, want)
	}
}
