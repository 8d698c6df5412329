package mend

import "strings"

const (
	callTag     = "<tool_call>"
	functionTag = "<function="
)

// Stream sorts a reply's text as it arrives, however that is cut into pieces: a <think> element
// at its start is a thought, and the rest is the answer. Only what may yet become a tag waits for the
// next piece, and all from a line that opens a call, which is held for the end. The zero value is ready.
type Stream struct {
	stage stage
	// pending is the text that may be the start of a tag.
	pending string
	// closing is the tag that will end the thought.
	closing string

	line  strings.Builder // of the answer, so far as it has been let through
	fence fence
	held  strings.Builder
}

type stage int

const (
	opening      stage = iota // nothing but white space has come
	thinking                  // inside the tags
	afterThought              // nothing but white space has come since
	answering
	holding // a call has opened
)

// Write takes the next piece, and returns what can be shown now.
func (s *Stream) Write(piece string) (thought, answer string) {
	text := s.pending + piece
	s.pending = ""
	if s.stage == opening {
		text = s.open(text)
	}
	if s.stage == thinking {
		thought, text = s.think(text)
	}
	if s.stage == afterThought {
		text = strings.TrimLeft(text, " \t\r\n")
		if text != "" {
			s.stage = answering
		}
	}
	return thought, s.answer(text)
}

// Close returns what was still waiting, and apart from that what was held as a call.
func (s *Stream) Close() (thought, answer, held string) {
	if s.stage == thinking {
		return s.pending, "", ""
	}
	return "", s.pending, s.held.String()
}

// maxLeadingSpace bounds the white space that may come before a thought.
const maxLeadingSpace = 64

// open decides whether the reply starts with a thought, and returns the text to go on with.
func (s *Stream) open(text string) string {
	start := strings.TrimLeft(text, " \t\r\n")
	if len(text)-len(start) <= maxLeadingSpace {
		for _, tag := range []string{"<think>", "<thinking>"} {
			if rest, ok := strings.CutPrefix(start, tag); ok {
				s.stage = thinking
				s.closing = "</" + tag[1:]
				return rest
			}
			if strings.HasPrefix(tag, start) {
				s.pending = text
				return ""
			}
		}
	}
	s.stage = answering
	return text
}

func (s *Stream) think(text string) (thought, rest string) {
	if thought, rest, closed := strings.Cut(text, s.closing); closed {
		s.stage = afterThought
		return thought, rest
	}
	if i := strings.LastIndexByte(text, '<'); i >= 0 && strings.HasPrefix(s.closing, text[i:]) {
		s.pending = text[i:]
		return text[:i], ""
	}
	return text, ""
}

// answer returns the start of text that is no call.
func (s *Stream) answer(text string) string {
	shown := 0
	for part := range strings.Lines(text) {
		if s.stage == answering && s.line.Len() == 0 && !s.fence.open() {
			if strings.HasPrefix(part, callTag) || strings.HasPrefix(part, functionTag) {
				s.stage = holding
			} else if strings.HasPrefix(callTag, part) || strings.HasPrefix(functionTag, part) {
				s.pending = part
				break
			}
		}
		if s.stage == holding {
			s.held.WriteString(text[shown:])
			break
		}
		shown += len(part)
		s.line.WriteString(part)
		if strings.HasSuffix(part, "\n") {
			s.fence.pass(s.line.String())
			s.line.Reset()
		}
	}
	return text[:shown]
}

// Thoughts parts a whole reply as a [Stream] would. A reply with no thought comes back as it is.
func Thoughts(reply string) (thought, answer string) {
	var s Stream
	thought, answer = s.Write(reply)
	moreThought, moreAnswer, held := s.Close()
	return thought + moreThought, answer + moreAnswer + held
}
