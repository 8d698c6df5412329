// Package storetest checks that an implementation of [history.Store] keeps its contract.
package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

// Run checks a store in subtests of t. Each one calls newStore for an
// empty store, which newStore should close in a cleanup of the test it is given.
func Run(t *testing.T, newStore func(t *testing.T) history.Store) {
	t.Helper()
	for _, check := range []struct {
		name string
		run  func(suite)
	}{
		{"NewSessionIsStoredAtOnce", suite.newSessionIsStoredAtOnce},
		{"UnknownSession", suite.unknownSession},
		{"CreateKeepsAnExistingSession", suite.createKeepsAnExistingSession},
		{"NamesAreExact", suite.namesAreExact},
		{"OneWriterAtATime", suite.oneWriterAtATime},
		{"ClosedWriterHasNoPower", suite.closedWriterHasNoPower},
		{"DeleteErasesOneSession", suite.deleteErasesOneSession},
		{"EveryFieldRoundTrips", suite.everyFieldRoundTrips},
		{"LargeEventsRoundTrip", suite.largeEventsRoundTrip},
		{"RangesAddUpToTheWhole", suite.rangesAddUpToTheWhole},
		{"AppendSetsUpdatedAndTitle", suite.appendSetsUpdatedAndTitle},
		{"AppendSkipsStoredEvents", suite.appendSkipsStoredEvents},
		{"CancelledAppendIsAllOrNothing", suite.cancelledAppendIsAllOrNothing},
		{"SlicesAreNotShared", suite.slicesAreNotShared},
		{"ListIsNewestFirst", suite.listIsNewestFirst},
		{"ListPagesThroughEqualTimes", suite.listPagesThroughEqualTimes},
		{"CursorSurvivesChanges", suite.cursorSurvivesChanges},
		{"BadCursorIsRefused", suite.badCursorIsRefused},
		{"RacesHaveOneWinner", suite.racesHaveOneWinner},
		{"ReadersSeeWholeAppends", suite.readersSeeWholeAppends},
		{"StatDoesNotDisturbAnOpener", suite.statDoesNotDisturbAnOpener},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(suite{T: t, store: newStore(t)}) })
	}
}

// suite is one check's test and store. Its helpers end the test on an error.
type suite struct {
	*testing.T
	store history.Store
}

func (s suite) create(id, cwd string) history.Writer {
	s.Helper()
	return s.held(s.store.Create(s.Context(), id, cwd))
}

func (s suite) open(id string) history.Writer {
	s.Helper()
	return s.held(s.store.Open(s.Context(), id))
}

func (s suite) held(w history.Writer, err error) history.Writer {
	s.Helper()
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, w.Close()) })
	return w
}

// save stores a session and lets go of it.
func (s suite) save(id, cwd string, events ...history.Event) {
	s.Helper()
	w := s.create(id, cwd)
	s.append(w, events...)
	require.NoError(s, w.Close())
}

func (s suite) append(w history.Writer, events ...history.Event) {
	s.Helper()
	require.NoError(s, w.Append(s.Context(), events))
}

func (s suite) read(id string) []history.Event {
	s.Helper()
	events, err := s.store.Read(s.Context(), id)
	require.NoError(s, err)
	return events
}

func (s suite) stat(id string) history.Info {
	s.Helper()
	info, err := s.store.Stat(s.Context(), id)
	require.NoError(s, err)
	return info
}

func (s suite) list(query history.Query) history.Page {
	s.Helper()
	page, err := s.store.List(s.Context(), query)
	require.NoError(s, err)
	return page
}

// at returns a time as a [history.Log] gives them: in UTC, to the microsecond.
func at(micros int64) time.Time { return time.UnixMicro(1_700_000_000_000_000 + micros).UTC() }

// said returns a message whose time and text follow from seq.
func said(seq int64) history.Event {
	return history.Event{Seq: seq, Time: at(seq), Message: new(history.UserMessage(fmt.Sprint("message ", seq)))}
}
