package replay

import (
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/replay/internal/candidates"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Candidate is what a backtest tries in place of each session's policy. Make one with [Under] or [Edited].
// It is safe for concurrent use.
type Candidate candidates.Candidate

// Under returns the candidate that puts one policy in place of every session's own.
func Under(p *policy.Policy) *Candidate { return (*Candidate)(candidates.Fixed((*controls.Policy)(p))) }

// Edited returns the candidate that makes edits to each session's own policy. An edit skips a policy that lacks the
// control that it names. An imported session's policy is taken to allow everything.
func Edited(edits ...policy.Edit) *Candidate { return (*Candidate)(candidates.Edited(edits...)) }

func (c *Candidate) inner() *candidates.Candidate { return (*candidates.Candidate)(c) }
