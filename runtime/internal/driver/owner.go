package driver

import (
	"fmt"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// checkOwner returns an [operator.ErrNotOurs] unless the driver's session is one for it to drive.
func (d *driver) checkOwner() error {
	if parent := d.ancestors.parent(); parent != "" {
		return checkStart(d.state, parent, d.state.Started().Agent == d.agent.Name)
	}
	return d.pool.checkOwner(d.state)
}

// checkOwner returns an [operator.ErrNotOurs] unless a session is no child, and belongs to one of the pool's agents. A
// session that has not begun is anybody's.
func (p *Pool) checkOwner(s *fold.State) error {
	if s.Head().Seq == 0 {
		return nil
	}
	err := checkStart(s, "", p.names[s.Started().Agent])
	if err == nil && !p.owns(s) {
		return fmt.Errorf("%w: %s was started elsewhere", operator.ErrNotOurs, s.Session())
	}
	return err
}

func checkStart(s *fold.State, parent string, ourAgent bool) error {
	switch start := s.Started(); {
	case fold.ModeOf(start).Observed():
		return operator.Imported(s.Session())
	case start.Parent != parent:
		return fmt.Errorf("%w: %s is a child of %q, which drives it", operator.ErrNotOurs, s.Session(), start.Parent)
	case !ourAgent:
		return fmt.Errorf("%w: %s belongs to agent %q", operator.ErrNotOurs, s.Session(), start.Agent)
	}
	return nil
}
