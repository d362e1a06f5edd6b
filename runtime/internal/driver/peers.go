package driver

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage/lease"
)

// Other processes may drive sessions in the same log, whether it is a database or a file.

// shareMeter has the limit on cost allow for their model calls.
func (p *Pool) shareMeter() {
	_, opened := p.log.(*eventlog.File)
	switch {
	case p.dispatched || !opened && lease.Of(p.log) != nil:
		p.meter.Share()
	case opened:
		p.meter.ShareEagerly()
	}
}

// forgetDeadCalls frees the money that is set aside for the calls of processes that have died, if the log is a file.
func (p *Pool) forgetDeadCalls() {
	if leases := lease.Of(p.log); leases != nil {
		p.meter.KeepOnly(leases.Elsewhere)
	}
}

// announce lets the other processes of a file see that this pool takes up its agents' sessions.
func (p *Pool) announce() error {
	leases := lease.Of(p.log)
	if leases == nil {
		return nil
	}
	for name := range p.names {
		if err := leases.Announce(p.lifetime, name); err != nil {
			return err
		}
	}
	return nil
}
