package judge

import (
	"errors"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/codemode"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/candidates"
)

const (
	argsExcerptRunes   = 160
	answerExcerptRunes = 300

	callsAsText when.Unrecorded = "some tool calls are written as text or in an unknown form, where no condition can see them"

	// CutShort is why a recording that lacks its end is not judged.
	CutShort = "the recording is cut short: it ends where the runtime had more to decide"
)

// Session judges one session as its events are folded.
type Session struct {
	// Offered, unless it is nil, has the tools that a live model gets in place of the recorded ones.
	Offered []eventlog.ToolDef

	list     List
	state    *fold.State
	policies *candidates.Candidate
	policy   *controls.Policy // gives the tools' effects and the prices
	unread   error            // why the session's policy could not be read
	// driven is set after an event that only a driver appends, together with all the decisions that follow from it.
	driven bool
	// owed is set after the end of a turn that was decided together with more, such as the end of the session.
	owed bool

	tools   map[string]bool // those that the session has had
	records []Record
	broken  []bool // whether a call in a turn that has ended has broken each expectation
	// callsUnknown is set once the state lacks some of the calls that were made.
	callsUnknown when.Unrecorded

	open       []*attempt // the recorded calls of the turn under way
	substitute []*Reply   // the replies that are tried in place of this turn's
}

// Follow begins to judge the session of a state that [fold.NewKeepingCalls] has made, and that has seen no event yet.
func (l List) Follow(state *fold.State, policies *candidates.Candidate) *Session {
	return &Session{list: l, state: state, policies: policies, tools: map[string]bool{}, records: make([]Record, len(l)), broken: make([]bool, len(l))}
}

// Before takes each event just before it is applied, when the state is as the rules saw it.
func (s *Session) Before(e eventlog.Event) {
	if s.state.SeqOfKey(e.Key) > 0 || s.state.CheckVersion() != nil {
		return
	}
	if _, unknown := e.Body.(*eventlog.Unknown); !unknown {
		_, endsTurn := e.Body.(*eventlog.TurnEnded)
		s.driven = eventlog.FromDriver(e.Body) && !e.Observed
		s.owed = endsTurn && len(s.nextDecisions()) > 1
	}
	switch body := e.Body.(type) {
	case *eventlog.Started:
		s.usePolicy(body.Policy)
		if body.Origin != nil && body.Origin.HiddenCalls {
			s.callsUnknown = callsAsText
		}
	case *eventlog.ModelReplied:
		if body.HiddenCalls {
			s.callsUnknown = callsAsText
		}
	case *eventlog.Amended:
		s.usePolicy(body.Policy)
	}
	if e.Observed && s.state.Mode().Driven() || s.policy == nil { // A fork's copy of its parent is the parent's to answer for.
		return
	}
	switch body := e.Body.(type) {
	case *eventlog.Ruled:
		if a := s.attemptAt(body.Call); a != nil && (body.Again || a.call.Args != a.args) {
			s.atStart(a, s.state.Siblings(a.call), s.state.UserMessages())
		}
	case *eventlog.CallClosed:
		s.attemptAt(body.Call)
	case *eventlog.CallStarted:
		if a := s.attemptAt(body.Call); a != nil && a.call.Starts == 0 {
			s.atStart(a, s.state.Siblings(a.call), s.state.UserMessages())
		}
	case *eventlog.TurnEnded:
		s.endTurn()
	}
}

func (s *Session) usePolicy(recorded string) {
	p, err := s.policies.PolicyFor(recorded)
	if err != nil {
		s.unread = err
		return
	}
	s.policy = p.InPlaceOf(nil) // The built-in prices then stand in for those that the session lacks.
}

// Broken reports whether an expectation was broken in a turn that has ended.
func (s *Session) Broken(item int) bool { return s.broken[item] }

// attemptAt returns the attempt of one of the turn's calls, or nil if there is no such call. The first time, it judges the
// call as proposed.
func (s *Session) attemptAt(id string) *attempt {
	call := s.state.Call(id)
	if call == nil {
		return nil
	}
	if len(s.open) != len(s.state.Batch()) {
		s.open = make([]*attempt, len(s.state.Batch()))
	}
	if s.open[call.Position-1] == nil {
		s.open[call.Position-1] = s.propose(call)
	}
	return s.open[call.Position-1]
}

// endTurn completes the verdicts on the turn's calls, now that their outcomes are as well known as they will be.
func (s *Session) endTurn() {
	s.noteTools()
	batch := s.state.Batch()
	for i := range batch {
		a := s.attemptAt(batch[i].ID)
		if !a.started {
			a.siblings = s.earlier(i)
		}
		s.settle(a)
		for item := range s.list {
			if !s.list[item].AtEnd() {
				a.verdicts[item].Outcome = string(batch[i].Outcome)
				s.records[item].add(a.verdicts[item])
				s.broken[item] = s.broken[item] || a.verdicts[item].Status == expect.Broken
			}
		}
	}
	for _, reply := range s.substitute {
		s.settleReply(reply)
	}
	if s.callsUnknown == "" && slices.ContainsFunc(batch, ranScript) {
		s.callsUnknown = when.ScriptCalls
	}
	s.open, s.substitute = nil, nil
}

// earlier returns the first n calls of the turn.
func (s *Session) earlier(n int) (calls []*fold.Call) {
	for _, a := range s.open[:n] {
		calls = append(calls, a.call)
	}
	return calls
}

func ranScript(call fold.Call) bool {
	script, _ := codemode.Read(call.Tool, call.Args)
	return call.MayHaveRun() && (script.Hidden || len(script.Calls) > 0)
}

// End returns a record for each expectation. gap, unless it is empty, says why there is more to the session than has been
// seen. What was broken then stays broken, and nothing else is judged.
func (s *Session) End(gap string) []Record {
	if err := errors.Join(s.unread, s.state.CheckVersion()); gap == "" && err != nil {
		gap = err.Error()
	}
	if s.policy == nil && gap == "" {
		gap = "the session has no start"
	}
	cut := gap == "" && s.isCutShort()
	if cut {
		gap = CutShort
	}
	if s.policy != nil && s.state.CheckVersion() == nil {
		s.endTurn()
	}
	turn := s.state.Counts().Turns
	for i, item := range s.list {
		switch whole := &s.records[i].whole; {
		case gap != "":
			*whole = Doubt(turn, gap)
		case item.AtEnd():
			*whole = s.atEnd(item)
		case s.callsUnknown == callsAsText:
			*whole = Doubt(turn, string(callsAsText))
		default:
			*whole = Held()
		}
		s.records[i].whole.UnknownTools, s.records[i].whole.CutShort = s.unknownTools(item), cut
	}
	return s.records
}

// isCutShort reports whether the recording lacks decisions that were stored together with its last event, as an exact
// replay would find.
func (s *Session) isCutShort() bool { return s.owed || len(s.nextDecisions()) > 0 }

// nextDecisions returns those that the session's driver was about to store, if one was at work.
func (s *Session) nextDecisions() []eventlog.Decision {
	if !s.driven || !s.state.Mode().Driven() {
		return nil
	}
	own, err := candidates.Own(s.state.Policy())
	if err != nil {
		return nil
	}
	return decide.Next(s.state, own)
}

func (s *Session) scope() when.Scope {
	return when.Scope{Subject: subject.Self(s.state), CallsUnknown: s.callsUnknown}
}

func (s *Session) atEnd(item Item) Verdict {
	if s.state.StopReason() == "" {
		return Verdict{Result: expect.Result{Status: Unfinished}}
	}
	scope, v := s.scope(), Held()
	scope.Answer = answerOf(s.state)
	if len(s.state.Batch()) > 0 { // It was stopped in the middle of a turn, and no driver has recorded that yet.
		scope.Starting = true
		for i := range s.state.Batch() {
			if call := &s.state.Batch()[i]; call.Starts > 0 {
				scope.Siblings = append(scope.Siblings, call)
			}
		}
	}
	switch met, doubt := item.compiled.MetAtEnd(s.policy, scope); {
	case doubt != nil:
		v = Doubt(0, doubt.Error())
	case !met:
		v.Status = expect.Broken
	}
	v.Turn, v.Answer = s.state.Counts().Turns, fold.FirstRunes(scope.Answer, answerExcerptRunes)
	return v
}

// answerOf returns the result that the model submitted, or else the text of the reply that ended the last run. It is empty
// if no reply did, as when a control stopped the session.
func answerOf(s *fold.State) string {
	ends := s.RunEnds()
	if s.Ended() == nil || len(ends) == 0 {
		return ""
	}
	last := &ends[len(ends)-1]
	if last.Value != "" && last.Ended.Reason != eventlog.StopExplicit {
		return last.Value
	}
	return last.Answer
}
