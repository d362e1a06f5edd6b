package fold

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
)

// Mode says who runs a session's loop, and what writes its replies. Ask it a question rather than compare it, so that a
// new mode needs no change in its callers.
type Mode uint8

// The modes.
const (
	ModeModel    Mode = iota // our runtime drives the session, and a model replies
	ModeProgram              // our runtime drives the session, and the host's own code replies, as in a team
	ModeObserved             // another program runs the loop, and the log holds what was observed of it
)

// ModeOf returns the mode in which a session starts.
func ModeOf(start *eventlog.Started) Mode { return modeOf(start.Origin, &start.Setup) }

func modeOf(origin *eventlog.Origin, setup *eventlog.Setup) Mode {
	switch {
	case origin != nil:
		return ModeObserved
	case setup.Program:
		return ModeProgram
	}
	return ModeModel
}

// Driven reports whether our runtime makes the session's decisions. Only such a session can be resumed, steered or
// replayed exactly.
func (m Mode) Driven() bool { return m != ModeObserved }

// Observed reports whether another program makes the decisions. The log may then lack the prompt, tools, settings or usage.
func (m Mode) Observed() bool { return m == ModeObserved }

// UsesModel reports whether the replies are a model's. A program's steps cost nothing, have no context window, and are
// not turns to a budget.
func (m Mode) UsesModel() bool { return m != ModeProgram }

// session is the part that identifies the session: its place in the log, its agent and its labels.
type session struct {
	ID       string
	Head     eventlog.Head
	Start    eventlog.Started
	Setup    eventlog.Setup
	Labels   map[string]string
	Keys     map[string]uint64 // for each idempotency key, the input that carried it
	TooNew   string            // the kind of the first event that only a later release can act on
	Fork     *eventlog.Forked
	ForkedAt uint64 // the sequence number of Fork
}

// advance moves the head to the next event, and checks that the event belongs there.
func (ss *session) advance(e *eventlog.Event) error {
	if e.Needs > eventlog.ReaderVersion && ss.TooNew == "" {
		ss.TooNew = e.Body.Kind()
	}
	_, starts := e.Body.(*eventlog.Started)
	inPlace := e.Seq == ss.Head.Seq+1 && starts == (e.Seq == 1)
	ss.Head = e.Head
	if !inPlace {
		return errors.New("it is out of place")
	}
	return nil
}

// takeKey records the key of the latest event, if it has one. It reports false if an earlier event had that key.
func (ss *session) takeKey(key string) bool {
	if key == "" {
		return true
	}
	if ss.Keys[key] > 0 {
		return false
	}
	put(&ss.Keys, key, ss.Head.Seq)
	return true
}

// forgetKeysOf lets the inputs about a call be given again without counting as repeats.
func (ss *session) forgetKeysOf(call string) {
	maps.DeleteFunc(ss.Keys, func(key string, _ uint64) bool { return strings.HasPrefix(key, call+":") })
}

func (ss *session) start(b *eventlog.Started) {
	ss.Start, ss.Setup = *b, b.Setup
	ss.label(b.Labels)
}

// label sets labels. An empty value removes one.
func (ss *session) label(changes map[string]string) { ss.Labels = WithLabels(ss.Labels, changes) }

// WithLabels returns a copy of labels with some changes, in which an empty value removes its key. It is never nil.
func WithLabels(labels, changes map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, labels)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// noteHiddenCalls copies the origin to change it, since the first event shares it.
func (ss *session) noteHiddenCalls() {
	if ss.Start.Origin != nil {
		origin := *ss.Start.Origin
		origin.HiddenCalls, ss.Start.Origin = true, &origin
	}
}

func (ss *session) changeSetup(setup *eventlog.Setup) { ss.Setup = *setup }

// moveTo changes the working folder, unless folder is nil.
func (ss *session) moveTo(folder *eventlog.Folder) { ss.Setup.Folder = cmp.Or(folder, ss.Setup.Folder) }

func (ss *session) fork(b *eventlog.Forked) { ss.Fork, ss.ForkedAt, ss.Keys = b, ss.Head.Seq, nil }

func (s *State) started(b *eventlog.Started) {
	s.session.start(b)
	s.policy.start(b.Policy)
	s.inbox.start(b.Goal)
	s.copies.start(b.Mark)
	s.history.setUp(&b.Setup)
	s.usage.keepListings(b.Listings...)
}

func (s *State) agentChanged(b *eventlog.AgentChanged) {
	old := &s.session.Setup
	looksSame := func(x, y eventlog.ToolDef) bool {
		return x.Name == y.Name && x.Description == y.Description && x.Schema == y.Schema
	}
	if b.Prompt != old.Prompt || !slices.EqualFunc(b.Tools, old.Tools, looksSame) {
		s.history.setUp(&b.Setup)
		if s.turn.Phase == PhaseReplied {
			s.history.markNextStale() // The candidate reply was made under the old setup too.
		}
	}
	// A waiting call needs a new ruling if its tool has changed, or if its paths now name files in another folder.
	folder := s.Folder()
	moved := folder != "" && b.Folder != nil && b.Folder.Path != folder
	for c := range s.batch.all {
		if def, _ := s.Tool(c.Tool); moved || !slices.Contains(b.Tools, def) {
			s.dropRuling(c)
		}
	}
	if b.Model != old.Model {
		s.sizing.forgetCalibration()
	}
	s.sizing.forgetWindows()
	s.turn.forgetAttempts()
	s.usage.keepListings(b.Listings...)

	s.session.changeSetup(&b.Setup)
	s.policy.dropGrants(s.tooWide)
	s.policy.recognizeAgentPolicy(s.policy.Text, b.Recipe)
	for c := range s.batch.all {
		c.setResource(s.resourceOf(&c.ToolCall))
	}
}

// forked keeps what the model and the rules know of the past. What was granted, requested or spent stays with the original.
func (s *State) forked(b *eventlog.Forked) {
	s.session.fork(b)
	s.driver.release()
	s.steering.fork()
	s.policy.fork()
	s.sizing.forgetCalibration()
	s.past.fork()
	s.usage.fork()
	s.clock.fork()
	s.tally.Apply(b, s.usage.Counts.Turns)
	s.family.fork()
	s.copies.start(s.session.Start.Mark)
	s.runs.fork()
}

// Session is the session's id.
func (s *State) Session() string { return s.session.ID }

// Mode says who runs the session's loop, and what writes its replies.
func (s *State) Mode() Mode { return modeOf(s.session.Start.Origin, &s.session.Setup) }

// FromTranscript reports whether the session is observed, and is not a recording of all that its model was sent.
func (s *State) FromTranscript() bool {
	origin := s.session.Start.Origin
	return origin != nil && !origin.Recorded
}

// Head is the position of the last event that was applied.
func (s *State) Head() eventlog.Head { return s.session.Head }

// Started is the session's first event, as it was recorded.
func (s *State) Started() *eventlog.Started { return &s.session.Start }

// Setup is the model, prompt and tools: those of the start, or of the latest change.
func (s *State) Setup() *eventlog.Setup { return &s.session.Setup }

// Labels are those of the start, with every later change.
func (s *State) Labels() map[string]string { return s.session.Labels }

// Forked is where the session was forked from, or nil.
func (s *State) Forked() *eventlog.Forked { return s.session.Fork }

// SeqOfKey returns the sequence number of the input that carried an idempotency key, or zero.
func (s *State) SeqOfKey(key string) uint64 { return s.session.Keys[key] }

// CheckVersion returns an [eventlog.ErrTooNew] if the session holds an event that this release cannot act on.
func (s *State) CheckVersion() error {
	if s.session.TooNew == "" {
		return nil
	}
	return fmt.Errorf("session %s has a %q event, which %w", s.session.ID, s.session.TooNew, eventlog.ErrTooNew)
}

// Tool returns the definition of a tool. For an observed session, only the tool's effect may be known.
func (s *State) Tool(name string) (def eventlog.ToolDef, defined bool) {
	tools := s.session.Setup.Tools
	for i := range tools {
		if tools[i].Name == name {
			def, defined = tools[i], true
			break
		}
	}
	if origin := s.session.Start.Origin; origin != nil && slices.Contains(origin.Reads, name) {
		def.Effect = eventlog.EffectRead
	}
	return def, defined
}

// Folder is the absolute path of the session's working folder, or empty if that is not known.
// It is spelled as on the session's own machine, so it may be a Windows path.
func (s *State) Folder() string { return s.WorkingFolder().Path }

// WorkingFolder is all that is known of where the session works now.
func (s *State) WorkingFolder() eventlog.Folder {
	setup := &s.session.Setup
	if setup.Folder != nil {
		folder := *setup.Folder
		if handed := s.family.Handover; handed != nil && handed.Worktree != "" {
			folder.Aliases = append(slices.Clip(folder.Aliases), handed.Worktree)
		}
		return folder
	}
	if setup.Recipe == "" {
		return eventlog.Folder{}
	}
	// The first release's command line recorded the workspace only in its recipe.
	var recipe struct {
		Run struct {
			Workspace string `json:"workspace"`
		} `json:"agentlog_run"`
	}
	_ = json.Unmarshal([]byte(setup.Recipe), &recipe) // Another program's recipe can be any text.
	return eventlog.Folder{Path: recipe.Run.Workspace}
}
