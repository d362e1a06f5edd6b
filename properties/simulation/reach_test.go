package simulation

import "github.com/agentlog/agentlog/eventlog"

// situation is something that the seeds must come upon, or the checks about it prove nothing.
type situation string

// situations has each, in the order of the report.
var situations []situation

func expect(name situation) situation {
	situations = append(situations, name)
	return name
}

var (
	crash            = expect("crashes")
	crashInTool      = expect("crashes inside a tool")
	crashAfterAppend = expect("crashes before an append was answered")
	failedAppend     = expect("failed appends")
	ambiguousAppend  = expect("appends stored but reported failed")
	outage           = expect("appends during an outage")
	conflict         = expect("sequence conflicts")
	busyDriver       = expect("drivers that found a session busy")
	takeOver         = expect("take-overs from a live driver")
	providerFault    = expect("provider faults")
	retry            = expect("retries of the model")
	clockForward     = expect("clock jumps forward")
	clockBack        = expect("clock jumps back")
	turn             = expect("turns")
	rejectedReply    = expect("rejected replies")
	badArguments     = expect("calls with cut or invalid arguments")
	readAgain        = expect("reads run again")
	idempotentAgain  = expect("idempotent calls run again")
	inDoubt          = expect("calls in doubt")
	foundDone        = expect("calls reconciled as done")
	foundNotDone     = expect("calls reconciled as not done")
	resolved         = expect("doubts resolved by the person")
	lateWrite        = expect("writes that landed late")
	lateResult       = expect("results that came too late")
	approved         = expect("approvals")
	denied           = expect("denials")
	compaction       = expect("compactions")
	child            = expect("children")
	childWaits       = expect("children that waited for the person")
	paused           = expect("pauses")
	cancelled        = expect("cancelled sessions")
	killed           = expect("killed sessions")
	overtaken        = expect("starts stored before a stop and entered after it")
	forked           = expect("forks")
	amended          = expect("amendments")
	agentChanged     = expect("changes of agent")
	throttled        = expect("waits for a system limit")
)

// count notes the situations that an event shows.
func (h *history) count(e eventlog.Event) {
	if s := situationOf(e.Body); s != "" && !e.Observed {
		h.reached[s]++
	}
}

var situationByKind = map[string]situation{
	new(eventlog.Retried).Kind(): retry, new(eventlog.ReplyCommitted).Kind(): turn, new(eventlog.ReplyRejected).Kind(): rejectedReply,
	new(eventlog.CallDoubted).Kind(): inDoubt, new(eventlog.DoubtResolved).Kind(): resolved, new(eventlog.Compacted).Kind(): compaction,
	new(eventlog.HandedOver).Kind(): child, new(eventlog.Paused).Kind(): paused, new(eventlog.Forked).Kind(): forked,
	new(eventlog.Amended).Kind(): amended, new(eventlog.AgentChanged).Kind(): agentChanged, new(eventlog.Throttled).Kind(): throttled,
}

func situationOf(body eventlog.Body) situation {
	switch b := body.(type) {
	case *eventlog.ApprovalGiven:
		return map[bool]situation{true: approved, false: denied}[b.Granted]
	case *eventlog.Ended:
		return map[eventlog.StopReason]situation{eventlog.StopCancelled: cancelled, eventlog.StopKilled: killed}[b.Reason]
	case *eventlog.ChildReported:
		return map[bool]situation{true: childWaits}[len(b.Pending) > 0]
	case *eventlog.CallClosed:
		if b.Control == "hooks.reconcile" {
			return map[eventlog.Outcome]situation{eventlog.OutcomeOK: foundDone, eventlog.OutcomeNotRun: foundNotDone}[b.Outcome]
		}
		return map[string]situation{"runtime.arguments": badArguments}[b.Control]
	}
	return situationByKind[body.Kind()]
}
