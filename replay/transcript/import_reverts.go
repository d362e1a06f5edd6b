package transcript

import (
	"errors"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/projector"
)

// placeJoined is like place, but handles a session that is spread over several files, of which the log may have others.
// The joined session extends the stored one that it begins with, or else is stored as a new one. It supersedes the
// other parts.
func (im *importer) placeJoined() (Imported, error) {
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
		if tail, relation := compare(s, im.incoming); relation == continues {
			result.ID, stored = s.state.Session(), slices.Delete(stored, i, i+1)
			result.Change, err = im.update(s, tail)
			break
		}
	}
	if result.ID == freeID {
		empty, _ := foldSession(freeID, im.log.Read(im.ctx, freeID, 0)) // No session has this id, so the result is empty.
		err = im.add(empty)
	}
	for i := 0; i < len(stored) && err == nil; i++ {
		result.Change, err = Extended, im.label(stored[i], map[string]string{projector.LabelSuperseded: result.ID})
	}
	return result, err
}

// storedParts reads the stored sessions that may be parts of the incoming one, and returns the next free id. It reads
// none if they can only be earlier states of the incoming session.
func (im *importer) storedParts() (stored []*foldedSession, freeID string, err error) {
	incoming := (*projector.State)(im.incoming.state).Summary()
	if !clients.Of(incoming.Format).RevertsToNewFile {
		return nil, "", nil
	}
	var ids []string
	others := false
	for n := 1; n <= maxVariants && freeID == ""; n++ {
		id := idgen.Variant(incoming.Session, n)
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
		if sum.Format == incoming.Format && sum.Labels[projector.LabelSuperseded] == "" {
			ids, others = append(ids, id), others || sum.Started != incoming.Started || sum.Updated > incoming.Updated
		}
	}
	if !others && !im.incoming.reverted || freeID == "" {
		return nil, "", nil
	}
	if _, err := foldSession(freeID, im.log.Read(im.ctx, freeID, 0)); errors.Is(err, eventlog.ErrPruned) {
		return nil, "", nil
	}
	for _, id := range ids {
		s, err := foldSession(id, im.log.Read(im.ctx, id, 0))
		if err != nil {
			return nil, "", err
		}
		stored = append(stored, s)
	}
	return stored, freeID, nil
}

// joinWith replaces the incoming session by its join with the stored parts. It returns the parts, or nil if they cannot
// be joined.
func (im *importer) joinWith(stored []*foldedSession) ([]*foldedSession, error) {
	session, labels := im.incoming.state.Session(), map[string]string{}
	var all []*observed.Segment
	for _, s := range slices.Concat([]*foldedSession{im.incoming}, stored) {
		events := make([]eventlog.Event, len(s.records))
		for i, record := range s.records {
			events[i], _ = record.Decode() // foldSession has decoded each record already.
		}
		rollouts, err := observed.SplitAtReverts(session, events)
		if err != nil {
			return nil, err
		}
		all = append(all, rollouts...)
		maps.Copy(labels, s.state.Labels()) // Labels that a person set on a part still apply.
	}
	if all = observed.SortSegments(all); len(all) < 2 {
		return nil, nil
	}
	all[0].Start.Labels = labels
	events, err := observed.JoinSegments(session, all)
	if err != nil {
		return nil, err
	}
	records, err := eventlog.Seal(session, eventlog.Head{}, events...)
	if err != nil {
		return nil, err
	}
	im.incoming, err = foldSession(session, func(yield func(eventlog.Record, error) bool) {
		for i := 0; i < len(records) && yield(records[i], nil); i++ {
		}
	})
	return stored, err
}
