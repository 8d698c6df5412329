// Package jsonshape refuses JSON with too many values before it is decoded. Size alone bounds
// neither time nor memory: each "{}," in a list becomes a struct or a map of a hundred bytes or more.
package jsonshape

import "fmt"

// Limit bounds the shape of one JSON text.
type Limit struct {
	// Items counts the elements of all arrays and the members of all objects.
	Items int
	// Depth is how deep arrays and objects may nest.
	Depth int
}

// Check fails if data is over the limit, with an error that completes "The text …". It need not be valid JSON.
func (l Limit) Check(data []byte) error {
	if len(data) <= min(l.Items, l.Depth) {
		return nil
	}
	counter := Counter{Limit: l}
	return counter.Add(data)
}

// Counter is [Limit.Check] for a text that arrives in pieces.
type Counter struct {
	Limit Limit

	items, depth      int
	inString, escaped bool
}

// Add takes the next piece.
func (c *Counter) Add(piece []byte) error {
	for _, b := range piece {
		switch {
		case c.escaped:
			c.escaped = false
		case c.inString:
			c.escaped = b == '\\'
			c.inString = b != '"'
		case b == '"':
			c.inString = true
		case b == ',':
			c.items++
		case b == '[' || b == '{':
			c.items++ // its first
			c.depth++
			if c.depth > c.Limit.Depth {
				return fmt.Errorf("nests more than %d deep", c.Limit.Depth)
			}
		case b == ']' || b == '}':
			c.depth--
		}
	}
	if c.items > c.Limit.Items {
		return fmt.Errorf("has more than %d items", c.Limit.Items)
	}
	return nil
}
