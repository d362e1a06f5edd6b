package explain

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Decision is something that a control, the agent's own code or a person decided.
type Decision struct {
	Event uint64 `json:"event"`
	Turn  int    `json:"turn"`
	// Kind is the event's, and Action its verdict, method, outcome or reason.
	Kind   string `json:"kind"`
	Action string `json:"action"`
	// Call, Tool and Args are set if it is about a call.
	Call string `json:"call,omitzero"`
	Tool string `json:"tool,omitzero"`
	Args string `json:"args,omitzero"`
	// Control is empty for what an imported session's harness did.
	Control string `json:"control"`
	By      string `json:"by,omitzero"`
	Message string `json:"message,omitzero"`
	// Setting is the control's own part of the policy that was in force, and PolicyEvent is the event that holds that
	// policy. The runtime's own controls and the hooks have neither.
	Setting     jsontext.Value `json:"setting"`
	PolicyEvent uint64         `json:"policy_event,omitzero"`
	// Followed is set if the session adopted its agent's policy in PolicyEvent, as opposed to a person amending it.
	Followed bool `json:"followed,omitzero"`

	policy string // the policy in force, or empty if the control did not go by it
}

// hookAt returns the control name that the runtime gives to the agent's own code at a point.
func hookAt(point eventlog.Point) string { return "hooks." + string(point) }

// decisionOf returns the decision that an event records, if it records one. s is the state before the event.
func decisionOf(s *fold.State, e eventlog.Event) (d Decision, decides bool) {
	d = aboutCall(e.Body)
	if d.Action == "" {
		d = aboutSession(e.Body)
	}
	d.Event, d.Kind, d.policy = e.Seq, e.Body.Kind(), s.Policy()
	if call := s.Call(d.Call); call != nil {
		d.Tool, d.Args = call.Tool, call.Args
	}
	if def, _ := s.Tool(d.Tool); d.Control == policy.ControlRead && def.Effect != "" {
		d.Message, d.policy = cmp.Or(d.Message, "The tool itself says that it is a read."), ""
	}
	return d, d.Action != ""
}

func aboutCall(body eventlog.Body) Decision {
	switch b := body.(type) {
	case *eventlog.Ruled:
		if b.Control != "" { // An importer allows every call, and names no control.
			return Decision{Call: b.Call, Action: string(b.Verdict), Control: b.Control, Message: b.Message}
		}
	case *eventlog.CallHeld:
		return Decision{Call: b.Call, Action: string(eventlog.VerdictAsk), Control: b.Control, Message: b.Message}
	case *eventlog.CallCleared:
		return Decision{Call: b.Call, Action: "cleared", Control: policy.ControlOperator, Message: "The approval of " + b.Like + " stands for the session."}
	case *eventlog.CallDeferred:
		return Decision{Call: b.Call, Action: "wait", Control: "runtime.order", Message: "It was to be judged again when the other calls of its reply had ended."}
	case *eventlog.CallDoubted:
		return Decision{Call: b.Call, Action: "in_doubt", Control: "runtime.in_doubt", Message: b.Message}
	case *eventlog.CallSuspended:
		return Decision{Call: b.Call, Action: map[bool]string{true: "question", false: "suspended"}[b.Question], Control: decide.ControlWait, Message: b.Note}
	case *eventlog.CallCompleted:
		action := map[bool]string{true: "completed_late", false: "completed"}[b.Late]
		return Decision{Call: b.Call, Action: action, Control: policy.ControlOperator, By: b.By, Message: strings.TrimSpace("As " + string(b.Outcome) + ". " + b.Why)}
	case *eventlog.CallClosed:
		return Decision{Call: b.Call, Action: string(b.Outcome), Control: b.Control, Message: b.Message}
	case *eventlog.ApprovalGiven:
		action := map[bool]string{true: "approved", false: "denied"}[b.Granted]
		return Decision{Call: b.Call, Action: action, Control: policy.ControlOperator, By: b.By, Message: strings.TrimSpace(b.Why + " " + b.Message)}
	case *eventlog.DoubtResolved:
		return Decision{Call: b.Call, Action: "resolved", Control: policy.ControlOperator, By: b.By, Message: strings.TrimSpace("As " + string(b.Outcome) + ". " + b.Why)}
	case *eventlog.Throttled:
		return Decision{Call: b.Call, Action: map[bool]string{true: "refuse", false: "wait"}[b.Refused], Control: b.Control, Message: b.Message}
	case *eventlog.Checked:
		if b.Point == eventlog.PointRecall {
			return Decision{Action: "recall", Control: policy.ControlRecall, Message: b.Message}
		} else if b.Replaces {
			return Decision{Call: b.Call, Action: "replace", Control: hookAt(b.Point), Message: b.Message}
		}
	}
	return Decision{}
}

// aboutSession returns a decision that is about no call. It names changes to the context in the words that [Exit] uses.
func aboutSession(body eventlog.Body) Decision {
	switch b := body.(type) {
	case *eventlog.Retried:
		return Decision{Action: map[bool]string{true: "fallback", false: "retry"}[b.Fallback], Control: b.Control}
	case *eventlog.ReplyRejected:
		return Decision{Action: "reject", Control: b.Control, Message: b.Message}
	case *eventlog.SentBack:
		return Decision{Action: "send_back", Control: b.Control, Message: b.Message}
	case *eventlog.Paused:
		return Decision{Action: string(eventlog.VerdictPause), Control: b.Control, Message: b.Message}
	case *eventlog.Ended:
		if b.Reason != eventlog.StopTranscriptEnd {
			return Decision{Action: string(b.Reason), Control: b.Control, Message: b.Message}
		}
	case *eventlog.Amended:
		return aboutPolicy(b)
	case *eventlog.Compacted:
		return Decision{Action: cmp.Or(string(b.Method), "compact"), Control: b.Control, Message: b.Why}
	case *eventlog.Clipped:
		if b.Control == policy.ControlOperator {
			return Decision{Action: string(eventlog.MethodStrike), Control: b.Control, Message: b.Why}
		}
		return Decision{Action: "clip", Control: b.Control, Message: b.Why}
	case *eventlog.AuxCallBegan:
		return Decision{Action: "ask_" + string(b.Purpose), Control: b.Control, Message: b.Why}
	case *eventlog.AuxCallFailed:
		return Decision{Action: "no_" + string(b.Purpose), Control: b.Control, Message: b.Message}
	case *eventlog.Reviewed:
		return Decision{Action: map[bool]string{true: "on_track", false: "off_track"}[b.OnTrack], Control: b.Control, Message: b.Reason}
	}
	return Decision{}
}

func aboutPolicy(b *eventlog.Amended) Decision {
	switch {
	case b.Copy != "":
		return Decision{Action: "arrive", Control: fold.ControlCopy, Message: fold.CopiedSession}
	case b.FollowsAgent():
		return Decision{Action: "follow", Control: "runtime.agent", Message: strings.TrimSpace("The session follows the agent's policy. " + b.Why)}
	}
	return Decision{Action: "amend", Control: policy.ControlOperator, By: b.By, Message: b.Why}
}

// addSettings gives the decisions their settings. That parses the policy, so it is done only for the turn that is
// explained.
func addSettings(decisions []Decision) {
	for i := range decisions {
		d := &decisions[i]
		if d.Setting = setting(jsontext.Value(d.policy), d.Control); d.Setting == nil {
			d.PolicyEvent = 0
		}
	}
}

// setting returns a control's part of a policy. It reads the stored JSON without compiling it, so that it works for a
// later release's policy too.
func setting(part jsontext.Value, control string) jsontext.Value {
	for key := range strings.SplitSeq(control, ".") {
		var members map[string]jsontext.Value
		if part.Kind() == '[' {
			members = byName(part)
		} else if json.Unmarshal(part, &members) != nil {
			return nil
		}
		part = members[key]
	}
	return part
}

func byName(list jsontext.Value) map[string]jsontext.Value {
	var rules []jsontext.Value
	_ = json.Unmarshal(list, &rules) // If it is not a list, no rule is found.
	named := map[string]jsontext.Value{}
	for _, rule := range rules {
		var head struct {
			Name string `json:"name"`
		}
		if json.Unmarshal(rule, &head) == nil {
			named[head.Name] = rule
		}
	}
	return named
}
