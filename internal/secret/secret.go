// Package secret is the one place that knows how to keep a credential out of text and out of child processes.
package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "[secret]"

const (
	// shortest keeps a placeholder key, such as a local server's "none", from blanking out ordinary words.
	shortest = 10
	// shortestPassword is for values that are known to be no placeholder.
	shortestPassword = 4
)

// Set is a set of secrets. It never changes, so it is safe for concurrent use. The zero value is empty.
type Set struct {
	// values are all that were given, however short.
	values []string
	// spellings are what Redact looks for: the values that are long enough, as they are and escaped.
	spellings []string
}

// New returns the set of the values.
func New(values ...string) Set { return Set{}.With(values...) }

// With returns the set with more values. One under 10 bytes is taken for a placeholder:
// it is not blanked, and only a variable that is exactly it is kept from a child process.
func (s Set) With(values ...string) Set { return s.with(values, shortest) }

// WithPasswords is [Set.With] for values that are credentials for certain, which count from 4 bytes.
func (s Set) WithPasswords(values ...string) Set { return s.with(values, shortestPassword) }

func (s Set) with(values []string, minBytes int) Set {
	for _, value := range values {
		value = strings.TrimSpace(value)
		if value == "" || slices.Contains(s.spellings, value) {
			continue
		}
		s.values = added(s.values, value)
		if len(value) < minBytes {
			continue
		}
		quoted, _ := json.Marshal(value) // a string always encodes
		s.spellings = added(s.spellings, value)
		s.spellings = added(s.spellings, url.QueryEscape(value))
		s.spellings = added(s.spellings, string(quoted[1:len(quoted)-1]))
	}
	return s
}

// added never writes to list's array, which other sets may share.
func added(list []string, value string) []string {
	if slices.Contains(list, value) {
		return list
	}
	return append(slices.Clip(list), value)
}

// In reports whether text holds one of the secrets.
func (s Set) In(text string) bool {
	return slices.ContainsFunc(s.spellings, func(secret string) bool { return strings.Contains(text, secret) })
}

// Redact puts [Mask] in the place of each secret. Secrets that overlap get one mask
// together, so no part of one is left beside another.
func (s Set) Redact(text string) string {
	found := s.find(text)
	if len(found) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for _, place := range found {
		if place.start >= done {
			out.WriteString(text[done:place.start])
			out.WriteString(Mask)
		}
		done = max(done, place.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

type span struct{ start, end int }

// find returns the places of the secrets in text, in order.
func (s Set) find(text string) []span {
	var found []span
	for _, secret := range s.spellings {
		for from := 0; ; {
			i := strings.Index(text[from:], secret)
			if i < 0 {
				break
			}
			found = append(found, span{from + i, from + i + len(secret)})
			from += i + len(secret)
		}
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return found
}

// BegunAtEnd returns how many bytes at the end of text may be the start of a secret.
// A stream holds those back until it knows.
func (s Set) BegunAtEnd(text string) int {
	return s.longestPart(func(secret string, n int) bool { return strings.HasSuffix(text, secret[:n]) })
}

// EndedAtStart returns how many bytes at the start of text may be the end of a secret that was cut.
func (s Set) EndedAtStart(text string) int {
	return s.longestPart(func(secret string, n int) bool { return strings.HasPrefix(text, secret[len(secret)-n:]) })
}

func (s Set) longestPart(matches func(secret string, n int) bool) int {
	longest := 0
	for _, secret := range s.spellings {
		for n := len(secret) - 1; n > longest; n-- {
			if matches(secret, n) {
				longest = n
			}
		}
	}
	return longest
}

// RedactError blanks secrets out of an error's text. The result still wraps err.
func (s Set) RedactError(err error) error {
	if err == nil || !s.In(err.Error()) {
		return err
	}
	return &redactedError{text: s.Redact(err.Error()), cause: err}
}

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }
