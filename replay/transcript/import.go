package transcript

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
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
	// ID is the session's in the log. It has a suffix, such as ~2, if its own was taken.
	ID     string
	Change Change
	// Paused is set if what was stored is a runtime's unfinished session, which as a copy waits for a person to resume it.
	Paused bool
}

// ErrDiverged means that a session cannot be imported without taking the place of another.
var ErrDiverged = errors.New("the log has a different session with that id")

// maxVariants bounds the sessions that are stored for one id.
const maxVariants = 1000

// Import puts a session in a log, whole or not at all. Importing it again adds nothing, and importing
// a transcript that has grown since adds what is new. Events cannot be changed, so if the turn that was
// under way has since come out differently, the session is stored again and supersedes the earlier one.
// So it does if an earlier release read the transcript otherwise. formers are the session's [Session.Formers].
//
// A session that a runtime recorded keeps its hashes, and is marked as a copy: see [eventlog.MarkCopy].
func Import(ctx context.Context, log eventlog.Log, session string, records iter.Seq2[eventlog.Record, error], formers ...Former) (Imported, error) {
	given, err := collect(session, records)
	if err != nil {
		return Imported{}, err
	}
	im := importer{ctx: ctx, log: log, given: given}
	result, err := im.placeThread()
	for i := 0; i < len(im.outdated) && err == nil && result.Change != Pruned; i++ {
		result.Change, err = Extended, im.handOver(im.outdated[i], []string{result.ID})
	}
	im.placed = result.ID
	for i := 0; i < len(formers) && err == nil && result.Change != Pruned; i++ {
		var retired bool
		if retired, err = im.retire(formers[i]); retired {
			result.Change = Extended
		}
	}
	if err != nil {
		return Imported{}, fmt.Errorf("import session %s: %w", session, err)
	}
	stored := result.Change == Added || result.Change == Extended
	result.Paused = stored && given.state.Started().Origin == nil && given.state.StopReason() == ""
	return result, nil
}

type importer struct {
	ctx      context.Context
	log      eventlog.Log
	given    *stream
	outdated []*stream // what given supersedes
	placed   string    // the id that given has in the log
}

// place tries the session's own id, and then ID~2, ID~3 and so on.
func (im *importer) place() (Imported, error) {
	for n := 1; n <= maxVariants; n++ {
		id := variantID(im.given.state.Session(), n)
		stored, err := collect(id, im.log.Read(im.ctx, id, 0))
		switch {
		case errors.Is(err, eventlog.ErrNotFound):
			return Imported{ID: id, Change: Added}, im.add(stored)
		case errors.Is(err, eventlog.ErrPruned):
			return Imported{ID: id, Change: Pruned}, nil
		case err != nil:
			return Imported{}, err
		}
		successor := stored.state.Labels()[projector.LabelSuperseded]
		switch tail, relation := compare(stored, im.given); {
		case relation == unrelated && im.given.state.Started().Origin == nil:
			return Imported{}, ErrDiverged
		case successor != "" && relation == continues && len(tail) == 0 && im.given.reader() < readerVersion:
			return Imported{ID: successor, Change: Present}, nil // It comes from a log that the first release wrote.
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

func variantID(session string, n int) string {
	if n == 1 {
		return session
	}
	return fmt.Sprintf("%s~%d", session, n)
}

// update gives a stored session all that it lacks of the given one.
func (im *importer) update(stored *stream, tail []eventlog.Record) (Change, error) {
	change, err := im.extend(stored, tail)
	if err != nil {
		return change, err
	}
	return im.addSubagents(stored, change)
}

// add stores the given session, with any labels that only the outdated ones have, such as an outcome from a report.
func (im *importer) add(empty *stream) error {
	kept := map[string]string{}
	for _, old := range im.outdated {
		maps.Copy(kept, old.state.Labels())
	}
	maps.DeleteFunc(kept, func(key, _ string) bool { return im.given.labelled[key] })
	labels, err := sealLabels(kept)
	if err != nil {
		return err
	}
	return im.store(empty, append(slices.Clip(im.given.records), labels...))
}

func (im *importer) extend(stored *stream, tail []eventlog.Record) (Change, error) {
	// A label that the session has ever had is not given again, since a person may have changed or removed it.
	missing := maps.Clone(im.given.state.Labels())
	maps.DeleteFunc(missing, func(key, _ string) bool { return stored.labelled[key] })
	if stored.state.Started().Origin == nil {
		missing = nil // the runtime's own sessions keep their chains as they are
	}
	labels, err := sealLabels(missing)
	if err != nil || len(tail)+len(labels) == 0 {
		return Present, err
	}
	return Extended, im.store(stored, slices.Concat(tail, labels))
}

// handOver gives the heirs of an old session what a person said of it, and then supersedes it. In that order, an import
// that is cut short leaves the rest to the next.
func (im *importer) handOver(old *stream, heirs []string) error {
	for i := 0; i < len(heirs) && len(old.relabelled()) > 0; i++ {
		heir, err := collect(heirs[i], im.log.Read(im.ctx, heirs[i], 0))
		if err != nil {
			return err
		}
		labels, own := old.relabelled(), heir.relabelled()
		maps.DeleteFunc(labels, func(key, _ string) bool { _, has := own[key]; return has })
		if len(labels) > 0 {
			if err := im.label(heir, labels); err != nil {
				return err
			}
		}
	}
	return im.label(old, map[string]string{projector.LabelSuperseded: heirs[0]})
}

func (im *importer) label(s *stream, labels map[string]string) error {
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

// store appends encoded events to a stored session as they are, so that nothing in them is lost, once they are known to fold.
func (im *importer) store(s *stream, events []eventlog.Record) error {
	session, after, had := s.state.Session(), s.state.Head(), len(s.records)
	for _, event := range events {
		if err := s.add(eventlog.Record{Head: s.state.Head().Next(session, event.Data), Data: event.Data}); err != nil {
			return err
		}
	}
	if s.state.Started().Origin == nil { // first, since a runtime may be watching the log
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
