package sqlite

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

// BenchmarkAppend measures an append of one event, with its share of checkpoints.
// Run it with a fixed count, such as -benchtime 1000x, so that the session stays near its size.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int64{1_000, 100_000} {
		b.Run(fmt.Sprint("events=", size), func(b *testing.B) {
			w := create(b, newStore(b, b.TempDir()), "a", messages(1, size)...)
			events := messages(size, size)
			for b.Loop() {
				events[0].Seq++
				events[0].Time = time.Now()
				require.NoError(b, w.Append(b.Context(), events))
			}
		})
	}
}

func BenchmarkList(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		s := newStore(b, b.TempDir())
		for i := range size {
			w, err := s.Create(b.Context(), fmt.Sprint(i), fmt.Sprint("/project", i/history.DefaultPageSize))
			require.NoError(b, err)
			require.NoError(b, w.Close())
		}
		for _, cwd := range []string{"", "/project0"} {
			b.Run(fmt.Sprintf("sessions=%d/cwd=%t", size, cwd != ""), func(b *testing.B) {
				for b.Loop() {
					page, err := s.List(b.Context(), history.Query{Cwd: cwd})
					require.NoError(b, err)
					require.Len(b, page.Sessions, history.DefaultPageSize)
				}
			})
		}
	}
}

// BenchmarkLife measures the two ends of a process's life: opening the store with a new session, and closing it.
func BenchmarkLife(b *testing.B) {
	shared := b.TempDir()
	for _, c := range []struct {
		name string
		dir  func() string
	}{{"first", b.TempDir}, {"later", func() string { return shared }}} {
		b.Run(c.name, func(b *testing.B) {
			var opening, closing time.Duration
			for b.Loop() {
				s, start := New(c.dir()), time.Now()
				w := create(b, s, start.String())
				opening += time.Since(start)
				require.NoError(b, w.Append(b.Context(), messages(1, 5)))
				start = time.Now()
				require.NoError(b, s.Close())
				closing += time.Since(start)
			}
			b.ReportMetric(float64(opening.Microseconds())/float64(b.N), "µs/create")
			b.ReportMetric(float64(closing.Microseconds())/float64(b.N), "µs/close")
		})
	}
}

func BenchmarkDelete(b *testing.B) {
	s := newStore(b, b.TempDir())
	create(b, s, "100,000 other events", messages(1, 100_000)...)
	for b.Loop() {
		require.NoError(b, create(b, s, "a", messages(1, 10)...).Close())
		require.NoError(b, s.Delete(b.Context(), "a"))
	}
}
