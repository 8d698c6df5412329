package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// event is one event.
type event struct {
	Type     string       `json:"type"`
	ItemID   string       `json:"item_id"`
	Index    *int         `json:"output_index"`
	Delta    jsonio.Loose `json:"delta"`
	Item     item         `json:"item"`
	Response response     `json:"response"`
	Error    jsonio.Loose `json:"error"`
}

type item struct {
	Type      string       `json:"type"`
	ID        string       `json:"id"`
	Phase     string       `json:"phase"`
	Content   []textPart   `json:"content"`
	Summary   []textPart   `json:"summary"`
	Encrypted string       `json:"encrypted_content"`
	CallID    string       `json:"call_id"`
	Name      string       `json:"name"`
	Arguments jsonio.Loose `json:"arguments"`
	Action    struct {
		Type    string `json:"type"`
		Sources []page `json:"sources"`
	} `json:"action"` // of a web_search_call
}

type textPart struct {
	Type        string `json:"type"`
	Text        string `json:"text"`
	Refusal     string `json:"refusal"`
	Annotations []page `json:"annotations"`
}

// page is a result of a search, or a citation of one.
type page struct {
	URL   string `json:"url"`
	Title string `json:"title"`
}

type response struct {
	Status     string       `json:"status"`
	Output     []item       `json:"output"`
	Error      jsonio.Loose `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   *int `json:"input_tokens"`
		Output  *int `json:"output_tokens"`
		Details struct {
			Read  *int `json:"cached_tokens"`
			Write *int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
		Cost jsonio.Loose `json:"cost"` // OpenRouter
	} `json:"usage"`
}

func (r *response) usage() history.Usage {
	u := r.Usage
	return history.Usage{
		InputTokens: u.Input, OutputTokens: u.Output,
		CacheReadTokens: u.Details.Read, CacheWriteTokens: u.Details.Write,
		Cost: api.Dollars(string(u.Cost)),
	}
}

// kind is empty for an item of no use here, such as the call of a server's own tool.
func (i *item) kind() history.BlockKind {
	switch i.Type {
	case "message":
		return history.BlockText
	case "reasoning":
		return history.BlockReasoning
	case "function_call":
		return history.BlockCall
	}
	return ""
}

// content returns the item's whole text, reasoning or arguments.
func (i *item) content() string {
	var texts []string
	for _, part := range slices.Concat(i.Summary, i.Content) {
		texts = append(texts, part.Text+part.Refusal)
	}
	if i.Type == "reasoning" {
		return strings.Join(texts, paragraphBreak)
	}
	return cmp.Or(string(i.Arguments), strings.Join(texts, ""))
}

// state returns what goes back with the item's block: for reasoning the item itself, and for
// the others its id and phase. Reasoning that is neither encrypted nor in full has no state,
// since its id refers to something that the provider didn't store.
func (i *item) state() string {
	if i.Type != "reasoning" {
		return strings.TrimRight(i.ID+" "+i.Phase, " ")
	}
	if i.Encrypted == "" && len(i.Content) == 0 {
		return ""
	}
	var w jsonio.Writer
	parts := func(key string, parts []textPart) {
		w.Key(key).Array(func() {
			for _, part := range parts {
				w.Object(func() {
					w.Field("type", part.Type)
					w.Field("text", part.Text)
				})
			}
		})
	}
	w.Object(func() {
		w.Field("type", i.Type)
		w.Optional("id", i.ID)
		parts("summary", i.Summary)
		if len(i.Content) > 0 {
			parts("content", i.Content)
		}
		w.Optional("encrypted_content", i.Encrypted)
	})
	return string(w.Bytes())
}
