package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/guard/protect"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/shell"
)

// errBehind means that the answer would be better once the transcript has caught up.
var errBehind = errors.New("the transcript is behind")

// hook is the handling of one event, between the loading of its sessions and their storing.
type hook struct {
	*session
	parent *session // nil unless the session is a subagent's
	in     *Input
	config *Guard
	// patient is set while there is time to wait for the transcript.
	patient bool

	written *eventlog.ToolCall // the call in the transcript that stands for the hook's, or nil
	step    *observed.Step     // its turn
	killed  *eventlog.KillSwitched
	spent   eventlog.Money // by all guarded sessions in the present period

	answer     Answer
	parentStop *eventlog.Ruled // the ruling by which the parent's policy has just stopped this subagent
	waitsFor   string          // the call whose approval the hook must wait for
}

// observe records what the event and the transcript say has happened.
func (h *hook) observe() error {
	in := h.in
	switch in.Event {
	case eventCall:
		h.written, h.step = h.locate(&in.hookCall)
	case eventResult, eventFailure:
		h.takeResult(&in.hookCall, in.Event == eventFailure)
	case eventBatch:
		h.progress.Batches = true
	}
	if h.patient && h.lacksAnswer() {
		return errBehind
	}
	h.takeTranscript(h.step, in.endsRun() || in.IsPrompt())
	if in.Event == eventBatch || in.endsRun() {
		h.finishTurn(in.Batch)
		h.takeTranscript(nil, in.endsRun())
	}
	switch {
	case in.Event == eventEnd:
		h.endRun(eventlog.StopTranscriptEnd)
	case in.endsRun():
		h.endRun(eventlog.StopFinalAnswer)
	case in.Event == eventCall:
		return h.endEarlierTurn()
	}
	return nil
}

// lacksAnswer reports whether a run has ended with a reply that is not in the transcript yet.
func (h *hook) lacksAnswer() bool {
	answer, last := strings.TrimSpace(h.in.LastAnswer), h.tail.lastTurn()
	if answer == "" || !h.tail.named || h.state.Ended() != nil {
		return false
	}
	return last == nil || last.Offset < h.progress.Read || len(last.Turn.Calls) > 0 || last.Turn.Reply.Content.Text() == ""
}

// endEarlierTurn ends the open turn, unless the hook's call is one of its own.
func (h *hook) endEarlierTurn() error {
	if h.judgedBefore() != nil {
		return nil
	}
	continues, sure := h.continuesTurn(&h.in.hookCall, h.step)
	lacksCall := h.client == clients.Codex && h.in.Parent == "" // Only the transcript has the folder of Codex's command.
	if h.patient && h.tail.named && h.step == nil && (!sure || lacksCall || h.lacksPast()) {
		return errBehind
	}
	if !continues {
		h.finishTurn(nil)
		h.takeTranscript(h.step, false)
	}
	return nil
}

// lacksPast reports whether the transcript has yet to show the turn that has just ended, or a new session's goal.
func (h *hook) lacksPast() bool {
	turns := h.progress.Turns
	if len(turns) == 0 {
		return h.state.Goal() == ""
	}
	return h.openTurn() == nil && turns[len(turns)-1].Line == nil && (h.tail.exists || len(turns) == 1)
}

// fingerprint tells a second hook for one call from another call that has the same id.
func (h *hook) fingerprint() string { return h.checksum(h.in.ID, h.in.Tool, string(h.in.Args)) }

// judgedBefore returns the hook's call if the open turn has it already, as when two hooks are installed, or one waits.
func (h *hook) judgedBefore() *fold.Call {
	fingerprint := h.fingerprint()
	known, call := h.findCall(func(c *knownCall) bool { return c.Fingerprint == fingerprint })
	if call == nil { // A call that has lost its fingerprint is compared as it is stored.
		known, call = h.findCall(func(c *knownCall) bool { return c.Fingerprint == "" && c.ID == h.in.ID })
		if again := h.in.toolCall(h.client, h.written); call == nil || call.Tool != again.Tool || call.Args != h.masked(again.Args) {
			return nil
		}
	}
	// Without an id, only a call that still waits can be told from a new one with the same arguments.
	if known.Returned || call.Finished() && call.Outcome.Ran() || h.in.ID == "" && (call.Finished() || call.Starts > 0) {
		return nil
	}
	return call
}

// judge asks the controls about what the client is to do next.
func (h *hook) judge() error {
	switch {
	case h.in.IsPrompt():
		h.judgePrompt()
		return nil
	case h.in.Event == eventEnd:
		h.repeatStop()
		return nil
	case !h.in.IsJudged():
		return nil
	}
	h.progress.Halted = nil
	if h.parent != nil {
		h.bind(h.parent)
	}
	h.warnOfPrices()
	if h.openTurn() == nil && h.halted() == nil {
		h.judgeTurn()
	}
	if h.in.Event == eventBatch {
		if stop := h.halted(); stop != nil {
			h.halt(stop)
			h.endHaltedRun()
		}
		return nil
	}
	call := h.judgedBefore()
	if call == nil {
		call = h.propose()
	}
	const maxSteps = 16 // Each step takes the call to a later stage.
	for i := 0; i < maxSteps && h.err == nil; i++ {
		if done, err := h.advance(call); done || err != nil {
			return err
		}
	}
	return cmp.Or(h.err, fmt.Errorf("call %s cannot be judged: it stays %s", h.in.ID, h.state.Phase()))
}

// warnOfPrices tells the user, once, that the limits on cost go by an assumed price.
func (h *hook) warnOfPrices() {
	for _, used := range h.state.ByModel() {
		if !h.top().progress.Unpriced && h.policy.AssumesPriceOf(used.Model) {
			h.top().progress.Unpriced = true
			h.answer.ForUser = append(h.answer.ForUser, fmt.Sprintf("agentlog has no price for the model %q, so its limits on cost "+
				"assume a high one. Give the real one under prices in the policy.", used.Model))
		}
	}
}

// judgeTurn asks whether the next turn may begin. As in the runtime, the turn is judged again after a correction.
func (h *hook) judgeTurn() {
	const maxCorrections = 4
	for range maxCorrections {
		j := h.policy.AtTurn(h.state, h.state.Tally())
		if h.rule(j); j.Ruling == nil || h.halted() != nil {
			return
		}
		h.answer.ForModel = append(h.answer.ForModel, j.Ruling.Message)
	}
}

// rule records a judgement, and passes its advice on.
func (h *hook) rule(j controls.Judgement) {
	for _, advice := range j.Advice {
		if h.add(0, advice); advice.Verdict == eventlog.VerdictWarn {
			h.answer.ForUser = append(h.answer.ForUser, "agentlog, "+advice.Control+": "+readable(advice))
		} else {
			h.answer.ForModel = append(h.answer.ForModel, advice.Message)
		}
	}
	r := j.Ruling
	if r == nil {
		return
	}
	if r.Verdict == eventlog.VerdictAsk {
		r.Until = h.approvalDeadline()
	}
	if r.Verdict == eventlog.VerdictStop && r.Ancestor != "" {
		h.parentStop = r
	}
	h.add(0, r)
}

// approvalDeadline is when a request for approval lapses. The client's own prompt never does.
func (h *hook) approvalDeadline() eventlog.Time {
	if h.state.AsksInClient() {
		return 0
	}
	limit := max(h.now, h.state.LatestTime()).Add(eventlog.DurationOf(h.config.Wait))
	return min(limit, cmp.Or(h.policy.ApprovalDeadline(h.state), limit))
}

// propose writes the hook's call into the open turn, or into a new one.
func (h *hook) propose() *fold.Call {
	call := h.in.toolCall(h.client, h.written)
	if h.openTurn() == nil {
		h.beginTurn(&call, h.step, h.in.Folder)
	} else {
		h.addCall(h.now, &call, h.movedTo(h.in.Folder))
	}
	k, batch := h.openTurn(), h.state.Batch()
	if h.err != nil {
		return nil
	}
	k.Calls = append(k.Calls, knownCall{ID: h.in.ID, Fingerprint: h.fingerprint(), Position: len(batch), Nested: h.in.isNested()})
	return &batch[len(batch)-1]
}

// top returns the session at the top of the tree.
func (h *hook) top() *session { return cmp.Or(h.parent, h.session) }

// advance takes a call one step towards its start. It reports true once the hook has its answer.
func (h *hook) advance(call *fold.Call) (done bool, err error) {
	stop := h.halted()
	switch {
	case call.Stage == fold.StageRunning && stop == nil:
		h.answer.Decision, h.answer.Reason = Allow, "agentlog's policy allows it."
		return true, nil
	case stop != nil && (call.Finished() || call.Starts > 0):
		h.answer.Decision = Deny
		h.halt(stop)
		return true, nil
	case call.Finished():
		h.answer.Decision, h.answer.Reason = Deny, call.Result.Text()
		if call.Ruling.Closes() {
			h.answer.Reason = "agentlog, " + call.Ruling.Control + ": " + h.answer.Reason
		}
		return true, nil
	case stop != nil:
		h.refuse(call, stop.Control, "the session is stopped")
	case call.Stage == fold.StageAnswered:
		why := strings.TrimSpace("A person denied the call. " + call.Why)
		h.add(0, &eventlog.CallClosed{Call: call.ID, Control: call.Hold.Control, Outcome: call.Outcome, Message: why})
	case call.NeedsRuling() && h.policy.BlockedThisTurn(h.state, call):
		h.refuse(call, h.state.BlockRuling().Control, "in this turn, only reads that you have not made before run")
	case call.NeedsRuling():
		h.rule(h.judgeUnmasked(call, func(c *fold.Call) controls.Judgement { return h.policy.AtCall(h.state, h.state.Tally(), c) }))
	case call.Stage == fold.StageHeld, call.Stage == fold.StageAllowed:
		return h.judgeAtStart(call)
	default: // It had started in the session of which this is a copy.
		h.refuse(call, fold.ControlCopy, fold.CopiedCall)
	}
	return false, nil
}

func (h *hook) refuse(call *fold.Call, control, why string) {
	h.add(h.now, &eventlog.CallClosed{Call: call.ID, Control: control, Outcome: eventlog.OutcomeNotRun, Message: decide.NotRunMessage(why)})
}

// judgeAtStart judges a call against the others of its reply, and then starts it or asks about it. A held call is judged
// before the question too, since Claude Code runs it on a yes without another hook.
func (h *hook) judgeAtStart(call *fold.Call) (done bool, err error) {
	siblings := h.state.Siblings(call)
	atStart := func(c *fold.Call) controls.Judgement {
		return h.policy.AtStart(h.state, h.state.Tally(), c, siblings, nil)
	}
	j := h.judgeUnmasked(call, atStart)
	if j.Waits {
		if h.patient && h.tail.named && slices.ContainsFunc(siblings, func(c *fold.Call) bool { return !c.Finished() && h.hasReturned(c) }) {
			return false, errBehind
		}
		siblings = asSucceeded(siblings)
		j = h.judgeUnmasked(call, atStart)
	}
	held := call.Stage == fold.StageHeld
	if held && (j.Ruling == nil || j.Ruling.Verdict.Admits()) {
		return h.ask(call), nil
	} else if held {
		j.Advice = nil
	}
	if h.rule(j); j.Ruling != nil {
		return false, nil
	}
	if why := h.touchesGuard(); why != "" && !call.Approved {
		h.add(0, &eventlog.CallHeld{Call: call.ID, Control: protect.Control, Message: why, Until: h.approvalDeadline()})
	} else {
		h.add(h.now, &eventlog.CallStarted{Call: call.ID, Effect: h.policy.Effect(h.state, call.Tool)})
	}
	return false, nil
}

// asSucceeded takes the calls that have not finished to have succeeded. A hook cannot wait for them as the runtime does,
// since the client may be waiting for the hook before it runs them.
func asSucceeded(calls []*fold.Call) (supposed []*fold.Call) {
	for _, c := range calls {
		if !c.Finished() {
			c = new(*c)
			c.Stage, c.Outcome = fold.StageClosed, eventlog.OutcomeOK
		}
		supposed = append(supposed, c)
	}
	return supposed
}

// touchesGuard returns why the hook's call needs a person's approval whatever the policy says, or "".
func (h *hook) touchesGuard() string {
	call := h.in.toolCall(h.client, h.written)
	return h.config.Protect(protect.Call{Client: h.client, Tool: call.Tool, Args: call.Args, Folder: cmp.Or(h.in.Folder, h.state.Folder())})
}

// ask deals with a held call. It reports true if a person must answer.
func (h *hook) ask(call *fold.Call) bool {
	why := h.touchesGuard()
	switch {
	case why == "" && h.state.GrantFor(call) != "":
		h.add(0, &eventlog.CallCleared{Call: call.ID, Like: h.state.GrantFor(call)})
		return false
	case call.Until != 0 && call.Until <= h.now:
		h.refuse(call, controls.ControlApproval, "it needs a person's approval ("+call.Hold.Control+"), and nobody gave that in time. "+
			"The user can answer while such a call waits: `"+h.config.Command("list", nil)+"` shows it")
		return false
	}
	h.answer.Reason = "agentlog, " + call.Hold.Control + ": " + cmp.Or(call.Hold.Message, "The policy asks about this call.")
	if _, detail, found := strings.Cut(call.Hold.Message, shell.ErrSyntax.Error()); found { // Any rule on commands would fail so.
		h.answer.Reason = "agentlog: " + shell.ErrSyntax.Error() + ", so the policy cannot judge it" + detail
	}
	if why != call.Hold.Message {
		h.answer.Reason = strings.TrimSpace(h.answer.Reason + " " + why)
	}
	if h.answer.Decision = Ask; !h.state.AsksInClient() {
		ids := []string{h.state.Session(), call.ID}
		h.waitsFor = fmt.Sprintf("%s %s %s waits for %v. Answer with `%s` or `%s`.", h.answer.Reason, call.Tool, fold.FirstRunes(call.Args, 200),
			call.Until.Sub(h.now).Duration().Round(time.Second), h.config.Command("approve", ids), h.config.Command("deny", ids))
	}
	return true
}
