package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func acknowledged(token *reviewToken) bool {
	select {
	case <-token.acknowledged:
		return true
	default:
		return false
	}
}

func TestSlotHoldsOneUnfinishedTokenUntilItIsAcknowledged(t *testing.T) {
	var slot reviewSlot
	token := slot.reserve(t.Context())

	require.NotNil(t, token)
	assert.False(t, acknowledged(token))
	assert.Same(t, token, slot.current)
	assert.Nil(t, slot.reserve(t.Context()), "one review at a time")

	slot.acknowledge(token)
	assert.True(t, acknowledged(token))
	assert.Nil(t, slot.current)
	assert.NotSame(t, token, slot.reserve(t.Context()))
}

func TestStuckReviewIsWaitedForOnceAndItsLateEndLeavesTheNewerTokenAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slot, start := reviewSlot{patience: 10 * time.Millisecond}, time.Now()
		stuck := slot.reserve(t.Context())

		assert.False(t, slot.supersede(t.Context()))
		assert.True(t, slot.supersede(t.Context()), "its slot was freed")
		assert.Equal(t, 10*time.Millisecond, time.Since(start))

		newer := slot.reserve(t.Context())
		slot.acknowledge(stuck)
		assert.Same(t, newer, slot.current)
		assert.False(t, acknowledged(newer))
		assert.NoError(t, newer.ctx.Err())
		slot.acknowledge(newer)
		assert.Nil(t, slot.current)
	})
}

func TestInterruptHookThatBlocksRunsAndHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slot, invoked := reviewSlot{patience: 10 * time.Millisecond}, make(chan struct{})
		context.AfterFunc(slot.reserve(t.Context()).ctx, func() { invoked <- struct{}{} })

		assert.False(t, slot.supersede(t.Context()))
		<-invoked
	})
}
