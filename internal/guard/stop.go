package guard

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/meter"
)

// controlKill names the kill switch in the log.
const controlKill = "guard.kill"

// halted returns what keeps every call of the session from running, or nil.
func (h *hook) halted() *eventlog.Ruled {
	switch {
	case h.killed != nil:
		return &eventlog.Ruled{Control: controlKill, Reason: eventlog.StopKilled, Message: h.killed.Why}
	case h.parentStop != nil:
		return h.parentStop
	case h.parent != nil && h.parent.state.GuardStop() != nil:
		stop := *h.parent.state.GuardStop()
		stop.Ancestor = h.parent.state.Session()
		return &stop
	case h.state.GuardStop() != nil:
		return h.state.GuardStop()
	}
	if refusal := meter.New(h.top().policy).Refusal(h.now, h.spent, meter.NeedOf(h.state, "")); refusal != nil {
		return &eventlog.Ruled{Control: refusal.Control, Reason: eventlog.StopSystemLimit, Message: refusal.Message, Ancestor: h.top().state.Session()}
	}
	return nil
}

// halt answers with a stop. The log has a ruling for a session's own stop. One from outside the session may be gone by
// the next hook, so it is only noted, as the reason with which the run will end.
func (h *hook) halt(stop *eventlog.Ruled) {
	h.answer.Halt, h.answer.Reason = true, h.describeStop(stop)
	if stop != h.state.GuardStop() && stop.Reason != "" {
		h.progress.Halted = &eventlog.Ended{Reason: stop.Reason, Control: stop.Control, Message: stop.Message}
	}
}

// endHaltedRun ends a run that has been stopped from outside. No hook fires for the end of a run that a hook has ended.
func (h *hook) endHaltedRun() {
	if h.progress.Halted != nil && h.openTurn() == nil {
		h.endRun(eventlog.StopTranscriptEnd)
	}
}

// judgePrompt records the user's message, or refuses it if the session would stay stopped. The model could only spend
// more on it.
func (h *hook) judgePrompt() {
	if h.killed != nil || !endsWithMessage(h.state.GuardStop()) {
		if stop := h.halted(); stop != nil {
			h.finishTurn(nil)
			h.halt(stop)
			h.endHaltedRun()
			return
		}
	}
	h.progress.Halted = nil
	h.takePrompt(h.in.Prompt)
}

// endsWithMessage reports whether the user's next message lifts a stop, which may be nil.
func endsWithMessage(stop *eventlog.Ruled) bool {
	return stop != nil && stop.Ancestor == "" && (stop.Verdict == eventlog.VerdictPause || stop.Reason == eventlog.StopTurnsPerMessage)
}

// repeatStop tells the user of a stop that still holds when the client exits.
func (h *hook) repeatStop() {
	if h.state.GuardStop() == nil && h.progress.Halted == nil {
		return
	}
	if stop := h.halted(); stop != nil {
		h.answer.ForUser = append(h.answer.ForUser, withoutOrder(h.describeStop(stop)))
	}
}

// describeStop says why the session is stopped, and gives the command that lets it go on.
func (h *hook) describeStop(stop *eventlog.Ruled) string {
	s := h.session
	if stop.Ancestor != "" {
		s = h.top()
	}
	var flags []string
	for _, edit := range s.policy.Raised(s.state, stop.Control, h.spent) {
		flags = append(flags, "--set", edit)
	}
	if len(flags) == 0 {
		flags = []string{"--lift"}
	} else if strings.Contains(stop.Message, " cannot be kept: ") {
		flags = []string{"--without", stop.Control}
	}
	command := "`" + h.config.Command("amend", []string{s.state.Session()}, flags...) + "`"
	next := "No call runs until a person runs: " + command
	switch {
	case stop.Control == controlKill:
		next = "No call runs until a person runs: `" + h.config.Command("kill", nil, "--lift") + "`"
	case stop.Control == controls.ControlCost:
		next = "No call runs until the next period. A person can free this session alone with " + command + ". " + RaiseForAll(h.client)
	case stop.Verdict == eventlog.VerdictPause || endsWithMessage(stop):
		next = "No call runs until the user's next message, or until a person runs: " + command
	}
	return strings.TrimSpace("agentlog has stopped this session ("+stop.Control+"). "+readable(stop)) + " " + next + " " + tellUser
}

// RaiseForAll says how to raise the limit on all sessions' cost.
func RaiseForAll(client string) string {
	return "To raise the limit for all sessions, change system.cost.usd in the policy file (agentlog policies guard prints the shipped one), " +
		"and run: agentlog guard install " + client + " --policy FILE."
}

var exactDollars = regexp.MustCompile(`\$\d+\.\d{3,}`)

// readable returns a ruling's message with a limit's amounts of money rounded. The log keeps them exact.
func readable(r *eventlog.Ruled) string {
	if r.Control != controls.ControlCost && !strings.HasPrefix(r.Control, "budget.") {
		return r.Message
	}
	return exactDollars.ReplaceAllStringFunc(r.Message, func(amount string) string {
		dollars, _ := strconv.ParseFloat(amount[1:], 64) // The pattern has only digits.
		return phrase.RoundedDollars(eventlog.USD(dollars))
	})
}
