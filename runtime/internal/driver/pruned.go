package driver

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/internal/storage"
)

// forgetPruned drops the resting state and the alarm of the session whose tombstone a stream is, if it is one.
func (p *Pool) forgetPruned(stream string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	resting := func(yield func(string) bool) { slices.Values(p.resting.Keys())(yield) } // seldom needed, so it is lazy
	p.resting.Remove(storage.BuriedSession(stream, resting))
	p.clearAlarm(storage.BuriedSession(stream, maps.Keys(p.alarms)))
}
