package eventlog

import "github.com/agentlog/agentlog/internal/storage/pack"

// ReaderVersion is the version of the vocabulary that this release understands. See [Event.Needs].
const ReaderVersion = 2

// Event is one immutable step of a session.
type Event struct {
	// Head is the event's position in its session. It is set by decoding, and ignored by [Seal].
	Head
	// At is when an input arrived. A decision has the time of the input that led to it.
	At Time
	// Key is an idempotency key, which makes an input safe to retry: a session acts on each key once.
	Key string
	// Observed marks an event that happened elsewhere: an importer saw it in a transcript, or a fork in its parent.
	Observed bool
	// Needs is the oldest ReaderVersion that may act on the event; zero means any. [Seal] raises it to what the body
	// needs. An older reader can list, show, export and verify the session, but not resume or replay it.
	Needs int
	Body  Body
}

// Body is what an event says: a pointer to one of this package's [Input] or [Decision] types, or an [*Unknown].
type Body interface {
	// Kind is the permanent name of the body's type.
	Kind() string
}

// Input is a Body that came from outside the runtime. Anyone may append one. So an input that repeats a key, or that
// answers something which is no longer waiting, is kept as a note and changes nothing.
type Input interface {
	Body
	isInput()
}

// Decision is a Body that the runtime derived from the events before it.
type Decision interface {
	Body
	isDecision()
}

type (
	input    struct{}
	decision struct{}
)

func (input) isInput()       {}
func (decision) isDecision() {}

// FromDriver reports whether only a session's driver appends this kind of body. The driver commits it together with all
// the decisions that follow from it.
func FromDriver(body Body) bool {
	switch body.(type) {
	case Decision, *Claimed, *AgentChanged, *Woke, *Released,
		*ModelReplied, *ModelFailed, *ToolReturned, *Checked, *Throttled, *Admitted, *ChildReported, *CallsCounted,
		*CallSuspended:
		return true
	}
	return false
}

// needs returns the oldest ReaderVersion that can fold a body, or zero for any.
func needs(body Body) int {
	if ruled, ok := body.(*Ruled); ok && ruled.Again {
		return 2 // version 1 knows only one ruling on a call, and would take a second for damage
	}
	if _, extends := body.(*ReplyExtended); extends {
		return 2
	}
	if _, edits := body.(*HistoryEdited); edits || concernsWait(body) {
		return 2
	}
	return 0
}

// Unknown stands for a body written by a later release. Its [Record] keeps every byte.
type Unknown struct {
	Name string `json:"-"`
}

// Kind implements [Body].
func (u *Unknown) Kind() string { return u.Name }

// bodyTypes maps each kind to its type. A new kind must be listed here to be decoded.
var bodyTypes = typesByKind(
	&Started{}, &Forked{}, &Claimed{}, &AgentChanged{}, &Woke{}, &Released{}, &UserSpoke{}, &ContextAdded{},
	&ModelReplied{}, &ModelFailed{}, &ToolReturned{}, &Checked{}, &UsageReported{}, &Labelled{}, &Noted{},
	&Throttled{}, &Admitted{}, &Remembered{}, &Forgot{}, &Pruned{},
	&HandedOver{}, &Bounded{}, &ChildReported{}, &ChildMoved{}, &CallsCounted{},
	&ReplyExtended{}, &TranscriptRead{},

	&ApprovalGiven{}, &DoubtResolved{}, &PauseRequested{}, &Resumed{}, &StopRequested{}, &Amended{}, &KillSwitched{},
	&Struck{}, &FactJudged{},

	&TurnBegan{}, &ModelAsked{}, &Retried{}, &ReplyRejected{}, &ReplyCommitted{}, &CheckAsked{}, &Ruled{},
	&CallHeld{}, &CallCleared{}, &CallDeferred{}, &CallStarted{}, &CallDoubted{}, &CallClosed{},
	&TurnEnded{}, &SentBack{}, &Paused{}, &Ended{},
	&Clipped{}, &Compacted{}, &AuxCallBegan{}, &AuxCallFailed{}, &Reviewed{}, &HistoryEdited{},

	&CallSuspended{}, &CallCompleted{}, &InterimReplied{},
)

func typesByKind(bodies ...Body) map[string]pack.Type {
	types := make(map[string]pack.Type, len(bodies))
	for _, b := range bodies {
		types[b.Kind()] = pack.TypeOf(b)
	}
	return types
}
