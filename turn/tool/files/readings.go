package files

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/internal/text"
)

// maxConversations is how many subagents' and forks' readings are kept. Nothing says when one has
// ended, so the one that has been quiet longest is forgotten. If it does go on, it must read again.
const maxConversations = 64

// reading is what one conversation knows of a file. The zero value is that of a file it has not read.
type reading struct {
	version version
	// seen are the lines of that version that the model wrote, or was shown whole.
	seen lineSet
	// since is when the oldest of them was, as [turn.Env.Horizon] counts. Zero stands for the call at hand.
	since int64
	// written is set if the model has them in its own calls, which pruning leaves.
	written bool
	// faded is set if seen was emptied because that has left the model's context.
	faded bool
	// charset is the encoding that the model named.
	charset text.Charset
}

func (r reading) isKnown() bool { return r.version.exists }

// after returns what remains once the conversation is summarized and pruned that far.
func (r reading) after(summarized, pruned int64) reading {
	lost := r.since <= summarized || r.since <= pruned && !r.written
	if len(r.seen) > 0 && lost {
		r.seen = nil
		r.faded = true
	}
	return r
}

// readings is what the conversations of one session know of its files.
type readings struct {
	// session is the id of the session's own conversation, which is never forgotten.
	session string

	mu sync.Mutex
	// conversations ends with the one that was active last.
	conversations []conversation
}

type conversation struct {
	id    string
	files map[string]reading
}

// last returns what the call's conversation knows of the target.
func (r *readings) last(t target) reading {
	summarized, pruned, _ := t.env.Horizon()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.of(t.env.Conversation())[t.path].after(summarized, pruned)
}

// update changes that. Reads of one file may run side by side, so it is one step.
func (r *readings) update(t target, next func(last reading) reading) {
	summarized, pruned, now := t.env.Horizon()
	r.mu.Lock()
	defer r.mu.Unlock()
	files := r.of(t.env.Conversation())
	updated := next(files[t.path].after(summarized, pruned))
	updated.since = cmp.Or(updated.since, now)
	files[t.path] = updated
	if !updated.isKnown() {
		delete(files, t.path)
	}
}

// forgetLines is for when turns have left the session's conversation, and with them what they read.
// Which turn read what is not known, so all must be read again before it is overwritten.
func (r *readings) forgetLines() {
	r.mu.Lock()
	defer r.mu.Unlock()
	files := r.of(r.session)
	for path, last := range files {
		last.seen = nil
		files[path] = last
	}
}

// of returns a conversation's files, and marks it as active. The caller holds mu.
func (r *readings) of(id string) map[string]reading {
	found := conversation{id: id, files: make(map[string]reading)}
	if i := slices.IndexFunc(r.conversations, func(c conversation) bool { return c.id == id }); i >= 0 {
		found = r.conversations[i]
		r.conversations = slices.Delete(r.conversations, i, i+1)
	} else if len(r.conversations) > maxConversations {
		oldest := slices.IndexFunc(r.conversations, func(c conversation) bool { return c.id != r.session })
		r.conversations = slices.Delete(r.conversations, oldest, oldest+1)
	}
	r.conversations = append(r.conversations, found)
	return found.files
}

// lineSet is ranges of line numbers that are in order and don't touch.
type lineSet []lineRange

// lineRange includes both ends.
type lineRange struct{ first, last int }

func allLines() lineSet { return lineSet{{1, math.MaxInt}} }

func (s lineSet) union(other lineSet) lineSet {
	ranges := slices.Concat(s, other)
	slices.SortFunc(ranges, func(a, b lineRange) int { return a.first - b.first })
	var merged lineSet
	for _, r := range ranges {
		merged = merged.extended(r)
	}
	return merged
}

// extended adds a range that starts no earlier than the last one does. Like append, it may reuse s.
func (s lineSet) extended(r lineRange) lineSet {
	if len(s) == 0 || s[len(s)-1].last < r.first-1 {
		return append(s, r)
	}
	s[len(s)-1].last = max(s[len(s)-1].last, r.last)
	return s
}

// before returns the part of the set that comes before a line.
func (s lineSet) before(line int) lineSet {
	var part lineSet
	for _, r := range s {
		if r.first < line {
			part = append(part, lineRange{r.first, min(r.last, line-1)})
		}
	}
	return part
}

// firstMissing returns the first line of wanted that is not in the set, if there is one.
func (s lineSet) firstMissing(wanted lineRange) (line int, found bool) {
	i, _ := slices.BinarySearchFunc(s, wanted.first, func(r lineRange, line int) int { return r.last - line })
	switch {
	case i == len(s) || s[i].first > wanted.first:
		return wanted.first, wanted.first <= wanted.last
	case s[i].last < wanted.last:
		return s[i].last + 1, true
	default:
		return 0, false
	}
}
