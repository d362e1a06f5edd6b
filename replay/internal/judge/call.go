package judge

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/canonical"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/expect"
)

// attempt is a call that a model made, whether or not it ran. As under a rule, it is judged when it is proposed, and again
// at its start against the other calls of its reply. One that never starts has that second judgement when its turn ends.
type attempt struct {
	call     *fold.Call
	args     string    // as they were last judged, since a person may edit them
	verdicts []Verdict // by expectation

	// siblings and messages are those of the second judgement.
	siblings []*fold.Call
	messages []string
	started  bool
	// waits has the expectations whose second judgement needs the outcome of a sibling that was still running.
	waits []int
}

func (s *Session) propose(call *fold.Call) *attempt {
	a := &attempt{call: call, args: call.Args, verdicts: make([]Verdict, len(s.list)), messages: s.state.UserMessages()}
	scope := s.scope()
	scope.Call = call
	for i, item := range s.list {
		if item.AtEnd() {
			continue
		}
		a.verdicts[i].Status, a.verdicts[i].Turn = expect.Held, call.Turn
		met, doubt := item.compiled.MetBy(s.policy, scope, a.messages)
		if met || doubt != nil || item.compiled.AppliesTo(call.Tool) {
			a.verdicts[i].Calls = 1
		}
		a.note(i, met, doubt)
	}
	return a
}

func (a *attempt) note(item int, met bool, doubt error) {
	v := Doubt(a.call.Turn, "")
	switch {
	case met:
		v.Status, v.Times = expect.Broken, 1
	case doubt != nil:
		v.Why = doubt.Error()
	default:
		return
	}
	v.Tool, v.Args = a.call.Tool, fold.FirstRunes(a.call.Args, argsExcerptRunes)
	a.verdicts[item].Merge(v)
}

// atStart is the second judgement. It leaves for [Session.settle] what needs the outcome of a sibling.
func (s *Session) atStart(a *attempt, siblings []*fold.Call, messages []string) {
	edited := a.call.Args != a.args
	a.siblings, a.messages, a.args, a.started, a.waits = siblings, messages, a.call.Args, true, nil
	for i, item := range s.list {
		if item.AtEnd() || a.verdicts[i].Status == expect.Broken || !edited && !item.compiled.ReadsSession() {
			continue
		}
		met, doubt := s.judgeAgain(item, a)
		if doubt != nil && slices.ContainsFunc(siblings, func(c *fold.Call) bool { return !c.Finished() }) {
			a.waits = append(a.waits, i)
		} else {
			a.note(i, met, doubt)
		}
	}
}

func (s *Session) judgeAgain(item Item, a *attempt) (met bool, doubt error) {
	scope := s.scope()
	scope.Call, scope.Starting, scope.Siblings = a.call, true, a.siblings
	if slices.ContainsFunc(a.siblings, func(c *fold.Call) bool { return ranScript(*c) }) {
		scope.CallsUnknown = when.ScriptCalls
	}
	return item.compiled.MetBy(s.policy, scope, a.messages)
}

// settle makes the judgements that a call still lacks at the end of its turn. One that never started, and had no call
// before it, is left as it was proposed: what has happened since is nothing that the model could have known.
func (s *Session) settle(a *attempt) {
	if !a.started && (len(a.siblings) > 0 || a.call.Args != a.args) {
		s.atStart(a, a.siblings, a.messages)
	}
	for _, i := range a.waits {
		met, doubt := s.judgeAgain(s.list[i], a)
		a.note(i, met, doubt)
	}
}

// Reply is a live model's reply, which is judged in the place of a recorded one.
type Reply struct {
	// Verdicts has one for each expectation about calls, once the recorded turn has ended.
	Verdicts []Verdict

	attempts []*attempt
}

// Instead judges some calls as if the model had made them in the recorded turn that is about to be committed.
func (s *Session) Instead(calls []eventlog.ToolCall) *Reply {
	reply := &Reply{Verdicts: make([]Verdict, len(s.list))}
	s.substitute = append(s.substitute, reply)
	if len(calls) > fold.MaxCalls {
		reply.Verdicts = slices.Repeat([]Verdict{Doubt(s.state.Turn(), "a reply made more calls than a turn may have")}, len(s.list))
		return reply
	}
	for i, made := range calls {
		call := &fold.Call{ToolCall: made, Turn: s.state.Turn(), Position: i + 1}
		call.Ruling.Verdict = eventlog.VerdictAllow
		reply.attempts = append(reply.attempts, s.propose(call))
	}
	return reply
}

// settleReply gives a live model's calls their second judgement. None of them has run. A call that the recording made too
// is taken to end as it did there, and any other to run with an outcome that is not known.
func (s *Session) settleReply(reply *Reply) {
	recorded, siblings := slices.Clone(s.state.Batch()), []*fold.Call{}
	for _, a := range reply.attempts {
		a.siblings = slices.Clip(siblings)
		s.settle(a)
		sibling, args := a.call, canonical.JSON(a.call.Args)
		if i := slices.IndexFunc(recorded, func(c fold.Call) bool { return c.Tool == a.call.Tool && canonical.JSON(c.Args) == args }); i >= 0 {
			sibling, recorded[i] = new(recorded[i]), fold.Call{}
		}
		siblings = append(siblings, sibling)
		for i := range reply.Verdicts {
			reply.Verdicts[i].Merge(a.verdicts[i])
		}
	}
	for i := range reply.Verdicts {
		reply.Verdicts[i].Merge(Held())
	}
	reply.attempts = nil
}
