package wire

// A Limit bounds the shape of a message. Its size in bytes alone doesn't bound the memory
// that it takes: each "{}," in a list becomes a struct of a hundred bytes or more.
type Limit struct {
	// Items counts the elements of all arrays and the members of all objects.
	Items int
	// Depth is how deep arrays and objects may nest.
	Depth int
}

// Check returns an [*Error] if data, which must be valid JSON, is over the limit.
// It decodes nothing and allocates nothing.
func (l Limit) Check(data []byte) error {
	var items, depth int
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == ',':
			items++
		case c == '[' || c == '{':
			items++ // its first
			depth++
		case c == ']' || c == '}':
			depth--
		}
		if items > l.Items {
			return InvalidParams("the message has more than %d items", l.Items)
		}
		if depth > l.Depth {
			return InvalidParams("the message nests more than %d deep", l.Depth)
		}
	}
	return nil
}
