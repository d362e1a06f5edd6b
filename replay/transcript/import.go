package transcript

import (
	"bytes"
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
	Extended Change = "extended" // the log had its beginning, or lacked some of its labels
	Present  Change = "present"
)

// Imported is the outcome of one import.
type Imported struct {
	// ID is the session's in the log. It has a suffix if the log had another transcript under the same id.
	ID     string
	Change Change
}

// Import puts a session in a log, whole or not at all. Importing it again adds nothing, and
// importing a transcript that has grown since adds what is new.
func Import(ctx context.Context, log eventlog.Log, session string, records iter.Seq2[eventlog.Record, error]) (Imported, error) {
	given, err := collect(session, records)
	if err != nil {
		return Imported{}, err
	}
	change, err := merge(ctx, log, given)
	if errors.Is(err, ErrDiverged) && given.state.Start().Origin != nil {
		variant := fmt.Sprintf("%s~%.8s", session, given.state.Head().Hash)
		if given, err = collect(variant, rechain(variant, eventlog.Head{}, given.records)); err != nil {
			return Imported{}, err
		}
		change, err = merge(ctx, log, given)
	}
	if err != nil {
		return Imported{}, fmt.Errorf("import session %s: %w", session, err)
	}
	return Imported{given.state.Session(), change}, nil
}

// ErrDiverged means that a session cannot be imported without taking the place of another.
var ErrDiverged = errors.New("the log has a different session with that id")

// stream is a whole session that is known to fold.
type stream struct {
	state   *projector.State
	records []eventlog.Record
	// seen is what a transcript showed: all but its start and ends, and the labels given to it since.
	seen     []eventlog.Record
	labelled map[string]bool // every key that it has had
}

func collect(session string, records iter.Seq2[eventlog.Record, error]) (*stream, error) {
	s := &stream{state: projector.New(session), labelled: map[string]bool{}}
	return s, s.extend(records)
}

func (s *stream) extend(records iter.Seq2[eventlog.Record, error]) error {
	for record, err := range records {
		var e eventlog.Event
		if err == nil {
			e, err = record.Decode()
		}
		if err == nil {
			err = s.state.Apply(e)
		}
		if err != nil {
			return err
		}
		s.records = append(s.records, record)
		for key := range s.state.Labels() {
			s.labelled[key] = true
		}
		if _, ends := e.Body.(*eventlog.Ended); e.Observed && e.Seq > 1 && !ends {
			s.seen = append(s.seen, record)
		}
	}
	return nil
}

// rechain puts encoded events after another head, without decoding them, so that nothing in them is lost.
func rechain(session string, head eventlog.Head, records []eventlog.Record) iter.Seq2[eventlog.Record, error] {
	return func(yield func(eventlog.Record, error) bool) {
		for _, record := range records {
			if head = head.Next(session, record.Data); !yield(eventlog.Record{Head: head, Data: record.Data}, nil) {
				return
			}
		}
	}
}

func merge(ctx context.Context, log eventlog.Log, given *stream) (Change, error) {
	session := given.state.Session()
	stored, err := collect(session, log.Read(ctx, session, 0))
	if errors.Is(err, eventlog.ErrNotFound) {
		return Added, store(ctx, log, given, 0)
	} else if err != nil {
		return "", err
	}
	had := len(stored.records)
	tail, err := missing(stored, given)
	if err != nil || len(tail) == 0 {
		return Present, err
	}
	if err := stored.extend(rechain(session, stored.state.Head(), tail)); err != nil {
		return "", err
	}
	return Extended, store(ctx, log, stored, had)
}

func store(ctx context.Context, log eventlog.Log, s *stream, from int) error {
	if err := log.Append(ctx, s.state.Session(), headOf(s.records[:from]), s.records[from:]); err != nil {
		return err
	}
	s.state.Index(ctx, log)
	return nil
}

// missing returns the events that the stored session lacks.
func missing(stored, given *stream) ([]eventlog.Record, error) {
	if tail, ok := beyond(stored.records, given.records); ok {
		return tail, nil
	}
	tail, ok := beyond(stored.seen, given.seen)
	if !ok || stored.state.Start().Origin == nil || given.state.Start().Origin == nil {
		return nil, ErrDiverged
	}
	var events []eventlog.Event
	if len(tail) > 0 {
		events = append(events, eventlog.Event{Observed: true, Body: &eventlog.Ended{Reason: eventlog.StopTranscriptEnd}})
	}
	// A label that the session has ever had is not given again, since a person may have changed or removed it.
	labels := maps.Clone(given.state.Labels())
	maps.DeleteFunc(labels, func(key, _ string) bool { return stored.labelled[key] })
	if len(labels) > 0 {
		events = append(events, eventlog.Event{Body: &eventlog.Labelled{Labels: labels}})
	}
	closing, err := eventlog.Seal("", eventlog.Head{}, events...)
	return slices.Concat(tail, closing), err
}

// beyond returns what b has past the end of a. It is not ok unless they agree as far as both go.
func beyond(a, b []eventlog.Record) (tail []eventlog.Record, ok bool) {
	n := min(len(a), len(b))
	return b[n:], slices.EqualFunc(a[:n], b[:n], func(x, y eventlog.Record) bool { return bytes.Equal(x.Data, y.Data) })
}
