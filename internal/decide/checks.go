package decide

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// controlAt names the agent's code at a point as a control.
func controlAt(point eventlog.Point) string { return "hooks." + string(point) }

// HasCheck reports whether the session's agent has code at a point. call is needed only at the points that belong to a
// tool.
func HasCheck(s *fold.State, point eventlog.Point, call *fold.Call) bool {
	if point != eventlog.PointValidate && point != eventlog.PointReconcile {
		return slices.Contains(s.Setup().Checks, point)
	}
	def, _ := s.Tool(call.Tool)
	return point == eventlog.PointValidate && def.Validates || point == eventlog.PointReconcile && def.Reconciles
}

// answerAt returns what the agent's code has answered at a point. If the code has not been asked yet, it returns the
// decision to ask. While the answer is awaited, both results are nil.
func answerAt(s *fold.State, point eventlog.Point, call *fold.Call) (answer *eventlog.Checked, question decisions) {
	if check := s.Check(point, call); check != nil {
		return check.Answer, nil
	}
	asked := &eventlog.CheckAsked{Point: point}
	if call != nil {
		asked.Call = call.ID
	}
	return nil, decided(asked)
}

// consult reports whether the agent's code lets the session pass a point. If not, it returns what to decide instead,
// which is nothing while the answer is awaited. refuse says what follows from a refusal, and may return nil to ignore
// it.
func consult(s *fold.State, point eventlog.Point, call *fold.Call, refuse func(control, why string) decisions) (next decisions, passed bool) {
	if !HasCheck(s, point, call) {
		return nil, true
	}
	switch answer, question := answerAt(s, point, call); {
	case answer == nil:
		return question, false
	case answer.Verdict == eventlog.VerdictAllow:
		return nil, true
	case answer.Verdict == eventlog.VerdictStop:
		return end(s, &eventlog.Ended{Reason: eventlog.StopSafety, Control: controlAt(point), Message: answer.Message}), false
	default:
		next = refuse(controlAt(point), answer.Message)
		return next, next == nil
	}
}

// runAfterToolHook sends every result that a tool returned through the AfterTool hook. A refusal needs no decision, since
// the hook's recorded answer already replaces the result.
func runAfterToolHook(s *fold.State) (next decisions, passed bool) {
	if !HasCheck(s, eventlog.PointAfterTool, nil) {
		return nil, true
	}
	var returned []*fold.Call
	for i, batch := 0, s.Batch(); i < len(batch); i++ {
		if !batch[i].Returned {
			continue
		}
		if answer, question := answerAt(s, eventlog.PointAfterTool, &batch[i]); answer == nil {
			return question, false
		}
		returned = append(returned, &batch[i])
	}
	for _, call := range returned {
		if next, passed := consult(s, eventlog.PointAfterTool, call, func(_, _ string) decisions { return nil }); !passed {
			return next, false
		}
	}
	return nil, true
}

// checkWorld asks the agent's CheckWorld before unfinished work is taken up. A refusal pauses the session.
func checkWorld(s *fold.State) (next decisions, passed bool) {
	if !s.NeedsResumeCheck() {
		return nil, true
	}
	return consult(s, eventlog.PointResume, nil, func(control, why string) decisions {
		return decided(&eventlog.Paused{Control: control, Message: why})
	})
}
