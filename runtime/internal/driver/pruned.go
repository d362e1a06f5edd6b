package driver

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/internal/storage"
)

// forgetPruned drops the resting state and the alarm of the session whose tombstone a stream is.
func (p *Pool) forgetPruned(tombstone string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resting.Remove(storage.BuriedSession(tombstone, func(yield func(string) bool) { slices.Values(p.resting.Keys())(yield) }))
	p.clearAlarm(storage.BuriedSession(tombstone, maps.Keys(p.alarms)))
}
