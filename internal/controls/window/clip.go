package window

import (
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tokencount"
)

const (
	// MinClip is the fewest tokens that anything is clipped to.
	MinClip = 200
	// markTokens is left for saying what is missing.
	markTokens = 100
)

// piece is a part of a message, with what it shows now.
type piece struct {
	fold.Part
	content  eventlog.Content
	tool     string
	fromUser bool
}

// unread yields what the model has not seen yet. Clipping that invalidates neither the provider's cache nor a signature
// of its thinking. The latest user message is pinned, so it is left out.
func unread(s *fold.State) iter.Seq[piece] {
	layout := s.Layout()
	messages, entries := layout.Messages, layout.Entries
	return func(yield func(piece) bool) {
		pinned := true
		for i := len(entries) - 1; i >= 0 && entries[i].Kind != fold.KindReply; i-- {
			users := entries[i].Kind == fold.KindUser
			if users && pinned {
				pinned = false
				continue
			}
			var calls []eventlog.ToolCall
			if entries[i].Kind == fold.KindResults {
				calls = messages[i-1].Content.Calls()
			}
			for n, part := range entries[i].Parts {
				p := piece{Part: part, content: messages[i].Content, fromUser: users}
				if calls != nil {
					p.content, p.tool = p.content[n].Result.Content, calls[n].Tool
				}
				p.content = p.content[:part.Blocks]
				if !yield(p) {
					return
				}
			}
		}
	}
}

// ClipLong clips each new result or message of the runtime's that has more than so many tokens, or returns nil.
func ClipLong(s *fold.State, tokens int) *eventlog.Clipped {
	clipped := eventlog.Clipped{Control: ControlClip}
	for p := range unread(s) {
		if def, _ := s.Tool(p.tool); p.Tokens > tokens && !p.Clipped && !p.fromUser && def.Builtin != eventlog.BuiltinOutput {
			p.addTo(&clipped, p.clip(s, tokens))
		}
	}
	if len(clipped.Clips) == 0 {
		return nil
	}
	clipped.Why = fmt.Sprintf("It is longer than %d tokens.", tokens)
	return &clipped
}

func (p piece) addTo(clipped *eventlog.Clipped, clip eventlog.Clip) {
	clipped.Clips = append(clipped.Clips, clip)
	clipped.Before, clipped.After = clipped.Before+p.Tokens, clipped.After+tokencount.Content(clip.Content)
}

// clipUnread fits the unread pieces into half of the space, by clipping the longest ones. It also returns their size
// before clipping.
func (p *plan) clipUnread() (clipped *eventlog.Clipped, tokens int) {
	pieces := sorting.Collect(unread(p.state), func(a, b piece) int { return a.Tokens - b.Tokens })
	clipped = &eventlog.Clipped{Control: p.control, Why: p.why}
	left := p.space / 2
	for i, piece := range pieces {
		share := max(left/(len(pieces)-i), MinClip)
		if piece.Tokens > share+markTokens {
			piece.addTo(clipped, piece.clip(p.state, share))
		}
		tokens, left = tokens+piece.Tokens, left-min(piece.Tokens, share)
	}
	if len(clipped.Clips) == 0 {
		return nil, tokens
	}
	return clipped, tokens
}

// clip keeps the start and the end of the text, and the attachments that fit in half of the tokens.
// Clipping again keeps less of both ends, so the offsets are still those of the whole.
func (p piece) clip(s *fold.State, tokens int) eventlog.Clip {
	var attached eventlog.Content
	lost, left := 0, tokens-markTokens
	for _, b := range p.content {
		switch size := tokencount.Content(eventlog.Content{b}); {
		case b.Media == nil:
		case left-size >= tokens/2:
			attached, left = append(attached, b), left-size
		default:
			lost++
		}
	}
	text := p.content.Text()
	head, tail := tokencount.Ends(text, left)
	omitted := eventlog.Span{From: min(len(head), p.Size), To: max(p.Size-len(tail), min(len(head), p.Size))}
	if len(head) < len(text) {
		text = head + "\n" + gap(s, p.Source, omitted, p.Size) + "\n" + tail
	}
	if lost > 0 {
		text += fmt.Sprintf("\n[Attachments left out for their size: %d.]", lost)
	}
	return eventlog.Clip{Source: p.Source, Omitted: omitted, Content: append(eventlog.Text(text), attached...)}
}

// gap writes the marker that stands for the omitted text. It names the event that is about to be appended, by which the
// output tool finds the whole result.
func gap(s *fold.State, source uint64, omitted eventlog.Span, size int) string {
	text := fmt.Sprintf("[Clipped: bytes %d to %d of %d are left out.", omitted.From, omitted.To, size)
	tools := s.Setup().Tools
	if i := slices.IndexFunc(tools, func(t eventlog.ToolDef) bool { return t.Builtin == eventlog.BuiltinOutput }); i >= 0 {
		text += fmt.Sprintf(` To read on, call %s with {"id": "%d-%d", "offset": %d}.`, tools[i].Name, s.Head().Seq+1, source, omitted.From)
	}
	return text + "]"
}
