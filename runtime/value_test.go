package runtime_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

type urgency string

func (urgency) Enum() []urgency { return []urgency{"low", "high"} }

type triage struct {
	Urgency urgency  `json:"urgency"`
	Teams   []string `json:"teams" enum:"billing,shipping"`
	Was     *urgency `json:"was,omitempty"`
}

func TestEnumsReachEachAPIAndAWrongValueGoesBack(t *testing.T) {
	for api := range 3 {
		server, adapters := strictServer(t, func(request modelserver.Request) modelserver.Answer {
			if request.Turn == 1 {
				return modelserver.Answer{Reply: call("submit_result", `{"urgency":"dire","teams":[]}`)}
			}
			return modelserver.Answer{Reply: call("submit_result", `{"urgency":"high","teams":["billing"]}`)}
		})
		r := newRig(t, "default: allow")
		r.agent.Model, r.live = adapters[api], true
		r.add(runtime.ResultTool[triage]("Sort the ticket"))
		equal(t, "the value", must(runtime.ValueOf[triage](r.send(r.open()))), triage{Urgency: "high", Teams: []string{"billing"}})

		last := server.Requests()[1]
		for _, want := range []string{`"enum":["low","high"]`, `"enum":["billing","shipping"]`, `"enum":["low","high",null]`, "dire does not equal any of: [low high]"} {
			if !strings.Contains(last.Body, want) {
				t.Errorf("%s is not sent %s: %s", last.Path, want, last.Body)
			}
		}
	}
}

func TestABadEnumIsAnErrorAtOpen(t *testing.T) {
	r := newRig(t, "default: allow")
	r.add(runtime.ResultTool[struct {
		Price float64 `enum:"1,2"`
	}](""))
	_, err := runtime.Open(t.Context(), r.log, r.agent)
	if !errors.Is(err, eventlog.ErrInvalid) || !strings.Contains(err.Error(), "submit_result") || !strings.Contains(err.Error(), "field Price") {
		t.Errorf("got %v", err)
	}
}

func TestValueOfSaysWhyThereIsNone(t *testing.T) {
	for want, c := range map[string]struct {
		rules string
		reply runtime.Reply
	}{
		"it answered in text":                        {"default: allow", say("High.")},
		"it is waiting, with a call to pay pending":  {"default: ask", call("pay", "{}")},
		"it has stopped (explicit_stop)":             {"default: allow", call("give_up", `{"urgency":"low","teams":[]}`)},
		"it has stopped (budget_turns): ":            {"{default: allow, budget: {turns: 1}}", call("pay", "{}")},
		"it has failed (model_error): the script ha": {"default: allow", call("pay", "{}")},
	} {
		r := newRig(t, c.rules, c.reply)
		r.add(runtime.Func("give_up", "", func(context.Context, runtime.Call, triage) (string, error) { return "", nil }, runtime.Stops))
		if _, err := runtime.ValueOf[triage](r.send(r.open())); !errors.Is(err, runtime.ErrNoValue) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestValueOfRefusesAnotherType(t *testing.T) {
	r := newRig(t, "default: allow", call("submit_result", `{"urgency":"low","teams":null}`))
	r.add(runtime.ResultTool[triage](""))
	r.agent.CheckGoal = func(context.Context, runtime.Task) error { return nil }
	result := r.send(r.open())
	equal(t, "as a map", must(runtime.ValueOf[map[string]any](result))["urgency"], "low")
	equal(t, "as a pointer", must(runtime.ValueOf[*triage](result)), &triage{Urgency: "low"})
	_, asStruct := runtime.ValueOf[anyArgs](result)
	_, asPointer := runtime.ValueOf[*anyArgs](result)
	_, asText := runtime.ValueOf[string](result)
	for _, err := range []error{asStruct, asPointer, asText} {
		if !errors.Is(err, eventlog.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
}
