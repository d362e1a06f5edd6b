package fold

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// State is where a session stands after some prefix of its events. It is not safe for concurrent use.
// The slices, maps and pointers that its methods return are its own: read them, and change nothing.
type State struct {
	f          fields
	keepsCalls bool
	ranIndex   any     // see [RanIndex]
	layout     *Layout // see [State.Layout]
	mark       string  // what the log says of the session, which is no part of the fold: see [State.ReadMark]
	// rootUnheard is no part of the fold either: see [State.ReadRoot].
	rootUnheard []UnheardMessage
}

// fields is all that a State knows, and is what a snapshot holds. Raise [Version] when it changes.
type fields struct {
	Session string
	Head    eventlog.Head
	Start   eventlog.Started
	Setup   eventlog.Setup
	Policy  string
	Fork    *eventlog.Forked
	Labels  map[string]string
	Keys    map[string]uint64 // the sequence number of the input that took each
	Needs   string            // the kind of the first event that only a later release can act on

	Claim  uint64 // the sequence number of the latest claim
	Host   string // of that claim
	Rules  int    // the version that the claim names
	Driven bool
	Gap    bool // the session was taken up in the middle of its work

	Lineage  lineage
	Copies   copies
	ForkedAt uint64 // the sequence number of Fork

	Pausing     *eventlog.PauseRequested
	Paused      *eventlog.Paused
	Stop        stop
	Grants      []eventlog.Grant
	Revocations int
	Amended     uint64 // the latest amendment
	Resumes     int
	Throttle    throttle

	Children children
	Bounds   []eventlog.Bound
	Handover *eventlog.HandedOver

	Goal, SubGoal string
	Message       userMessage
	Inbox         []item        // waits for the next turn
	Heard         userMessage   // the latest user message that has left the inbox
	Unheard       []userMessage // the user messages in the inbox that have not been struck, the earliest first
	History       history
	Gauge         gauge
	Pressure      Pressure
	Windows       map[string]ServerWindow // by model
	Strikes       []eventlog.Struck
	Recalled      uint64 // the latest user message for which memory was asked
	Progress      Progress

	Phase     Phase
	Aside     bool
	Errand    *eventlog.ErrandBegan
	Reply     *eventlog.ModelReplied // of this turn, or else of the last
	ReplySeq  uint64
	Failure   *eventlog.ModelFailed
	Asked     asked       // the latest request
	Dropped   presumption // the latest one whose reply was given up on
	Attempts  Attempts
	Refusals  int // of all the model calls, those that an open breaker kept from the model
	Revisions Revisions
	Checks    []Check
	Batch     []Call
	Ending    *eventlog.ToolCall // the call of this turn that ends the task
	FollowUp  bool               // the model has more to answer than the user's messages
	Halt      *eventlog.Ruled
	Ended     *eventlog.Ended

	Correction *eventlog.Ruled
	Barred     *eventlog.Ruled
	Review     Review
	Trail      []TrailCall
	Writes     map[string]Writes

	Ran       []*Call
	Forgot    bool                  // Ran lacks the earliest calls
	Unsure    []eventlog.UnsureCall // with those of descendants
	Risked    []string              // in a child, those of its tree that a person has chosen to repeat
	RanByTool map[string]int
	Made      map[string]int

	Counts   Counts
	Spend    Spend
	ByModel  []eventlog.ModelUsage
	Listings []eventlog.Listing
	Presumed map[string]eventlog.Usage // by model, for the calls that broke off
	Longest  int64                     // the most output that a reply has reported
	Clock    clock
	Tally    Tally
	Rests    Rests
}

// New returns the state of a session with no events.
func New(session string) *State { return &State{f: fields{Session: session, Phase: PhaseIdle}} }

// NewKeepingCalls is [New] for a state that never forgets its [State.Ran], as one must that another policy is tried on.
func NewKeepingCalls(session string) *State {
	s := New(session)
	s.keepsCalls, s.f.History.lazyDigest = true, true // A backtest asks for no digest.
	return s
}

// NewForSummary is [New] for a state of which only a summary is wanted. It keeps no messages, which saves time.
func NewForSummary(session string) *State {
	s := New(session)
	s.f.History.summaryOnly = true
	return s
}

// Counts are what a session has used, besides tokens and time.
type Counts struct {
	Turns             int `json:"turns"` // committed replies
	TurnsSinceMessage int `json:"turns_since_message"`
	ModelCalls        int `json:"model_calls"` // times the model was asked, for whatever purpose, with or without a reply
	ToolCalls         int `json:"tool_calls"`  // calls that ran or may yet run
}

// Session is the session's id.
func (s *State) Session() string { return s.f.Session }

// Head is the place of the last event applied.
func (s *State) Head() eventlog.Head { return s.f.Head }

// Started is the session's first event, as it was recorded.
func (s *State) Started() *eventlog.Started { return &s.f.Start }

// Setup is the model, prompt and tools: those of the start, or of the latest change.
func (s *State) Setup() *eventlog.Setup { return &s.f.Setup }

// Labels are those of the start, with every later change.
func (s *State) Labels() map[string]string { return s.f.Labels }

// Goal is the one given at the start, or else the first user message.
func (s *State) Goal() string { return s.f.Goal }

// SubGoal is what the user has asked most recently, or empty while that is the goal itself.
func (s *State) SubGoal() string { return s.f.SubGoal }

// LastUserMessage is the text of the latest user message.
func (s *State) LastUserMessage() string { return s.f.Message.Text }

// SpokenAt is the sequence number of the latest user message, or zero.
func (s *State) SpokenAt() uint64 { return s.f.Message.Seq }

// StopRuling is the stop ruling that the session is yet to carry out, or nil.
func (s *State) StopRuling() *eventlog.Ruled { return s.f.Halt }

// Correction is the ruling to roll back, compact, reset or pause that it is yet to carry out, or nil.
func (s *State) Correction() *eventlog.Ruled { return s.f.Correction }

// Barred is the ruling that blocks the writes and the repeats of this turn, or nil.
func (s *State) Barred() *eventlog.Ruled { return s.f.Barred }

// Unrecalled reports whether memory is yet to be asked about the latest user message.
func (s *State) Unrecalled() bool { return s.f.Recalled < s.f.Message.Seq }

// Ended is why the session is at rest, or nil if it has more to do.
func (s *State) Ended() *eventlog.Ended {
	if s.Due() {
		return nil
	}
	return s.f.Ended
}

// Due reports whether the model has something to answer, and no turn is under way.
func (s *State) Due() bool {
	f := &s.f
	over := f.Ended != nil && f.Ended.Reason.Final()
	return f.Phase == PhaseIdle && !over && (f.FollowUp || f.Message.Seq > f.Heard.Seq)
}

// Counts are the turns and calls so far.
func (s *State) Counts() Counts { return s.f.Counts }

// Spend is the tokens and money so far.
func (s *State) Spend() Spend { return s.f.Spend }

// ByModel is the usage that each model has reported, in the order of their first replies.
func (s *State) ByModel() []eventlog.ModelUsage { return s.f.ByModel }

// MadeByTool counts the model's calls of each tool, whether or not they ran.
func (s *State) MadeByTool() map[string]int { return s.f.Made }

// ChildIDs are the sessions that this one has started, in order. The slice is the caller's to keep.
func (s *State) ChildIDs() []string { return s.f.Children.ids() }

// Now is the recorded time of the last event, or zero if it has none.
func (s *State) Now() eventlog.Time { return s.f.Clock.Now }

// Began is the earliest recorded time, or that of the fork.
func (s *State) Began() eventlog.Time { return s.f.Clock.First }

// Latest is the latest recorded time. An event with an earlier one is taken to have this.
func (s *State) Latest() eventlog.Time { return s.f.Clock.Last }

// Tally is how often each control has acted.
func (s *State) Tally() *Tally { return &s.f.Tally }

// Keyed returns the sequence number of the input that carried a key, or zero.
func (s *State) Keyed(key string) uint64 { return s.f.Keys[key] }

// Claim returns the sequence number of the latest claim, and whether it stands unreleased.
func (s *State) Claim() (seq uint64, standing bool) { return s.f.Claim, s.f.Driven }

// Tool returns the definition of a tool. For an imported session, that may be only its effect.
func (s *State) Tool(name string) (def eventlog.ToolDef, defined bool) {
	if i := slices.IndexFunc(s.f.Setup.Tools, func(t eventlog.ToolDef) bool { return t.Name == name }); i >= 0 {
		def, defined = s.f.Setup.Tools[i], true
	}
	if origin := s.f.Start.Origin; origin != nil && slices.Contains(origin.Reads, name) {
		def.Effect = eventlog.EffectRead
	}
	return def, defined
}

func (s *State) label(labels map[string]string) {
	if s.f.Labels == nil {
		s.f.Labels = map[string]string{}
	}
	maps.Copy(s.f.Labels, labels)
	maps.DeleteFunc(s.f.Labels, func(_, value string) bool { return value == "" })
}

// put sets a key in a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
