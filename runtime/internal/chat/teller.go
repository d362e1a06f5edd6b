package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Kind is what an [Update] says. runtime.ChatKind describes the kinds.
type Kind string

// The kinds.
const (
	Text         Kind = "text"
	Discard      Kind = "discard"
	Reply        Kind = "reply"
	CallStarted  Kind = "call_started"
	CallWaiting  Kind = "call_waiting"
	CallFinished Kind = "call_finished"
)

// Live says which replies are told while they are written. runtime.Live describes the values.
type Live int

// The values.
const (
	LiveUnlessChecked Live = iota
	LiveAlways
	LiveNever
)

// Update is one step of a conversation.
type Update struct {
	Kind Kind
	// Text is the new piece for [Text], and the whole for [Reply] and [Discard].
	Text string
	// Seq is the event that holds a [Reply].
	Seq  uint64
	Call Call
}

// Teller turns a session's events and deltas into updates.
type Teller struct {
	State *fold.State
	live  Live
	// from gives the sequence number at or after which the message stands whose answer is told. If it is nil, the
	// whole session is told.
	from func(*fold.State) uint64
	// resumed is set if the message answers a question, so that the rest of that turn's calls are part of its answer.
	resumed bool

	shown    strings.Builder // the text that has been told of a reply which is not yet settled
	repeated int             // how many bytes of that text a new subscription is yet to deliver again
	draft    *draft          // the reply that has come, and may yet be rejected
	accepted string          // the text of the latest reply that stands
	calls    map[string]progress
	updates  []Update
}

// draft is a whole reply that is not yet settled.
type draft struct {
	seq       uint64
	text      string
	committed bool
}

// NewTeller returns a teller of all that follows a state, which it takes over.
func NewTeller(s *fold.State, live Live) *Teller {
	t := &Teller{State: s, live: live, calls: map[string]progress{}}
	t.findDraft()
	t.skipCalls()
	return t
}

// findDraft takes up the reply that the state has, if that is not yet settled.
func (t *Teller) findDraft() {
	s := t.State
	if phase := s.Phase(); t.speaks() && (phase == fold.PhaseReplied || phase == fold.PhaseActing && t.maySendBack()) {
		t.draft = &draft{seq: s.ReplySeq(), text: s.Reply().Content.Text(), committed: phase == fold.PhaseActing}
	}
}

// NewAnswerTeller returns a teller of the answer to one message. s is a state of the session from before or after the
// message was sent, and from gives the sequence number at or after which the message stands, or will stand.
func NewAnswerTeller(ctx context.Context, log eventlog.Log, s *fold.State, from func(*fold.State) uint64, live Live) (*Teller, error) {
	s, err := Rewind(ctx, log, s, from(s)-1)
	return &Teller{State: s, live: live, from: from, calls: map[string]progress{}}, err
}

// Rewind returns the state of a session as it was after an event. That is s itself, unless s has gone further.
func Rewind(ctx context.Context, log eventlog.Log, s *fold.State, seq uint64) (*fold.State, error) {
	if s.Head().Seq <= seq {
		return s, nil
	}
	earlier := fold.New(s.Session())
	for e, err := range eventlog.Events(log.Read(ctx, s.Session(), 0)) {
		if err == nil && e.Seq > seq {
			break
		}
		if err == nil {
			err = earlier.Apply(e)
		}
		if err != nil {
			return nil, err
		}
	}
	return earlier, earlier.ReadCopyMark(ctx, log)
}

// Asked reports whether the state has come as far as the message.
func (t *Teller) Asked() bool {
	return t.from == nil || t.State.LastUserMessageSeq() >= t.from(t.State)
}

// Answered reports whether the run that answers the message has ended. Later events are no part of the answer.
func (t *Teller) Answered() bool {
	if t.from == nil {
		return false
	}
	end, _ := t.State.RunEnds().Answering(t.from(t.State))
	return end != nil
}

// heard reports whether the model has heard the message. The turn that was under way when it came has not.
func (t *Teller) heard() bool { return t.from == nil || t.State.HeardSeq() >= t.from(t.State) }

// speaks reports whether the reply under way is one to tell: it is meant for the user, and follows the message.
func (t *Teller) speaks() bool {
	if s := t.State; s.InInterim() {
		return t.from == nil || s.InterimSeq() >= t.from(s)
	}
	return t.State.AuxCall() == nil && t.heard()
}

// Resubscribed says that the deltas which follow come from a new subscription, and so start at the reply's beginning.
func (t *Teller) Resubscribed() { t.repeated = t.shown.Len() }

// Delta takes the next piece of the text that the model is writing. The result is valid until the next call.
func (t *Teller) Delta(text string) []Update {
	t.updates = t.updates[:0]
	if t.State.Phase() == fold.PhaseAsked && t.speaks() && t.isLive() {
		again := min(t.repeated, len(text))
		t.repeated -= again
		t.add(text[again:])
	}
	return t.updates
}

// Event takes the session's next event. The result is valid until the next call.
func (t *Teller) Event(e eventlog.Event) ([]Update, error) {
	t.updates = t.updates[:0]
	s := t.State
	wasInInterim := s.InInterim()
	if err := s.Apply(e); err != nil {
		return nil, err
	}
	if spoke, ok := e.Body.(*eventlog.UserSpoke); ok && spoke.Answers != "" && !t.heard() && !t.resumed && t.Asked() {
		t.resumed = true
		t.skipCalls()
	}
	t.tellReply(e)
	if wasInInterim != s.InInterim() { // a turn's own reply is set aside meanwhile
		t.discard()
		t.findDraft()
	}
	if t.heard() || t.resumed {
		t.tellCalls()
	}
	return t.updates, nil
}

// Finish settles what is open when the telling ends, so that the updates agree with the answer, which may be empty. It
// also tells of the calls from before the message that the answer waits for.
func (t *Teller) Finish(answer string) []Update {
	t.updates = t.updates[:0]
	if answer != "" && (answer != t.accepted || t.draft != nil) {
		t.draft = &draft{seq: t.State.ReplySeq(), text: answer}
		t.accept()
	}
	t.discard()
	if !t.Answered() {
		t.tellWaiting()
	}
	return t.updates
}

// Abandon takes back the text that is not settled, when the telling is cut short.
func (t *Teller) Abandon() []Update {
	t.updates = t.updates[:0]
	t.discard()
	return t.updates
}

// tellReply follows a reply from its first delta until it stands or falls.
func (t *Teller) tellReply(e eventlog.Event) {
	s := t.State
	switch body := e.Body.(type) {
	case *eventlog.ModelReplied:
		if s.ReplySeq() == e.Seq && t.speaks() {
			if t.draft = (&draft{seq: e.Seq, text: body.Content.Text()}); t.isLive() {
				t.show(t.draft.text)
			}
		}
	case *eventlog.ReplyCommitted:
		if t.draft != nil {
			if t.draft.committed = true; !t.maySendBack() {
				t.accept()
			}
		}
	case *eventlog.InterimReplied:
		if t.draft != nil {
			t.accept()
		}
	case *eventlog.ReplyRejected, *eventlog.SentBack:
		t.discard()
	case *eventlog.TurnBegan, *eventlog.AuxCallBegan: // the reply before did not end the task after all
		t.settle(!s.InInterim())
	case *eventlog.Ended:
		t.settle(body.Reason.ByModel())
	}
	if t.draft == nil && s.Phase() != fold.PhaseAsked { // the request has failed, or was given up
		t.discard()
	}
}

func (t *Teller) settle(stands bool) {
	if stands && t.draft != nil && t.draft.committed {
		t.accept()
	} else {
		t.discard()
	}
}

func (t *Teller) has(point eventlog.Point) bool {
	return slices.Contains(t.State.Setup().Checks, point)
}

func (t *Teller) checksEnd() bool { return t.has(eventlog.PointGoal) || t.has(eventlog.PointTaskEnd) }

// isLive reports whether text is told before its reply stands. While a reply is written, nobody knows whether it will
// end the task, so a check of the end holds back every reply.
func (t *Teller) isLive() bool {
	return t.live == LiveAlways || t.live == LiveUnlessChecked && !t.has(eventlog.PointBeforeCommit) && !t.checksEnd()
}

// maySendBack reports whether the committed reply may yet be sent back, as an answer that does not finish the task.
func (t *Teller) maySendBack() bool {
	s := t.State
	calls := s.Reply().Content.Calls()
	if len(calls) == 0 {
		needsResult := slices.ContainsFunc(s.Setup().Tools, func(def eventlog.ToolDef) bool { return def.Ends == eventlog.StopResult })
		return s.Reply().Finish != eventlog.FinishPaused && (needsResult || t.checksEnd())
	}
	return t.checksEnd() && slices.ContainsFunc(calls, func(call eventlog.ToolCall) bool {
		def, _ := s.Tool(call.Tool)
		return def.Ends != ""
	})
}

func (t *Teller) add(text string) {
	if text != "" {
		t.shown.WriteString(text)
		t.updates = append(t.updates, Update{Kind: Text, Text: text})
	}
}

// show tells what is missing of a whole text. If the deltas were not its beginning, it starts again.
func (t *Teller) show(whole string) {
	if !strings.HasPrefix(whole, t.shown.String()) {
		t.takeBack()
	}
	t.add(whole[t.shown.Len():])
}

func (t *Teller) accept() {
	if t.show(t.draft.text); t.draft.text != "" {
		t.updates = append(t.updates, Update{Kind: Reply, Text: t.draft.text, Seq: t.draft.seq})
	}
	t.accepted, t.draft, t.repeated = t.draft.text, nil, 0
	t.shown.Reset()
}

func (t *Teller) discard() {
	t.takeBack()
	t.draft = nil
}

func (t *Teller) takeBack() {
	if t.shown.Len() > 0 {
		t.updates = append(t.updates, Update{Kind: Discard, Text: t.shown.String()})
	}
	t.shown.Reset()
	t.repeated = 0
}
