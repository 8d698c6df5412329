package turn

import (
	"slices"
	"strings"
)

// shortestSecret keeps a placeholder key such as "none" from blanking out ordinary words.
const shortestSecret = 12

// secrets are all that a session has had: a key that was replaced may still work. The value never changes.
type secrets []string

func (s secrets) with(more []string) secrets {
	s = slices.Clone(s)
	for _, secret := range more {
		if len(secret) >= shortestSecret && !slices.Contains(s, secret) {
			s = append(s, secret)
		}
	}
	return s
}

func (s secrets) redact(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

// begunAtEnd returns how many bytes at the end of text may be the start of a secret.
func (s secrets) begunAtEnd(text string) int {
	return s.longest(func(secret string, n int) bool { return strings.HasSuffix(text, secret[:n]) })
}

// endedAtStart returns how many bytes at the start of text may be the end of a secret.
func (s secrets) endedAtStart(text string) int {
	return s.longest(func(secret string, n int) bool { return strings.HasPrefix(text, secret[len(secret)-n:]) })
}

func (s secrets) longest(matches func(secret string, n int) bool) int {
	longest := 0
	for _, secret := range s {
		for n := len(secret) - 1; n > longest; n-- {
			if matches(secret, n) {
				longest = n
			}
		}
	}
	return longest
}

func (e *Engine) knownSecrets() secrets {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.secrets
}

func (e *Engine) redact(text string) string { return e.knownSecrets().redact(text) }

// redactError blanks secrets out of an error's text, and keeps its identity.
func (e *Engine) redactError(err error) error {
	if err == nil {
		return nil
	}
	if text := e.redact(err.Error()); text != err.Error() {
		return &redactedError{text: text, cause: err}
	}
	return err
}

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }
