package sessionview

import (
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/window"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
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
	if s.Guarded() {
		return c.nextIfGuarded(s)
	}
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
	switch limit := LimitOf(s); {
	case reason == eventlog.StopKilled:
		lines = append(lines, c.line("kill", nil, "--lift"))
	case reason == eventlog.StopContextTooLong && s.Ended().Control == window.ControlServer:
		return []string{c.Resume() + "   # once the server gives the model more room"}
	case limit != nil && (c.NeedsResume || limit.Key != keySystemCost):
		line := c.line("amend", id, "--set", limit.Key+"="+limit.Value)
		lines = append(lines, strings.TrimSuffix(line+"   # "+limit.Remark, "   # "))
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
