package sessionview

import (
	"errors"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/window"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// NextCommands suggests the commands that a person may want to run next.
type NextCommands struct {
	// Log is the value that --log needs, if any.
	Log string
	// NeedsResume is false for a session that a service drives, since that goes on by itself.
	NeedsResume bool
	// Root is the session to resume: for a child, its eldest ancestor.
	Root string
}

func (c NextCommands) line(name string, operands []string, flags ...string) string {
	if c.Log != "" {
		flags = append(flags, "--log", c.Log)
	}
	return view.CommandLine(name, operands, flags...)
}

func (c NextCommands) next(s *fold.State) (lines []string) {
	id := []string{s.Session()}
	for _, p := range (*projector.State)(s).Pending() {
		call := []string{s.Session(), p.Call}
		switch p.Reason {
		case projector.WaitApproval:
			lines = append(lines, c.line("approve", call)+"   # or deny")
		case projector.WaitQuestion:
			lines = append(lines, c.line("send", []string{s.Session(), "ANSWER"}))
		case projector.WaitCompletion:
			lines = append(lines, c.line("complete", call, "--result", "TEXT")+"   # or --error TEXT")
		default:
			lines = append(lines, c.line("resolve", call, "--as", "WHAT")+"   # done, not-done or unknown")
		}
	}
	reason, status := s.StopReason(), s.Status()
	if s.Session() != c.Root && reason != "" { // A child that has ended has given its parent the answer.
		return nil
	}
	switch ended := s.Ended(); {
	case lacksPrice(s):
		lines = append(lines, c.line("amend", id, "--set", "prices."+s.Model()+"={input: N, output: N}")+"   # dollars per million tokens")
	case reason.Budget() && stillOverBudget(s):
		lines = append(lines, c.line("amend", id, "--set", ended.Control+"=N"))
	case reason == eventlog.StopKilled:
		lines = append(lines, c.line("kill", nil, "--lift"))
	case reason == eventlog.StopSystemLimit && ended.Control == controls.ControlCost && c.NeedsResume && !amendedSinceItEnded(s):
		lines = append(lines, c.line("amend", id, "--set", "system.cost.usd=N")+"   # or wait for the next period")
	case reason == eventlog.StopContextTooLong && ended.Control == window.Control:
		lines = append(lines, c.line("amend", id, "--set", "context.window=N")+"   # if the model has more room")
	case reason == eventlog.StopContextTooLong && ended.Control == window.ControlServer:
		return []string{c.Resume() + "   # once the server gives the model more room"}
	case reason == eventlog.StopContextTooLong:
		lines = append(lines, c.line("amend", id, "--set", "context.strategy=summarize"))
	}
	switch {
	case c.NeedsResume && s.InFlight():
		lines = append(lines, c.Resume()+"   # once no process is running it")
	case reason.Resumable() || status == projector.StatusPaused || c.NeedsResume && (status == projector.StatusRunning || len(lines) > 0):
		lines = append(lines, c.Resume())
	}
	return lines
}

// Resume returns the command that goes on with the session.
func (c NextCommands) Resume() string { return c.line("resume", []string{c.Root}) }

// Tail returns the command that watches the session.
func (c NextCommands) Tail() string { return c.line("tail", []string{c.Root}) }

// lacksPrice reports whether a limit on cost has stopped the session, and there is no price for its model.
func lacksPrice(s *fold.State) bool {
	if ended := s.Ended(); ended == nil || !view.IsCostLimit(ended.Control) {
		return false
	}
	p, err := controls.Parse([]byte(s.Policy()))
	if err == nil {
		_, err = p.Cost(s.Model(), eventlog.Usage{})
	}
	return errors.Is(err, policy.ErrNoPrice)
}

func amendedSinceItEnded(s *fold.State) bool {
	runEnds := s.RunEnds()
	return len(runEnds) > 0 && s.AmendedAt() >= runEnds[len(runEnds)-1].Head.Seq
}

// stillOverBudget is false once an amendment has raised the budget that stopped the session.
func stillOverBudget(s *fold.State) bool {
	p, err := controls.Parse([]byte(s.Policy()))
	if err != nil || !amendedSinceItEnded(s) {
		return true
	}
	ruling := p.AtTurn(s, s.Tally()).Ruling
	return ruling != nil && ruling.Reason.Budget()
}
