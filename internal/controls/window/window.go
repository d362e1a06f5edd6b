// Package window decides what stays in a session's context. Like every control, it is a pure function of the state.
//
// Start at [Compactor.Next], which picks the gentlest step that makes a request fit. plan.go measures the context and
// chooses the messages to remove, clip.go shortens single results, aux_call.go asks a model for a summary, a handoff or
// a review, and note.go writes what replaces the removed messages.
//
// The package's fractions and bounds are part of the rules: changing one changes what the runtime decides.
package window

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// These are the controls that the package's decisions name, unless a decision carries out another control's ruling.
const (
	Control         = "context"
	ControlServer   = "context.server" // It ends a session that does not fit the server's own window.
	ControlClip     = "context.clip"
	ControlOperator = "runtime.operator"
)

// maxCuts bounds the clips and compactions that one request may take.
const maxCuts = 8

// localRoom is less than any hosted model has. Below it, the user can probably raise the server's window.
const localRoom = 64_000

// Compactor keeps a session's requests small enough for the model, by clipping results and compacting the history.
type Compactor struct {
	// Room is how many tokens a request may have, or zero if only the provider knows.
	Room int
	// SetByServer is set if Room follows from the server's own window, which no policy can widen.
	SetByServer bool
	// CompactAt is the fraction of Room at which to compact. Keep is the fraction of the unpinned context that a
	// compaction leaves as it is.
	CompactAt, Keep float64
	Strategy        eventlog.Method
	ForgetsCalls    bool
	// Scope is the policy's constraints, in words.
	Scope []string
}

// Next returns the next step towards a request that fits, or nil if the request may be sent. The step is a clip, a
// compaction, an auxiliary model call for a summary or a handoff, or the end of a session whose request cannot be made
// to fit. spared is subtracted from the estimated size of the request.
func (c *Compactor) Next(s *fold.State, spared int) eventlog.Decision {
	estimate, pressure := s.Estimate()-spared, s.Pressure()
	if ruling := s.Correction(); ruling != nil && ruling.Verdict != eventlog.VerdictPause {
		return c.planFor(s, estimate, ruling.Control, ruling.Message).correct(ruling.Verdict)
	}
	if pressure.Overflows == 0 && (c.Room == 0 || float64(estimate) <= c.CompactAt*float64(c.Room)) {
		return nil
	}
	why := fmt.Sprintf("The request had grown to about %d tokens, and there is room for %d.", estimate, c.Room)
	if pressure.Guessed {
		why = fmt.Sprintf("The provider refused a request of about %d tokens after it had taken a shorter one, so it may be too long.", pressure.Refused)
	} else if pressure.Overflows > 0 {
		why = fmt.Sprintf("The provider refused a request of about %d tokens as too long.", pressure.Refused)
	}
	p := c.planFor(s, estimate, Control, why)
	overRoom, refused := c.Room > 0 && p.cappedEstimate() > c.Room, pressure.Overflows > 0 && pressure.Cuts == 0
	hopeless := overRoom && p.tokens(p.pinned) > c.Room
	if !hopeless && pressure.Cuts < maxCuts {
		if step := p.shrink(refused); step != nil {
			return step
		}
	}
	serverDecides := c.SetByServer && pressure.Overflows == 0 // The server's window may have grown since.
	if !refused && (!overRoom || serverDecides) {
		return nil
	}
	return p.giveUp(hopeless)
}

// CanSummarize reports whether a compaction would begin by asking the model for a summary.
func (c *Compactor) CanSummarize(s *fold.State) bool {
	return c.Strategy == eventlog.MethodSummarize && len(c.planFor(s, s.Estimate(), Control, "").older()) > 0
}

// shrink tries the gentlest step first. A request that the provider has refused must lose something, however little.
func (p *plan) shrink(refused bool) eventlog.Decision {
	must := refused || p.cappedEstimate() > p.tokens(p.pinned+p.space)
	if !must && p.estimate <= p.tokens(p.pinned+p.limit) {
		return nil
	}
	clip, unread := p.clipUnread()
	older := p.older()
	worthwhile := func(spans []eventlog.Span, method eventlog.Method) bool {
		return refused && len(spans) > 0 || p.tokensIn(spans) > tokencount.Text(p.note(method, spans, p.checkpoint))+minGain
	}
	switch {
	case must && clip != nil && unread > p.space*3/4:
		return clip
	case !p.state.Pressure().Compacted && worthwhile(older, p.Strategy):
		return p.compact(p.Strategy)
	case !must:
		return nil
	case clip != nil:
		return clip
	}
	// The latest turn is not dropped if it is only a guess that the request was too long.
	if largest := p.largest(); !p.state.Pressure().Guessed && worthwhile(largest, eventlog.MethodDrop) {
		return p.cut(eventlog.MethodDrop, largest, "", nil)
	}
	return nil
}

func (p *plan) giveUp(hopeless bool) *eventlog.Ended {
	if pressure := p.state.Pressure(); pressure.Guessed {
		return &eventlog.Ended{Reason: eventlog.StopModelError, Control: Control, Message: pressure.Error}
	}
	ended := &eventlog.Ended{Reason: eventlog.StopContextTooLong, Control: Control, Message: p.why + " Nothing more can be taken out."}
	if hopeless {
		ended.Message = fmt.Sprintf("The prompt, the tools, the goal and the latest message take about %d tokens by themselves, and there is room for %d.", p.tokens(p.pinned), p.Room)
	} else if said := p.state.Pressure().Error; said != "" {
		ended.Message += " It said: " + said
	}
	if p.SetByServer {
		ended.Control = ControlServer
	}
	if p.SetByServer && p.Room < localRoom && !strings.Contains(ended.Message, "OLLAMA_CONTEXT_LENGTH") {
		ended.Message = strings.TrimSuffix(ended.Message, ".") + ". " + overflow.Advice
	}
	return ended
}

func (p *plan) correct(verdict eventlog.Verdict) eventlog.Decision {
	switch {
	case verdict == eventlog.VerdictRollback:
		return p.cut(eventlog.MethodRollback, p.sinceCheckpoint(), "", nil)
	case verdict == eventlog.VerdictReset:
		return p.compact(eventlog.MethodReset)
	case p.Strategy == eventlog.MethodDrop:
		return p.compact(eventlog.MethodDrop)
	}
	return p.compact(eventlog.MethodSummarize)
}

// compact compacts by a method. If the model has failed at that, it drops messages instead, which needs no model.
func (p *plan) compact(method eventlog.Method) eventlog.Decision {
	older := p.older()
	if failure := p.state.Pressure().LastAuxFailure; failure != nil && !failure.Again {
		p.why += fmt.Sprintf(" The %s failed.", failure.Purpose)
		method = eventlog.MethodDrop
	}
	switch {
	case method == eventlog.MethodReset:
		return p.askForHandoff()
	case method == eventlog.MethodSummarize && len(older) > 0:
		return p.askForSummary(older)
	}
	return p.cut(eventlog.MethodDrop, p.olderButSummary(), "", nil)
}

// cut takes messages out, and leaves in their place any summary, and a note of where the work stands.
func (p *plan) cut(method eventlog.Method, dropped []eventlog.Span, summary string, handoff *eventlog.Handoff) *eventlog.Compacted {
	checkpoint := p.checkpoint
	if handoff != nil {
		checkpoint.Open, checkpoint.Lessons = handoff.Open, handoff.Lessons
	}
	c := &eventlog.Compacted{
		Control: p.control, Method: method, Why: p.why, Dropped: dropped, Kept: len(p.entries), Before: p.estimate,
		Summary: eventlog.Text(summary), Note: p.note(method, dropped, checkpoint), Handoff: handoff, ForgetsCalls: p.ForgetsCalls,
	}
	for _, span := range dropped {
		c.Kept -= span.To - span.From
		if replies := p.layout.Within(span, fold.KindReply); len(replies) > 0 {
			c.FirstTurn, c.LastTurn = cmp.Or(c.FirstTurn, p.entries[replies[0]].Turn), p.entries[replies[len(replies)-1]].Turn
		}
	}
	c.After = p.tokens(p.state.CountedTokens() - p.tokensIn(dropped) + tokencount.Text(summary) + tokencount.Text(c.Note))
	return c
}
