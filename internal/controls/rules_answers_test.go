package controls_test

import (
	"reflect"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

func TestEarlierAnswersChangeNoJudgement(t *testing.T) {
	const secret = `has_file(reads, "/work/secret")`
	type change func(*session, *fold.Call)
	var nothing change = func(*session, *fold.Call) {}
	moveTo := func(folder eventlog.Folder) change {
		return func(s *session, _ *fold.Call) { s.state.Setup().Folder = &folder }
	}
	for name, c := range map[string]struct {
		condition string
		change    change
		denied    bool
	}{
		"nothing":   {secret, nothing, false},
		"count":     {`count("pay") > 0`, nothing, true},
		"called":    {`called("pay")`, nothing, true},
		"calls":     {`.calls.exists(c, c.tool == "pay")`, nothing, true},
		"now":       {`now > timestamp("2026-03-01T12:00:30Z")`, nothing, true},
		"labels":    {`labels.tier != "gold"`, func(s *session, _ *fold.Call) { s.state.Labels()["tier"] = "tin" }, true},
		"message":   {`last_user_message == "No."`, func(s *session, _ *fold.Call) { s.say("No.") }, true},
		"arguments": {secret, func(_ *session, c *fold.Call) { c.Args = `{"path":"secret"}` }, true},
		"policy":    {secret, func(s *session, _ *fold.Call) { s.policy = mustParse(t, denyWhen("true")) }, true},
		"folder":    {secret, moveTo(eventlog.Folder{Path: "/work/secret"}), true},
		"alias":     {secret, moveTo(eventlog.Folder{Path: "/work", Aliases: []string{"/work/secret"}}), true},
		"shell":     {secret, moveTo(eventlog.Folder{Path: "/work", Current: "/work/secret"}), true},
		"tools": {`size(writes) == 0`, func(s *session, _ *fold.Call) {
			s.state.Setup().Tools = []eventlog.ToolDef{{Name: "probe", Effect: eventlog.EffectRead}}
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, denyWhen(c.condition))
			moveTo(eventlog.Folder{Path: "/work"})(s, nil)
			pay, probe := idgen.Call("s", 1, 1), idgen.Call("s", 1, 2)
			reply := eventlog.Content{{Call: &eventlog.ToolCall{Tool: "pay", Args: "{}"}}, {Call: &eventlog.ToolCall{Tool: "probe", Args: `{"path":"x"}`}}}
			s.apply(&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1}, &eventlog.ModelReplied{Request: 1, Content: reply},
				&eventlog.ReplyCommitted{Calls: []string{pay, probe}})
			s.rule(s.policy.AtCall(s.state, s.state.Tally(), s.state.Call(pay)))
			// The first gate does not see the payment, which the second then does.
			first := s.policy.AtCall(s.state, s.state.Tally(), s.state.Call(probe))
			s.apply(&eventlog.Ruled{Call: probe, Control: controls.ControlDefault, Verdict: eventlog.VerdictAllow})
			s.now += 60e6
			s.apply(&eventlog.CallStarted{Call: pay}, &eventlog.ToolReturned{Call: pay, Outcome: eventlog.OutcomeOK})

			call := new(*s.state.Call(probe))
			c.change(s, call)
			want := s.policy.AtStart(s.state, s.state.Tally(), call, s.state.Siblings(call), nil)
			got := s.policy.AtStart(s.state, s.state.Tally(), call, s.state.Siblings(call), first.Answers)
			if !reflect.DeepEqual(got, want) || (got.Ruling != nil) != c.denied {
				t.Errorf("got %+v with the answers and %+v without; want denied = %v", got.Ruling, want.Ruling, c.denied)
			}
			if isSteady := c.condition == secret || name == "tools"; isSteady != (len(first.Answers) > 0) {
				t.Errorf("%d answers were kept", len(first.Answers))
			}
		})
	}
}
