package transcript

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// Change is what importing a session did to the log.
type Change string

// The changes.
const (
	Added    Change = "added"
	Extended Change = "extended" // the log had an earlier state of it, or lacked some of its labels
	Present  Change = "present"
	Pruned   Change = "pruned" // the log has pruned a session with its id, and so does not take it
)

// Imported is the outcome of one import.
type Imported struct {
	// ID is the session's id in the log. It has a suffix, such as ~2, if the session's own id was taken.
	ID     string
	Change Change
	// Paused is set if the import stored an unfinished session of a runtime. As a copy, that session does nothing until
	// a person resumes it.
	Paused bool
}

// ErrDiverged means that a session cannot be imported without taking the place of another.
var ErrDiverged = errors.New("the log has a different session with that id")

// maxVariants bounds the sessions that are stored for one id.
const maxVariants = 1000

// Import puts a session in a log, whole or not at all. Importing it again adds nothing, and importing a transcript that
// has grown adds only what is new. formers are the session's [Session.Formers].
//
// Events cannot be changed, so in two cases the session is stored again and supersedes the earlier one: if a turn that
// was under way has since ended differently, or if an earlier release read the transcript differently.
//
// A session that a runtime recorded keeps its hashes, and is marked as a copy, which does nothing until a person
// resumes it.
func Import(ctx context.Context, log eventlog.Log, session string, records iter.Seq2[eventlog.Record, error], formers ...Former) (Imported, error) {
	incoming, err := foldSession(session, records)
	if err != nil {
		return Imported{}, err
	}
	im := importer{ctx: ctx, log: log, incoming: incoming}
	result, err := im.placeJoined()
	for i := 0; i < len(im.outdated) && err == nil && result.Change != Pruned; i++ {
		result.Change, err = Extended, im.supersede(im.outdated[i], []string{result.ID})
	}
	im.placedID = result.ID
	for i := 0; i < len(formers) && err == nil && result.Change != Pruned; i++ {
		var retired bool
		if retired, err = im.retire(formers[i].legacy); retired {
			result.Change = Extended
		}
	}
	if err != nil {
		return Imported{}, fmt.Errorf("import session %s: %w", session, err)
	}
	stored := result.Change == Added || result.Change == Extended
	result.Paused = stored && incoming.state.Mode().Driven() && incoming.state.StopReason() == ""
	return result, nil
}

// importer holds the state of one call to [Import].
type importer struct {
	ctx      context.Context
	log      eventlog.Log
	incoming *foldedSession
	outdated []*foldedSession // what incoming supersedes
	placedID string           // the id that incoming has in the log
}

// place stores the incoming session, or finds it already stored. It tries the session's own id, and then ID~2, ID~3 and
// so on.
func (im *importer) place() (Imported, error) {
	for n := 1; n <= maxVariants; n++ {
		id := idgen.Variant(im.incoming.state.Session(), n)
		stored, err := foldSession(id, im.log.Read(im.ctx, id, 0))
		switch {
		case errors.Is(err, eventlog.ErrNotFound):
			return Imported{ID: id, Change: Added}, im.add(stored)
		case errors.Is(err, eventlog.ErrPruned):
			return Imported{ID: id, Change: Pruned}, nil
		case err != nil:
			return Imported{}, err
		}
		if holdsTranscript(stored, im.incoming) {
			return Imported{ID: id, Change: Present}, nil
		}
		successor := stored.state.Labels()[projector.LabelSuperseded]
		switch tail, relation := compare(stored, im.incoming); {
		case relation == unrelated && im.incoming.state.Mode().Driven():
			return Imported{}, ErrDiverged
		case successor != "" && relation == continues && len(tail) == 0 && im.incoming.readerVersion() < convo.ReaderVersion:
			return Imported{ID: successor, Change: Present}, nil // The incoming session is from a log that the first release wrote.
		case relation == unrelated || successor != "":
		case relation == supersedes:
			im.outdated = append(im.outdated, stored)
		default:
			change, err := im.update(stored, tail)
			return Imported{ID: id, Change: change}, err
		}
	}
	return Imported{}, ErrDiverged
}

// update appends to a stored session all that it lacks of the incoming one.
func (im *importer) update(stored *foldedSession, tail []eventlog.Record) (Change, error) {
	change, err := im.extend(stored, tail)
	if err != nil {
		return change, err
	}
	return im.addSubagents(stored, change)
}

// add stores the incoming session as a new one. It keeps any labels that only the outdated sessions have, such as an
// outcome from a report.
func (im *importer) add(empty *foldedSession) error {
	kept := map[string]string{}
	for _, old := range im.outdated {
		maps.Copy(kept, old.state.Labels())
	}
	maps.DeleteFunc(kept, func(key, _ string) bool { return im.incoming.labelKeys[key] })
	labels, err := sealLabels(kept)
	if err != nil {
		return err
	}
	return im.store(empty, append(slices.Clip(im.incoming.records), labels...))
}

// extend appends the new events, and any labels that the stored session has never had.
func (im *importer) extend(stored *foldedSession, tail []eventlog.Record) (Change, error) {
	// A label that the session has ever had is not given again, since a person may have changed or removed it.
	missing := maps.Clone(im.incoming.state.Labels())
	maps.DeleteFunc(missing, func(key, _ string) bool { return stored.labelKeys[key] })
	if stored.state.Mode().Driven() || stored.state.Guarded() {
		missing = nil // the runtime's own sessions keep their chains as they are
	}
	labels, err := sealLabels(missing)
	if err != nil || len(tail)+len(labels) == 0 {
		return Present, err
	}
	return Extended, im.store(stored, slices.Concat(tail, labels))
}

// supersede copies to an old session's successors the labels that were set on it after its import, and then marks it as
// superseded. Because of that order, the next import finishes one that was interrupted.
func (im *importer) supersede(old *foldedSession, successors []string) error {
	for i := 0; i < len(successors) && len(old.relabelled()) > 0; i++ {
		successor, err := foldSession(successors[i], im.log.Read(im.ctx, successors[i], 0))
		if err != nil {
			return err
		}
		labels, own := old.relabelled(), successor.relabelled()
		maps.DeleteFunc(labels, func(key, _ string) bool { _, has := own[key]; return has })
		if len(labels) > 0 {
			if err := im.label(successor, labels); err != nil {
				return err
			}
		}
	}
	return im.label(old, map[string]string{projector.LabelSuperseded: successors[0]})
}

func (im *importer) label(s *foldedSession, labels map[string]string) error {
	records, err := sealLabels(labels)
	if err != nil {
		return err
	}
	return im.store(s, records)
}

func sealLabels(labels map[string]string) ([]eventlog.Record, error) {
	if len(labels) == 0 {
		return nil, nil
	}
	return eventlog.Seal("", eventlog.Head{}, eventlog.Event{Body: &eventlog.Labelled{Labels: labels}})
}

// store appends encoded events to a stored session, after checking that they fold. It does not encode them again, so
// fields that this release does not know are kept.
func (im *importer) store(s *foldedSession, events []eventlog.Record) error {
	session, after, had := s.state.Session(), s.state.Head(), len(s.records)
	for _, event := range events {
		if err := s.add(eventlog.Record{Head: s.state.Head().Next(session, event.Data), Data: event.Data}); err != nil {
			return err
		}
	}
	if s.state.Mode().Driven() || s.state.Guarded() { // The mark comes first, since a runtime may be watching the log.
		if err := eventlog.MarkCopy(im.ctx, im.log, session, "It was imported."); err != nil {
			return err
		}
	}
	if err := im.log.Append(im.ctx, session, after, s.records[had:]); err != nil {
		return err
	}
	(*projector.State)(s.state).Index(im.ctx, im.log)
	s.rows.Index(im.ctx, im.log, eventlog.Stream{Session: session, Head: s.state.Head()})
	return nil
}

// addSubagents appends a note for each subagent that the stored session did not name when it was imported.
func (im *importer) addSubagents(stored *foldedSession, change Change) (Change, error) {
	had := map[eventlog.Subagent]bool{}
	for _, link := range stored.state.Subagents() {
		had[link] = true
	}
	var notes []eventlog.Event
	for _, link := range im.incoming.state.Subagents() {
		if !had[link] {
			notes = append(notes, eventlog.Event{Observed: true, Body: observed.SubagentNote(link)})
		}
	}
	records, err := eventlog.Seal("", eventlog.Head{}, notes...)
	if err != nil || len(records) == 0 {
		return change, err
	}
	return Extended, im.store(stored, records)
}
