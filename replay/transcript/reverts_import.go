package transcript

import (
	"errors"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// placeThread is place for a session that may be one part of a Codex thread, of which the log has others.
// The whole thread extends the stored session that it begins with, or else is stored anew, and supersedes the rest.
func (im *importer) placeThread() (Imported, error) {
	stored, freeID, err := im.storedParts()
	if err == nil && len(stored) > 0 {
		stored, err = im.joinWith(stored)
	}
	if err != nil {
		return Imported{}, err
	} else if len(stored) == 0 {
		return im.place()
	}
	result := Imported{ID: freeID, Change: Extended}
	for i, s := range stored {
		if tail, relation := compare(s, im.given); relation == continues {
			result.ID, stored = s.state.Session(), slices.Delete(stored, i, i+1)
			result.Change, err = im.update(s, tail)
			break
		}
	}
	if result.ID == freeID {
		empty, _ := collect(freeID, im.log.Read(im.ctx, freeID, 0)) // it is not found
		err = im.add(empty)
	}
	for i := 0; i < len(stored) && err == nil; i++ {
		result.Change, err = Extended, im.label(stored[i], map[string]string{projector.LabelSuperseded: result.ID})
	}
	return result, err
}

// storedParts reads the sessions that the log has for a Codex thread, and gives the next id that is free.
// It reads none if they can only be earlier states of the given one.
func (im *importer) storedParts() (stored []*stream, freeID string, err error) {
	given := (*projector.State)(im.given.state).Summary()
	if given.Format != formatCodex {
		return nil, "", nil
	}
	var ids []string
	others := false
	for n := 1; n <= maxVariants && freeID == ""; n++ {
		id := variantID(given.Session, n)
		head, err := im.log.Head(im.ctx, id)
		if err != nil {
			return nil, "", err
		} else if head.Seq == 0 {
			freeID = id
			continue
		}
		sum, err := projector.Summarize(im.ctx, im.log, eventlog.Stream{Session: id, Head: head})
		if err != nil {
			return nil, "", err
		}
		if sum.Format == formatCodex && sum.Labels[projector.LabelSuperseded] == "" {
			ids, others = append(ids, id), others || sum.Started != given.Started || sum.Updated > given.Updated
		}
	}
	if !others && !im.given.reverted || freeID == "" {
		return nil, "", nil
	}
	if _, err := collect(freeID, im.log.Read(im.ctx, freeID, 0)); errors.Is(err, eventlog.ErrPruned) {
		return nil, "", nil
	}
	for _, id := range ids {
		s, err := collect(id, im.log.Read(im.ctx, id, 0))
		if err != nil {
			return nil, "", err
		}
		stored = append(stored, s)
	}
	return stored, freeID, nil
}

// joinWith makes the given session the whole thread, and returns the stored sessions that it has taken in, if any.
func (im *importer) joinWith(stored []*stream) ([]*stream, error) {
	session, labels := im.given.state.Session(), map[string]string{}
	var all []*rollout
	for _, s := range slices.Concat([]*stream{im.given}, stored) {
		events := make([]eventlog.Event, len(s.records))
		for i, record := range s.records {
			events[i], _ = record.Decode() // a stream has decoded each
		}
		rollouts, err := splitThread(session, events)
		if err != nil {
			return nil, err
		}
		all = append(all, rollouts...)
		maps.Copy(labels, s.state.Labels()) // what a person said of a part still holds
	}
	if all = sortRollouts(all); len(all) < 2 {
		return nil, nil
	}
	all[0].start.Labels = labels
	events, err := joinThread(session, all)
	if err != nil {
		return nil, err
	}
	records, err := eventlog.Seal(session, eventlog.Head{}, events...)
	if err != nil {
		return nil, err
	}
	im.given, err = collect(session, func(yield func(eventlog.Record, error) bool) {
		for i := 0; i < len(records) && yield(records[i], nil); i++ {
		}
	})
	return stored, err
}
