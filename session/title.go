package session

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
)

const titleBytes = 80

// entitle names the session after its first prompt that has text, at no model cost.
func (s *Session) entitle(message history.Message) error {
	s.mu.Lock()
	untitled := s.title == ""
	if untitled {
		s.title = titleOf(message)
	}
	title := s.title
	s.mu.Unlock()
	if !untitled || title == "" {
		return nil
	}
	s.client.Retitled(title)
	return s.stream.log.Stage(history.Event{Title: title})
}

// titleOf keeps a mention where it stands, since editors send one as a block between the words around it.
func titleOf(message history.Message) string {
	var title strings.Builder
	for _, b := range message.Blocks {
		switch {
		case b.Hidden:
		case b.Kind == history.BlockText:
			title.WriteString(b.Text)
		case b.Resource != nil:
			if !strings.HasSuffix(title.String(), " ") {
				title.WriteString(" ")
			}
			name, _, _ := strings.Cut(cmp.Or(b.Resource.Name, path.Base(b.Resource.URI)), "#L") // without a range of lines
			title.WriteString("@" + unescaped(name))
		}
	}
	return clip.Line(title.String(), titleBytes)
}

func unescaped(name string) string {
	plain, err := url.PathUnescape(name)
	if err != nil {
		return name
	}
	return plain
}
