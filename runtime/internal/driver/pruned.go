package driver

import (
	"maps"

	"github.com/agentlog/agentlog/internal/storage"
)

// forgetPruned drops the resting state and the alarm of the session whose tombstone a stream is, if it is one.
func (p *Pool) forgetPruned(stream string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resting.Remove(storage.BuriedSession(stream, p.resting.Keys))
	p.clearAlarm(storage.BuriedSession(stream, maps.Keys(p.alarms)))
}
