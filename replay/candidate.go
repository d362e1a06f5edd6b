package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/runtime/policy"
)

// maxCompiled is how many edited policies stay compiled. A log has many sessions, and few policies.
const maxCompiled = 64

// ownPolicy is the policy that a session recorded. An imported one has none, and nothing of ours limited it.
func ownPolicy(text string) (*controls.Policy, error) {
	p, err := controls.Recorded(cmp.Or(text, "default: allow"))
	if err != nil {
		return nil, fmt.Errorf("its own policy cannot be read: %w", err)
	}
	return p, nil
}

// Candidate is what a backtest tries in place of each session's policy. It is safe for concurrent use.
type Candidate struct {
	fixed *controls.Policy
	edits []policy.Edit

	mu      sync.Mutex
	edited  *lru.Cache[*controls.Policy, *controls.Policy]
	applied []bool  // whether each edit has found what it names in some session's policy
	misses  []error // and if not, why
	invalid error
}

// Under is the candidate that puts one policy in place of every session's own.
func Under(p *policy.Policy) *Candidate { return &Candidate{fixed: (*controls.Policy)(p)} }

// Edited is the candidate that makes edits to each session's own policy. An edit passes over a
// policy that lacks the control it names. An imported session's policy is taken to allow everything.
func Edited(edits ...policy.Edit) *Candidate {
	cache, _ := lru.New[*controls.Policy, *controls.Policy](maxCompiled)
	return &Candidate{edits: edits, edited: cache, applied: make([]bool, len(edits)), misses: make([]error, len(edits))}
}

// PolicyFor is what the candidate puts in place of a policy that a session has recorded, given as its text.
func (c *Candidate) PolicyFor(recorded string) (*policy.Policy, error) {
	p, err := c.policyFor(recorded)
	return (*policy.Policy)(p), err
}

func (c *Candidate) policyFor(recorded string) (*controls.Policy, error) {
	if c.fixed != nil {
		return c.fixed, nil
	}
	own, err := ownPolicy(recorded)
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
		// Any other error may be mended by a later edit.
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

// Err reports an edit that was wrong for some session's policy, or that no session's had a place for.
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
