package playback

import (
	"context"
	"errors"
	"maps"

	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/replay/source"
)

// ErrNoRecordings means that the sessions which were chosen hold no model traffic.
var ErrNoRecordings = errors.New("there is no recorded model traffic to play back")

// ErrNoneChosen is ErrNoRecordings for a set with a filter, whose other sessions may well have some.
var ErrNoneChosen = errors.New("no recorded session matches the filter")

// Load adds the recorded sessions of a set, and passes over its others. It returns how many it added. Call it
// before the player is in use.
func (p *Player) Load(ctx context.Context, set *source.Set) (added int, _ source.Notes, _ error) {
	fullest := *set
	fullest.Copies = source.FullestCopy // A log and its export are one recording.
	// A session has only the label of the last run that added to it, so a run is chosen by its exchanges instead.
	if p.onlyRun = set.Filter.Labels[journal.RunLabel]; p.onlyRun != "" {
		fullest.Filter.Labels = maps.Clone(set.Filter.Labels)
		delete(fullest.Filter.Labels, journal.RunLabel)
	}
	// Sessions are rebuilt one at a time, since each of their requests has a copy of the history until it is added.
	notes, err := source.Each(ctx, &fullest, func(r *source.Recording) error {
		exchanges, err := journal.Exchanges(r.Events(ctx))
		before := len(p.sessions)
		if err == nil {
			err = p.Add(r.ID, exchanges)
		}
		if len(p.sessions) > before {
			added++
		}
		if err != nil {
			return r.Broken(err)
		}
		return nil
	})
	return added, notes, err
}
