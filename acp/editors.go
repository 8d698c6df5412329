package acp

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// This file has all that is done for one editor in particular. docs/dev/figures.md names the versions that need it.

// product is the editor that a client is known to be.
type product int32

const (
	anyEditor product = iota
	// unnamed is a client that may be either of the Neovim plugins, until its first request.
	unnamed
	zed
	codeCompanion
	avante
)

func (e *editor) is(p product) bool { return product(e.product.Load()) == p }
func (e *editor) become(p product)  { e.product.Store(int32(p)) }

// recognize goes by what the client says in initialize.
func (e *editor) recognize(info wire.Optional[wire.Implementation]) {
	switch {
	case info.Value.Name == "zed":
		e.become(zed)
	case info.Value.Name == "CodeCompanion.nvim":
		e.become(codeCompanion)
	case !info.Present && e.offers == offers{readFiles: true, writeFiles: true}:
		e.become(unnamed)
	default:
		e.become(anyEditor)
	}
}

// recognizeByFirstRequest knows a CodeCompanion whose settings give no name: it logs in before it is asked to.
func (e *editor) recognizeByFirstRequest(method string) {
	if e.is(unnamed) && method == wire.MethodAuthenticate {
		e.become(codeCompanion)
	}
}

// adaptBuffers takes away what the editor offers but gets wrong.
func (e *editor) adaptBuffers(buffers turn.Buffers) turn.Buffers {
	switch {
	case e.is(codeCompanion):
		// It reads from the disk but writes over the buffer, so unsaved text would be lost, and it adds a line
		// to what it writes. It watches the disk by itself.
		return turn.Buffers{}
	case e.is(avante):
		// It writes the disk and then reloads the buffer. With unsaved text that fails, and it never answers.
		buffers.SavedOnly = true
	}
	return buffers
}

// adaptError lets a refusal be seen in CodeCompanion, which shows every error but an internal one.
func (e *editor) adaptError(sessionID string, err error) error {
	if err == nil || !e.is(codeCompanion) {
		return err
	}
	coded := *protocolError(sessionID, err)
	if coded.Code == wire.CodeInternal {
		coded.Code = wire.CodeInvalidRequest
	}
	return &coded
}

// adaptTitle keeps CodeCompanion from cutting a call's title at a colon, a dash or an arrow: it takes code whole.
func (e *editor) adaptTitle(title string) string {
	if !e.is(codeCompanion) {
		return title
	}
	return "`" + strings.ReplaceAll(title, "`", "") + "`"
}

// adaptCard keeps CodeCompanion from labelling a command with the first file that it changed, in place of its title.
func (e *editor) adaptCard(card history.Card) history.Card {
	if e.is(codeCompanion) && card.Command != "" {
		card.Diffs = nil
		card.Locations = nil
	}
	return card
}

// adaptOptions leaves out the answers that would grant more than the user meant.
//
// After one "always", avante gives that answer to every later question without showing it, which would save a rule
// for each. CodeCompanion puts its own label on an option, so a plan's two modes would both be "Always accept".
func (e *editor) adaptOptions(request turn.Permission) []wire.PermissionOption {
	options := permissionOptions(request)
	if e.is(avante) || e.is(codeCompanion) && request.Proposal {
		return slices.DeleteFunc(options, func(option wire.PermissionOption) bool { return option.Kind == wire.AllowAlways })
	}
	return options
}

// spellOut says what a question is about as a message first, since CodeCompanion shows only a title or a diff with it.
func (d *dialectV1) spellOut(target string, request turn.Permission) {
	if !d.is(codeCompanion) {
		return
	}
	details := questionDetails(request.Card, request.Reason)
	if request.Proposal {
		details = append(details, request.Card.Output)
	}
	for _, text := range details {
		d.speak(target, uuid.NewString(), turn.Delta{Text: clip.Middle(text, partBytes, "")})
	}
}

// repeatCommands sends Zed the slash commands again, for the sessions that have had no prompt since they opened.
// Zed forgets a list that comes before it has built the thread's view, which takes a while after a replay, and then
// refuses every command. It lists the sessions once the view is there, so that is when this is called.
func (c *connection) repeatCommands() {
	if !c.is(zed) {
		return
	}
	c.mu.Lock()
	following := slices.Collect(maps.Values(c.attached))
	c.mu.Unlock()
	for _, a := range following {
		c.offerStop(a)
	}
	for _, s := range c.registry.Sessions() {
		v := c.viewOf(s)
		if v == nil {
			continue
		}
		s.Go(func(context.Context) { // the list must not wait for a view that is replaying
			doubtful := false
			v.locked(func() {
				doubtful = !v.commands.certain
				if doubtful {
					v.commands.sent = commandList{}
				}
			})
			if doubtful {
				v.sendCommands(false)
			}
		})
	}
}

// adaptPrompt puts what the user typed first, where commands and titles are looked for.
// Both Neovim plugins send their context ahead of it, as text.
func (e *editor) adaptPrompt(blocks []history.Block) []history.Block {
	if typed, before, ok := unwrapAvante(blocks); ok {
		e.become(avante)
		return withContext(typed, before)
	}
	last := len(blocks) - 1
	if e.is(codeCompanion) && last > 0 && blocks[last].Kind == history.BlockText {
		return withContext(blocks[last].Text, blocks[:last])
	}
	return blocks
}

// withContext returns the typed text, and then the other blocks, whose text is for the model alone.
func withContext(typed string, others []history.Block) []history.Block {
	blocks := []history.Block{history.Text(typed)}
	for _, block := range others {
		block.Hidden = block.Kind == history.BlockText
		blocks = append(blocks, block)
	}
	return blocks
}

// unwrapAvante reads a prompt of avante's: the selected files and code, the user's last five messages with
// the newest first, and a closing remark. It returns the newest and what came before it. The older ones have been
// answered, and one may be a command, so they are left out.
func unwrapAvante(blocks []history.Block) (typed string, before []history.Block, ok bool) {
	if len(blocks) == 0 {
		return "", nil, false
	}
	remark, _ := inTag(blocks[len(blocks)-1].Text, "system_context")
	if !strings.HasPrefix(remark, "Continuing from previous session with ") {
		return "", nil, false
	}
	for i, block := range blocks {
		if typed, ok := inTag(block.Text, "previous_user_message"); ok {
			return typed, blocks[:i], true
		}
	}
	return "", nil, false
}

// inTag returns what is inside a text that is one element with that name.
func inTag(text, name string) (string, bool) {
	text, opened := strings.CutPrefix(text, "<"+name+">")
	text, closed := strings.CutSuffix(text, "</"+name+">")
	if !opened || !closed {
		return "", false
	}
	return text, true
}
