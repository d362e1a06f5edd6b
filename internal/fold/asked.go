package fold

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
)

// asked is what the state keeps of a model call's [eventlog.ModelAsked].
type asked struct {
	Request, Estimate, MaxOutput int
	Model                        string
	Limit                        eventlog.OutputLimit
}

// presumption is what a model call that broke off is taken to have used, beyond what it reported.
type presumption struct {
	Request int
	Model   string // empty for the agent's main model
	Usage   eventlog.Usage
}

// Rules is the version of the rules by which the latest driver decided. It is zero if there has been no driver.
func (s *State) Rules() int { return s.f.Rules }

// OutputLimit is the limit on the reply to the latest request, and the model's own maximum. Either may be zero.
func (s *State) OutputLimit() (limit eventlog.OutputLimit, maximum int) {
	return s.f.Asked.Limit, s.f.Asked.MaxOutput
}

// CutOff reports whether a reply to the latest request was cut off by [State.OutputLimit].
func (s *State) CutOff(reply *eventlog.ModelReplied) bool {
	limit := s.f.Asked.Limit.Tokens
	if limit == 0 || reply.Finish != eventlog.FinishLength {
		return false
	}
	return reply.Usage == nil || allowance.Reached(limit, reply.Usage.Output)
}

// unreported is what the latest request is charged with after it broke off, given what it had reported and streamed.
// The first version of the rules charged only the input, at the main model's price.
func (s *State) unreported(reported *eventlog.Usage, streamed int) presumption {
	call := &s.f.Asked
	p := presumption{Request: call.Request}
	if reported == nil {
		p.Usage.Input = int64(call.Estimate)
	}
	if s.f.Rules == 1 {
		return p
	}
	p.Model = call.Model
	if reported == nil || reported.Output == 0 {
		p.Usage.Output = allowance.Unreported(int64(streamed), s.f.Longest, call.MaxOutput, call.Limit.Tokens)
	}
	return p
}

// presume adds a presumption to what the budgets are charged with, or with a sign of -1, takes it back.
func (s *State) presume(p presumption, sign int64) {
	more := eventlog.Usage{Input: sign * p.Usage.Input, Output: sign * p.Usage.Output}
	put(&s.f.Presumed, p.Model, s.f.Presumed[p.Model].Plus(more))
}
