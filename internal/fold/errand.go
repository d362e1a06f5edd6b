package fold

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// Review is the latest review, which came after Turn. It has no Verdict if it failed.
type Review struct {
	Turn    int
	Verdict *eventlog.Reviewed
}

// Errand is the summary, handoff or review that is under way in place of a turn, or nil.
func (s *State) Errand() *eventlog.ErrandBegan { return s.f.Errand }

// Review is the latest review.
func (s *State) Review() Review { return s.f.Review }

// An errand goes through the phases of a turn up to the reply, and so shares its hook, its retries and its accounts.
func (s *State) errandBegan(b *eventlog.ErrandBegan) error {
	s.emptyInbox()
	if err := checkSpans(b.Covers, s.f.History.items()); err != nil {
		return err
	}
	s.f.Errand, s.f.FollowUp, s.f.Ended, s.f.Checks = b, true, nil, nil
	return s.move(PhaseIdle, PhaseBegun)
}

func (s *State) errandFailed(b *eventlog.ErrandFailed) error {
	switch {
	case b.Purpose != eventlog.PurposeReview:
		s.f.Pressure.Setbacks++
		s.f.Pressure.Setback = b
	case !b.Again:
		s.f.Review = Review{Turn: s.f.Counts.Turns}
	}
	return s.endErrand()
}

func (s *State) endErrand() error {
	f := &s.f
	if f.Errand == nil || f.Phase == PhaseAsked {
		return errors.New("no errand can end")
	}
	f.Errand, f.Reply, f.Failure, f.Attempts, f.Checks, f.Phase = nil, nil, nil, Attempts{}, nil, PhaseIdle
	return nil
}

// errandMessage is plain text, which every provider takes without the tools and the reasoning that it tells of.
// Its form is part of the rules, since the digest covers it.
func (s *State) errandMessage() eventlog.Message {
	errand := s.f.Errand
	var lines []string
	for _, span := range errand.Covers {
		for i := span.From; i < span.To; i++ {
			lines = append(lines, transcribe(s.f.History.Entries[i].Kind, s.f.History.Messages[i].Content, errand.Tokens)...)
		}
	}
	transcript := Excerpt(strings.Join(lines, "\n"), errand.Tokens)
	return eventlog.Message{Role: eventlog.RoleUser, Content: eventlog.Text("<transcript>\n" + transcript + "\n</transcript>\n\n" + errand.Task)}
}

var speakers = map[EntryKind]string{KindGoal: "user", KindUser: "user", KindReply: "agent", KindSummary: "earlier summary", KindTold: "runtime", KindNote: "runtime"}

// transcribe indents all but the first line of a text, so that no text can pose as another speaker's.
// No one text may take more than a quarter of the whole.
func transcribe(kind EntryKind, content eventlog.Content, whole int) (lines []string) {
	say := func(speaker, text string) {
		lines = append(lines, speaker+": "+strings.ReplaceAll(Excerpt(text, whole/4), "\n", "\n  "))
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
