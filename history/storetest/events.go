package storetest

import (
	"context"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/sample"
)

func (s suite) everyFieldRoundTrips() {
	events := sample.Events()
	s.save("a", "/", events...)
	assert.Equal(s, events, s.read("a"))
	assert.Equal(s, sample.Title, s.stat("a").Title)
}

func (s suite) largeEventsRoundTrip() {
	events := []history.Event{{Seq: 1, Time: at(1), Result: &history.ToolResult{Text: strings.Repeat("long ", 200_000)}}}
	for seq := range int64(300) {
		events = append(events, said(2+seq))
	}
	s.save("a", "/", events...)
	assert.True(s, reflect.DeepEqual(events, s.read("a")), "the events came back changed")
}

// rangesAddUpToTheWhole is for a store that is a [history.RangeStore].
func (s suite) rangesAddUpToTheWhole() {
	ranged, ok := s.store.(history.RangeStore)
	if !ok {
		s.Skip("the store doesn't read in ranges")
	}
	events := []history.Event{said(2), said(3), said(4), said(11), said(12), {Seq: 14, Time: at(14), Checkpoint: []history.Event{said(12)}}}
	s.save("a", "/", events...)
	for span := 1; span <= 7; span++ {
		var all []history.Event
		for before := int64(math.MaxInt64); before > 1; {
			page, first, err := ranged.ReadBefore(s.Context(), "a", before, span)
			require.NoError(s, err)
			require.LessOrEqual(s, len(page), span)
			require.Less(s, first, before)
			all = slices.Concat(page, all)
			before = first
		}
		assert.Equal(s, events, all)
	}
}

func (s suite) appendSetsUpdatedAndTitle() {
	w := s.create("a", "/")
	created := s.stat("a").Created
	expect := func(title string, micros int64) {
		s.Helper()
		info := s.stat("a")
		assert.Equal(s, title, info.Title)
		assert.WithinDuration(s, at(micros), info.Updated, 0)
		assert.WithinDuration(s, created, info.Created, 0)
	}
	s.append(w, history.Event{Seq: 1, Time: at(1), Title: "first"}, history.Event{Seq: 2, Time: at(2), Title: "second"}, said(3))
	expect("second", 3)
	s.append(w, said(4))
	expect("second", 4)
	s.append(w)
	expect("second", 4)
	s.append(w, history.Event{Seq: 5, Time: at(0), Title: "the clock went back"})
	expect("the clock went back", 0)
}

func (s suite) appendSkipsStoredEvents() {
	w := s.create("a", "/")
	s.append(w, said(2), said(5))
	s.append(w, said(2), said(5))
	s.append(w, said(2), said(5), said(6))
	require.NoError(s, w.Close())
	s.append(s.open("a"), history.Event{Seq: 6, Time: at(6), Undo: "another event"}, said(1_000_000))
	assert.Equal(s, []history.Event{said(2), said(5), said(6), said(1_000_000)}, s.read("a"))
}

func (s suite) cancelledAppendIsAllOrNothing() {
	w := s.create("a", "/")
	events := []history.Event{said(1), said(2), said(3)}
	cancelled, cancel := context.WithCancel(s.Context())
	cancel()
	err := w.Append(cancelled, events)
	if stored := s.read("a"); err == nil || len(stored) > 0 {
		assert.Equal(s, events, stored)
	}
	s.append(w, events...)
	assert.Equal(s, events, s.read("a"))
}

func (s suite) slicesAreNotShared() {
	want := []history.Event{said(1), said(2)}
	given := slices.Clone(want)
	s.save("a", "/", given...)
	clear(given)
	clear(s.read("a"))
	assert.Equal(s, want, s.read("a"))
}
