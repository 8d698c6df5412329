// Package shared lets this module's extensions hand each other what belongs to one
// session, through the context with which they are opened. A value is known by its type.
package shared

import (
	"context"
	"sync"
)

type key struct{}

// values are few, and every session has them, so they are a list.
type values struct {
	mu   sync.Mutex
	list []any
}

// NewContext returns a context with room for one session's values.
func NewContext(parent context.Context) context.Context {
	return context.WithValue(parent, key{}, &values{})
}

// Put offers a value to the session's other extensions, if ctx has room for it.
func Put[T any](ctx context.Context, value T) {
	if v, ok := ctx.Value(key{}).(*values); ok {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.list = append(v.list, value)
	}
}

// Get returns the first value of a type that was put, or else the zero value.
func Get[T any](ctx context.Context) (none T) {
	v, ok := ctx.Value(key{}).(*values)
	if !ok {
		return none
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, each := range v.list {
		if value, ok := each.(T); ok {
			return value
		}
	}
	return none
}
