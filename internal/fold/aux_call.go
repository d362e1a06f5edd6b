package fold

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// An aux call asks a model for a summary, a handoff or a review. It goes through the phases of a turn up to the reply,
// and so shares a turn's hook, retries and accounting. Its reply is never committed.

func (t *turn) beginAuxCall(b *eventlog.AuxCallBegan) error {
	t.AuxCall, t.FollowUp, t.Checks = b, true, nil
	return t.move(PhaseIdle, PhaseBegun)
}

func (t *turn) endAuxCall() error {
	if t.AuxCall == nil || t.Phase == PhaseAsked {
		return errors.New("no auxiliary call can end")
	}
	t.Phase, t.AuxCall, t.Reply, t.Failure, t.Attempts, t.Checks = PhaseIdle, nil, nil, nil, Attempts{}, nil
	return nil
}

func (s *State) auxCallBegan(b *eventlog.AuxCallBegan) error {
	if b.Purpose == eventlog.PurposeInterim {
		return s.beginInterim(b)
	}
	s.deliverAll()
	if err := checkSpans(b.Covers, s.history.items()); err != nil {
		return err
	}
	s.runs.reopen()
	return s.turn.beginAuxCall(b)
}

func (s *State) auxCallFailed(b *eventlog.AuxCallFailed) error {
	switch {
	case s.InInterim():
		s.interimFailed(b)
		return nil
	case b.Purpose != eventlog.PurposeReview:
		s.sizing.auxCallFailed(b)
	case !b.Again:
		s.steering.keepReview(nil, s.usage.Counts.Turns)
	}
	return s.turn.endAuxCall()
}

// AuxCall is the summary, handoff or review that is under way in place of a turn, or the interim reply, or nil.
func (s *State) AuxCall() *eventlog.AuxCallBegan { return s.turn.AuxCall }

// AuxMessage is the one message that the model is shown in the aux call under way. It is a transcript in plain text,
// which every provider accepts without the tools and the reasoning that it mentions.
// The request's digest covers it, so changing its wording changes the runtime's rules.
func (s *State) AuxMessage() eventlog.Message {
	aux := s.turn.AuxCall
	var lines []string
	for _, span := range aux.Covers {
		for i := span.From; i < span.To; i++ {
			lines = append(lines, transcribe(s.history.Entries[i].Kind, s.history.Messages[i].Content, aux.Tokens)...)
		}
	}
	transcript := tokencount.Excerpt(strings.Join(lines, "\n"), aux.Tokens)
	text := "<transcript>\n" + transcript + "\n</transcript>\n\n" + aux.Task
	return eventlog.Message{Role: eventlog.RoleUser, Content: eventlog.Text(text)}
}

var speakers = map[EntryKind]string{
	KindGoal:    "user",
	KindUser:    "user",
	KindReply:   "agent",
	KindInterim: "agent",
	KindSummary: "earlier summary",
	KindRuntime: "runtime",
	KindNote:    "runtime",
}

// transcribe returns a line for each block of a message. It indents all but the first line of a text, so that no text
// can pose as another speaker's. No one text may take more than a quarter of the transcript's tokens.
func transcribe(kind EntryKind, content eventlog.Content, transcriptTokens int) (lines []string) {
	say := func(speaker, text string) {
		lines = append(lines, speaker+": "+strings.ReplaceAll(tokencount.Excerpt(text, transcriptTokens/4), "\n", "\n  "))
	}
	for _, b := range content {
		switch {
		case b.Call != nil:
			say("agent calls", b.Call.Tool+" "+b.Call.Args)
		case b.Result != nil:
			say(fmt.Sprintf("result (%s)", b.Result.Outcome), b.Result.Content.Text())
		case b.Media != nil:
			say(speakers[kind], "(an attachment of type "+b.Media.Type+")")
		case b.Text != "":
			say(speakers[kind], b.Text)
		}
	}
	return lines
}
