package turn

import (
	"cmp"
	"fmt"

	"github.com/acpagent/acp-agent/history"
)

// ModelInfo describes a model.
type ModelInfo struct {
	Provider string
	Name     string
	// ContextWindow and MaxOutputTokens are in tokens, and zero if unknown.
	ContextWindow   int
	MaxOutputTokens int
	// Price is nil if unknown. It is never guessed.
	Price *Price

	// TextOnly is set if the model is known to take no images, and ReadsPDF if its provider takes PDFs.
	// The gateway sends a note in place of what a model can't take.
	TextOnly, ReadsPDF bool
	// Searches is set if the model honours [Request.WebSearch].
	Searches bool

	// Published holds the vendor's published figures, if any. They count only where no other source has one.
	Published *ModelInfo
}

// ID is "provider/name". It is the Source of the messages that the model writes.
func (m ModelInfo) ID() string { return m.Provider + "/" + m.Name }

// Completed returns m with the figures that it lacks filled in: from listed, its entry in a provider's list, or else from
// Published. listed may be zero. A session does this itself, so it is for a program that uses a model outside one.
func (m ModelInfo) Completed(listed ModelInfo) ModelInfo {
	for _, other := range []*ModelInfo{&listed, m.Published} {
		if other == nil {
			continue
		}
		m.ContextWindow = cmp.Or(m.ContextWindow, other.ContextWindow)
		m.MaxOutputTokens = cmp.Or(m.MaxOutputTokens, other.MaxOutputTokens)
		m.Price = cmp.Or(m.Price, other.Price)
		m.TextOnly = m.TextOnly || other.TextOnly
	}
	return m
}

// readable returns the messages with a note in place of each image or PDF that the model
// can't take, and a warning for the user if there was any. The conversation itself keeps them.
func (m ModelInfo) readable(messages []history.Message) (_ []history.Message, warning string) {
	if m.ReadsPDF && !m.TextOnly {
		return messages, ""
	}
	note := func(image history.Image) string {
		switch {
		case image.IsPDF():
			warning = m.ID() + " takes no PDFs, so it is told of them, and not sent them."
			return fmt.Sprintf("[The PDF %q is left out: this model takes none. A command such as pdftotext can give its text.]", image.Name)
		case m.TextOnly:
			warning = m.ID() + " takes no images, so it is told of them, and not sent them."
			return "[An image is left out: this model takes none.]"
		}
		return ""
	}
	noted := make([]history.Message, len(messages))
	for i, message := range messages {
		noted[i] = message.WithoutImages(note)
	}
	return noted, warning
}

// Price is the cost of a million tokens of each kind. A zero cache price means the input price.
type Price struct {
	Input, Output, CacheRead, CacheWrite history.Cost
	// Search is the fee for one web search.
	Search history.Cost
	// Tier, if set, prices the calls that have much input.
	Tier *Tier
	// List marks a vendor's list price. A cost that comes from one is labelled so.
	List bool
}

// Tier is the price of the whole of a call that has more than Above tokens of input.
type Tier struct {
	Above int
	Price Price
}

// priced fills in the cost of fully reported usage, unless the provider gave one.
func (p *Price) priced(usage history.Usage) history.Usage {
	if p != nil && usage.Cost == nil && usage.InputTokens != nil && usage.OutputTokens != nil {
		usage.Cost = new(p.of(usage))
		usage.ListPrice = p.List
	}
	return usage
}

func (p *Price) of(usage history.Usage) history.Cost {
	if p == nil {
		return 0
	}
	input := valueOr(usage.InputTokens, 0)
	if p.Tier != nil && input > p.Tier.Above {
		return p.Tier.Price.of(usage)
	}
	read := history.Cost(valueOr(usage.CacheReadTokens, 0))
	written := history.Cost(valueOr(usage.CacheWriteTokens, 0))
	fresh := max(history.Cost(input)-read-written, 0)
	perMillion := fresh*p.Input + read*cmp.Or(p.CacheRead, p.Input) + written*cmp.Or(p.CacheWrite, p.Input) +
		history.Cost(valueOr(usage.OutputTokens, 0))*p.Output
	return (perMillion+500_000)/1_000_000 + history.Cost(usage.Searches)*p.Search
}
