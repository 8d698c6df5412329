package media

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/internal/heavy"
)

func TestOnlyALargePictureWaitsForOtherHeavyWork(t *testing.T) {
	var small bytes.Buffer
	require.NoError(t, png.Encode(&small, image.NewGray(image.Rect(0, 0, 9, 9))))
	largeHeader := []byte("GIF89a\x00\x10\x00\x10\x00\x00\x00") // 4096 by 4096, and damaged once it is decoded
	require.NoError(t, heavy.Begin(t.Context()))
	_, _, err := Prepare(t.Context(), "small", small.Bytes())
	assert.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	_, _, err = Prepare(cancelledOnWait{ctx, cancel}, "large", largeHeader)
	assert.ErrorIs(t, err, context.Canceled)

	heavy.End()
	_, _, err = Prepare(t.Context(), "large", largeHeader)
	assert.ErrorIs(t, err, ErrDamaged)
}

// cancelledOnWait ends as soon as anything waits for it.
type cancelledOnWait struct {
	context.Context
	cancel context.CancelFunc
}

func (c cancelledOnWait) Done() <-chan struct{} {
	c.cancel()
	return c.Context.Done()
}
