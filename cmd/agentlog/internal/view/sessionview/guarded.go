package sessionview

import "github.com/agentlog/agentlog/internal/fold"

// nextIfGuarded is [NextCommands.next] for a guarded session, which goes on by itself once it has its answer.
func (c NextCommands) nextIfGuarded(s *fold.State) (lines []string) {
	id := []string{s.Session()}
	for _, p := range s.PendingCalls() {
		if !s.AsksInClient() {
			lines = append(lines, c.line("approve", []string{s.Session(), p.Call})+"   # or deny")
		}
	}
	if limit := guardedLimit(s); limit != nil {
		return append(lines, c.line("amend", id, "--set", limit.Key+"="+limit.Value))
	} else if s.GuardStop() != nil {
		return append(lines, c.line("amend", id, "--lift"))
	}
	return lines
}

// guardedLimit returns the budget that keeps a guarded session's calls from running, or nil.
func guardedLimit(s *fold.State) *Limit {
	if stop := s.GuardStop(); stop != nil && stop.Reason.Budget() {
		return &Limit{Key: stop.Control, Value: "N", Certain: true}
	}
	return nil
}
