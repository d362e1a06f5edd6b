package controls_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// session folds turns under a policy, and notes what its controls say.
type session struct {
	*testing.T
	policy *controls.Policy
	state  *fold.State
	now    eventlog.Time
	usage  *eventlog.Usage
	last   controls.Judgement
}

func mustParse(t testing.TB, text string) *controls.Policy {
	t.Helper()
	p, err := controls.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func newSession(t *testing.T, rules string) *session {
	s := &session{T: t, policy: mustParse(t, rules), state: fold.New("s")}
	s.now, s.usage = eventlog.At(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)), &eventlog.Usage{Input: 1000, Output: 100, CacheRead: 400}
	s.apply(&eventlog.Started{Labels: map[string]string{"tier": "gold"}, Setup: eventlog.Setup{Model: "vendor/big-1", Tools: []eventlog.ToolDef{
		{Name: "get_and_burn", Effect: eventlog.EffectWrite}, {Name: "look", Effect: eventlog.EffectRead},
	}}})
	s.say("Yes, do it.")
	return s
}

func (s *session) apply(bodies ...eventlog.Body) {
	for _, body := range bodies {
		if err := s.state.Apply(eventlog.Event{Head: eventlog.Head{Seq: s.state.Head().Seq + 1}, At: s.now, Body: body}); err != nil {
			s.Fatal(err)
		}
	}
}

func (s *session) say(text string) { s.apply(&eventlog.UserSpoke{Content: eventlog.Text(text)}) }

func (s *session) rule(j controls.Judgement) (verdicts []string) {
	s.last = j
	for _, r := range append(j.Advice, j.Ruling) {
		if r != nil {
			s.apply(r)
			verdicts = append(verdicts, string(r.Verdict))
		}
	}
	return verdicts
}

// turn makes calls, each "tool args -> result", and returns the verdicts. A held call is refused.
func (s *session) turn(calls ...string) string {
	verdicts := s.rule(s.policy.AtTurn(s.state, s.state.Tally()))
	if s.state.StopRuling() != nil {
		return strings.Join(verdicts, " ")
	}
	n := s.state.Turn()
	reply, commit, results := &eventlog.ModelReplied{Request: n, Usage: s.usage}, new(eventlog.ReplyCommitted), map[string]string{}
	for i, text := range calls {
		id := idgen.Call("s", n, i+1)
		text, results[id], _ = strings.Cut(text, " -> ")
		tool, args, _ := strings.Cut(text, " ")
		reply.Content, commit.Calls = append(reply.Content, eventlog.Block{Call: &eventlog.ToolCall{Tool: tool, Args: args}}), append(commit.Calls, id)
	}
	s.apply(&eventlog.TurnBegan{Turn: n}, &eventlog.ModelAsked{Request: n})
	if s.now != 0 {
		s.now += 1e6
	}
	s.apply(reply, commit)
	for _, id := range commit.Calls {
		verdicts = append(verdicts, s.rule(s.policy.AtCall(s.state, s.state.Tally(), s.state.Call(id)))...)
	}
	for _, c := range s.state.Batch() {
		outcome := map[bool]eventlog.Outcome{true: eventlog.OutcomeError, false: eventlog.OutcomeOK}[results[c.ID] == "error"]
		if c.Stage == fold.StageAllowed {
			s.apply(&eventlog.CallStarted{Call: c.ID}, &eventlog.ToolReturned{Call: c.ID, Outcome: outcome, Content: eventlog.Text(results[c.ID])})
		} else if c.Stage != fold.StageClosed {
			s.apply(&eventlog.CallClosed{Call: c.ID, Outcome: eventlog.OutcomeRefused})
		}
	}
	s.apply(&eventlog.TurnEnded{})
	return strings.Join(verdicts, " ")
}

func (s *session) expect(want string, calls ...string) {
	s.Helper()
	if got := s.turn(calls...); got != want {
		s.Errorf("turn %d %q: got %q, want %q (%+v)", s.state.Counts().Turns, calls, got, want, s.last.Ruling)
	}
}

func denyWhen(condition string) string {
	quoted, _ := json.Marshal(condition)
	return fmt.Sprintf("default: allow\nrules: [{name: r, tool: probe*, when: %s, then: deny}]", quoted)
}
