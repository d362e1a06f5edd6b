// Package candidates works out which policy a replay puts in place of the one that a session recorded.
//
// Users hold the same value as a replay.Candidate, which has no methods.
package candidates

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/runtime/policy"
)

// maxCompiled is how many edited policies stay compiled. A log has many sessions, and few policies.
const maxCompiled = 64

// Own compiles the policy that a session recorded. An imported session has none, and is taken to allow everything.
func Own(text string) (*controls.Policy, error) {
	p, err := controls.Recorded(cmp.Or(text, "default: allow"))
	if err != nil {
		return nil, fmt.Errorf("its own policy cannot be read: %w", err)
	}
	return p, nil
}

// Candidate is one fixed policy, or a list of edits to each session's own. It is safe for concurrent use.
type Candidate struct {
	fixed *controls.Policy
	edits []policy.Edit

	mu      sync.Mutex
	edited  *lru.Cache[*controls.Policy, *controls.Policy]
	applied []bool  // whether each edit has found what it names in some session's policy
	misses  []error // for each edit that has not, the reason
	invalid error
}

// Fixed returns the candidate that puts one policy in place of every session's own.
func Fixed(p *controls.Policy) *Candidate { return &Candidate{fixed: p} }

// Edited returns the candidate that makes edits to each session's own policy.
func Edited(edits ...policy.Edit) *Candidate {
	cache := lru.New[*controls.Policy, *controls.Policy](maxCompiled)
	return &Candidate{edits: edits, edited: cache, applied: make([]bool, len(edits)), misses: make([]error, len(edits))}
}

// PolicyFor returns what the candidate puts in place of a recorded policy, which is given as its text.
func (c *Candidate) PolicyFor(recorded string) (*controls.Policy, error) {
	if c.fixed != nil {
		return c.fixed, nil
	}
	own, err := Own(recorded)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, ok := c.edited.Get(own); ok {
		return p, nil
	}
	var edits []policy.Edit
	for i, edit := range c.edits {
		// An edit that leaves the policy invalid is kept, since a later edit may mend that.
		_, c.misses[i] = own.With(append(slices.Clip(edits), edit)...)
		if !errors.Is(c.misses[i], policy.ErrNoSuchControl) {
			edits, c.applied[i] = append(edits, edit), true
		}
	}
	p, err := own.With(edits...)
	if err != nil {
		c.invalid = err
		return nil, err
	}
	c.edited.Add(own, p)
	return p, nil
}

// Err reports an edit that made some session's policy invalid, or that names a control which no session's policy had.
func (c *Candidate) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, applied := range c.applied {
		if !applied && c.misses[i] != nil {
			return c.misses[i]
		}
	}
	return c.invalid
}
