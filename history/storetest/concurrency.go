package storetest

import (
	"fmt"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

const rivals = 8

func (s suite) racesHaveOneWinner() {
	s.race(history.ErrExists, func() (history.Writer, error) { return s.store.Create(s.Context(), "a", "/") })
	for range 5 {
		s.race(history.ErrHeld, func() (history.Writer, error) { return s.store.Open(s.Context(), "a") })
	}
}

func (s suite) race(refusal error, hold func() (history.Writer, error)) {
	winners := make(chan history.Writer, rivals)
	var group sync.WaitGroup
	for range rivals {
		group.Go(func() {
			if w, err := hold(); err == nil {
				winners <- w
			} else {
				assert.ErrorIs(s, err, refusal)
			}
		})
	}
	group.Wait()
	close(winners)
	assert.Len(s, winners, 1)
	for w := range winners {
		require.NoError(s, w.Close())
	}
}

func (s suite) readersSeeWholeAppends() {
	const batch, total = 3, 30
	var want []history.Event
	for seq := range int64(total) {
		want = append(want, said(seq+1))
	}
	var group sync.WaitGroup
	for i := range rivals {
		id := fmt.Sprint("session ", i)
		w := s.create(id, "/")
		group.Go(func() {
			for n := 0; n < total; n += batch {
				assert.NoError(s, w.Append(s.Context(), want[n:n+batch]))
			}
		})
		group.Go(func() {
			for range total / batch {
				events, err := s.store.Read(s.Context(), id)
				if assert.NoError(s, err) && len(events) > 0 && assert.LessOrEqual(s, len(events), total) {
					assert.Zero(s, len(events)%batch)
					assert.Equal(s, want[:len(events)], events)
				}
				_, err = s.store.List(s.Context(), history.Query{})
				assert.NoError(s, err)
			}
		})
	}
	group.Wait()
	for i := range rivals {
		assert.Equal(s, want, s.read(fmt.Sprint("session ", i)))
	}
}

func (s suite) statDoesNotDisturbAnOpener() {
	const rounds = 50
	s.save("a", "/")
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() {
		for range 2 * rounds {
			_, err := s.store.Stat(s.Context(), "a")
			assert.NoError(s, err)
		}
	})
	for range rounds {
		require.NoError(s, s.open("a").Close())
	}
}
