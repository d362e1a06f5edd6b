package fold

import (
	"errors"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold/internal/digest"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// An interim reply answers a user who writes while a turn's calls wait. It is an aux call in the middle of that turn:
// the turn is set aside, the aux call goes through the phases up to the reply, and the turn is then taken up again.
// No call starts meanwhile. The user's messages stay in the inbox, and so stay unheard to the rules and to approvers,
// since the model had not heard them when it made the calls.

// interim is the part that follows the interim replies of the turn under way.
type interim struct {
	// Parked is the turn that has been set aside, or nil if no interim reply is under way.
	Parked *parkedTurn
	// Asked is the latest user message that the reply under way answers, and Queued the length of the inbox up to there.
	Asked  uint64
	Queued int
	// Results are the calls' results and placeholders as they were when that reply began. The request must not change
	// with what comes after it has been recorded.
	Results eventlog.Content
	// Rejections are what the model is told of its rejected attempts at that reply.
	Rejections []string

	// Done is the latest user message that needs no interim reply any more. Text is the reply to it, or Failure why
	// there is none.
	Done          uint64
	Text, Failure string
	// Spoke is set if the turn has had any interim reply.
	Spoke bool
}

// parkedTurn is what an aux call would overwrite of a turn whose calls are open.
type parkedTurn struct {
	Request  request
	Reply    *eventlog.ModelReplied
	ReplySeq uint64
}

// The request's digest covers these texts, so changing them changes the runtime's rules.
const (
	interimEnded = "Your replies above were written while your calls were still waiting. Those calls are over now, and their results " +
		"stand directly after them. The user has not been told of those results yet. Go on from there."
	awaitsApproval = "This call has not run. It is waiting for a person to approve it."
	awaitsOthers   = "This call has not run. It is waiting for the calls before it."
	awaitsPerson   = "It is not known yet whether this call took effect. A person has been asked to find out."
	awaitsResult   = "This call has started, and is waiting for its result."
)

// interimResultTokens bounds each result in an interim request, since none has been clipped yet.
const interimResultTokens = 2000

func (in *interim) skipTo(message uint64) { in.Done, in.Text, in.Failure = message, "", "" }

func (s *State) beginInterim(b *eventlog.AuxCallBegan) error {
	t := &s.turn
	if err := t.move(PhaseActing, PhaseBegun); err != nil {
		return err
	}
	s.interim.Parked = &parkedTurn{t.Request, t.Reply, t.ReplySeq}
	s.interim.Asked, s.interim.Queued = s.inbox.Latest.Seq, len(s.inbox.Queue)
	for c := range s.batch.all {
		s.interim.Results = append(s.interim.Results, eventlog.Block{Result: c.interimResult()})
	}
	t.AuxCall, t.Checks = b, nil
	return nil
}

// unpark takes the turn up again. Unless the interim reply has been concluded, it begins anew when it is next due.
func (s *State) unpark() {
	t, parked := &s.turn, s.interim.Parked
	t.Phase, t.AuxCall, t.Failure, t.Checks = PhaseActing, nil, nil, nil
	t.Request, t.Reply, t.ReplySeq = parked.Request, parked.Reply, parked.ReplySeq
	s.interim.Parked, s.interim.Results = nil, nil
}

func (s *State) concludeInterim(text, failure string) {
	in := &s.interim
	if in.Asked > in.Done {
		in.Done, in.Text, in.Failure = in.Asked, text, failure
	}
	in.Rejections = nil
	s.turn.forgetAttempts()
	s.unpark()
}

func (s *State) interimReplied(b *eventlog.InterimReplied) error {
	if !s.InInterim() || s.turn.Phase != PhaseReplied {
		return errors.New("no interim reply is a candidate")
	}
	reply := s.newItem(KindInterim, eventlog.RoleAssistant, eventlog.Text(b.Text))
	reply.Seq = s.turn.ReplySeq
	s.inbox.Queue = slices.Insert(s.inbox.Queue, s.interim.Queued, reply)
	s.interim.Spoke = true
	s.concludeInterim(b.Text, "")
	return nil
}

func (s *State) interimRejected(b *eventlog.ReplyRejected) error {
	s.interim.Rejections, s.turn.Checks = append(s.interim.Rejections, b.Message), nil
	return s.turn.move(PhaseReplied, PhaseBegun)
}

// interimFailed gives an interim reply up in any phase, since the session may have to end while it is awaited.
func (s *State) interimFailed(b *eventlog.AuxCallFailed) {
	if s.turn.Phase == PhaseAsked {
		s.clock.countWork()
		s.abandonRequest()
	}
	s.driver.unthrottle()
	if b.Again {
		s.unpark()
		return
	}
	s.concludeInterim("", b.Message)
}

// endInterims follows the end of a turn. The history must not end with the model's own reply, nor let the model think
// that it has reported the results already.
func (s *State) endInterims() {
	if s.interim.Spoke {
		s.mention(eventlog.Text(interimEnded))
	}
	s.interim = interim{}
}

// InInterim reports whether an interim reply is under way.
func (s *State) InInterim() bool { return s.interim.Parked != nil }

// InterimSeq is the sequence number of the latest user message that the interim reply under way answers.
func (s *State) InterimSeq() uint64 { return s.interim.Asked }

// InterimDue reports whether the turn can do nothing but wait, and the user is owed a reply meanwhile. None is made
// while a strike is outstanding, since the model would be shown what was struck.
func (s *State) InterimDue() bool {
	unanswered := func(it item) bool { return it.Kind == KindUser && it.Seq > s.interim.Done }
	return s.session.Setup.TalksWhileWaiting && s.turn.Phase == PhaseActing && len(s.history.Strikes) == 0 &&
		s.session.Start.Parent == "" && slices.ContainsFunc(s.inbox.Queue, unanswered) && s.callsWait()
}

// InterimRejections counts the rejected attempts at the interim reply under way.
func (s *State) InterimRejections() int { return len(s.interim.Rejections) }

// Interim returns the interim reply to the user's latest message, or why there is none. Both are empty if none was due.
func (s *State) Interim() (text, failure string) {
	if s.interim.Done != s.inbox.Latest.Seq {
		return "", ""
	}
	return s.interim.Text, s.interim.Failure
}

// InterimMessages are what follows the history in the request for an interim reply: a result for every call, as each
// provider requires, the messages in the inbox, and the task.
func (s *State) InterimMessages() []eventlog.Message {
	messages := []eventlog.Message{{Role: eventlog.RoleTool, Content: s.interim.Results}}
	for _, it := range s.inbox.Queue[:s.interim.Queued] {
		messages = append(messages, it.Message)
	}
	task := eventlog.Text(s.turn.AuxCall.Task)
	for _, rejection := range s.interim.Rejections {
		task = append(task, eventlog.Text(rejection)...)
	}
	return append(messages, eventlog.Message{Role: eventlog.RoleUser, Content: task})
}

// interimResult is a call's result, or a placeholder that says how far the call has come. It leaves out why a call is
// held, which is meant for the approver and not for the user.
func (c *Call) interimResult() *eventlog.ToolResult {
	outcome, text := eventlog.OutcomeOK, awaitsResult
	switch {
	case c.Finished():
		outcome, text = c.Outcome, tokencount.Excerpt(c.Result.Text(), interimResultTokens)
	case c.Stage == StageHeld:
		text = awaitsApproval
	case c.Stage == StageInDoubt:
		text = awaitsPerson
	case c.Starts == 0:
		text = awaitsOthers
	case c.Suspension != nil && c.Suspension.Note != "":
		text += " The tool says: " + c.Suspension.Note
	}
	return &eventlog.ToolResult{Call: c.ID, Outcome: outcome, Content: eventlog.Text(text)}
}

func (s *State) interimDigest() eventlog.Hash {
	s.history.updateDigest()
	sum := s.history.Digest
	for _, message := range s.InterimMessages() {
		sum = digest.AddMessage(sum, &message)
	}
	return sum
}

// interimEstimate is the input tokens of the request for an interim reply.
func (s *State) interimEstimate() int {
	counted := s.history.Tokens
	for _, message := range s.InterimMessages() {
		counted += tokencount.PerMessage + tokencount.Content(message.Content)
	}
	return s.sizing.Calibration.estimate(counted)
}
