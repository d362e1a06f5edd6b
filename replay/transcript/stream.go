package transcript

import (
	"bytes"
	"cmp"
	"iter"
	"reflect"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector/tally"
)

// stream is a whole session that is known to fold.
type stream struct {
	state    *fold.State
	rows     tally.Fold
	records  []eventlog.Record
	labelled map[string]bool // every key that it has had

	// seen is what a transcript showed: all but its start, its ends, and the labels given to it since.
	seen []eventlog.Record
	end  []eventlog.Record // the last of its ends
	// settled is how much of seen comes before the turns that more lines could change:
	// the last one, and any from the first call that has no result.
	settled    int
	unanswered bool
	reverted   bool // it was read from several of Codex's files
}

// collect returns an empty stream along with an error that comes before any record.
func collect(session string, records iter.Seq2[eventlog.Record, error]) (*stream, error) {
	s := &stream{state: fold.New(session), labelled: map[string]bool{}}
	for record, err := range records {
		if err == nil {
			err = s.add(record)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *stream) add(record eventlog.Record) error {
	e, err := record.Decode()
	if err == nil {
		if s.state.Started().Origin != nil {
			dropTexts(e)
		}
		err = s.state.Apply(e)
	}
	if err != nil {
		return err
	}
	s.rows.Apply(e)
	s.records = append(s.records, record)
	switch b := e.Body.(type) {
	case *eventlog.Started, *eventlog.Labelled:
		for key := range s.state.Labels() {
			s.labelled[key] = true
		}
		return nil
	case *eventlog.Ended:
		s.end = []eventlog.Record{record}
		return nil
	case *eventlog.Noted:
		s.reverted = s.reverted || b.About == aboutRevert
		if b.Subagent != nil { // like a label, it may be added at any time
			return nil
		}
	case *eventlog.TurnBegan:
		if !s.unanswered {
			s.settled = len(s.seen)
		}
	case *eventlog.CallClosed:
		s.unanswered = s.unanswered || b.Outcome == eventlog.OutcomeUnknown
	}
	if e.Observed {
		s.seen = append(s.seen, record)
	}
	return nil
}

// relabelled returns the labels that were set since the session's start. One that was removed has an empty value.
func (s *stream) relabelled() map[string]string {
	changed, first := map[string]string{}, bodyIn(s.records[0]).(*eventlog.Started).Labels
	for key := range s.labelled {
		if value := s.state.Labels()[key]; value != first[key] {
			changed[key] = value
		}
	}
	return changed
}

// dropTexts takes out of a transcript's event the long texts that a summary does not need. Otherwise each state would
// hold one more copy of what the records have.
func dropTexts(e eventlog.Event) {
	if !e.Observed {
		return
	}
	switch b := e.Body.(type) {
	case *eventlog.ToolReturned:
		b.Content = nil
	case *eventlog.ModelReplied:
		b.Content = slices.DeleteFunc(b.Content, func(block eventlog.Block) bool { return block.Call == nil })
		for _, block := range b.Content {
			block.Call.Args = "{}"
		}
	}
}

// relation is how a session that is being imported stands to a stored one.
type relation int

const (
	unrelated  relation = iota
	continues           // with a tail, which may be empty
	supersedes          // it is a newer reading, or a later state in which a turn that was under way came out differently
)

func compare(stored, given *stream) (tail []eventlog.Record, _ relation) {
	if n := common(stored.records, given.records); n == min(len(stored.records), len(given.records)) {
		return given.records[n:], continues
	}
	if stored.state.Started().Origin == nil || given.state.Started().Origin == nil {
		return nil, unrelated
	}
	if stored.reader() < given.reader() && !readsAlike(stored, given) && isOlderReading(stored, given) {
		return nil, supersedes
	} else if isOlderReading(given, stored) {
		return nil, continues
	}
	had, n := align(stored.seen, given.seen)
	isLater := cmp.Or(cmp.Compare(given.state.Latest(), stored.state.Latest()), len(given.seen)-n-(len(stored.seen)-had)) > 0
	switch {
	case n == len(given.seen):
		return nil, continues
	case had == len(stored.seen):
		return slices.Concat(given.seen[n:], given.end), continues
	case fillsIn(stored.seen, given.seen), isLater && had >= max(stored.settled, 1):
		return nil, supersedes
	case !isLater && n >= max(given.settled, 1):
		return nil, continues
	}
	return nil, unrelated
}

// align is [common] for each of two lists, where either may have attachments that the other lacks.
func align(a, b []eventlog.Record) (inA, inB int) {
	attachment := func(records []eventlog.Record) bool {
		if len(records) == 0 {
			return false
		}
		e, err := records[0].Decode()
		return err == nil && isAttachment(e.Body)
	}
	for {
		n := common(a[inA:], b[inB:])
		switch inA, inB = inA+n, inB+n; {
		case attachment(a[inA:]):
			inA++
		case inA < len(a) && attachment(b[inB:]):
			inB++
		default:
			return inA, inB
		}
	}
}

// common is how many events two lists begin with alike.
func common(a, b []eventlog.Record) (n int) {
	for n < len(a) && n < len(b) && (bytes.Equal(a[n].Data, b[n].Data) || sameObservation(a[n], b[n])) {
		n++
	}
	return n
}

// sameObservation reports whether two events of a transcript differ only in what the first release did not import.
func sameObservation(a, b eventlog.Record) bool {
	x, errX := asFirstImported(a)
	y, errY := asFirstImported(b)
	return errX == nil && errY == nil && x.Observed && y.Observed && x.At == y.At && reflect.DeepEqual(x.Body, y.Body)
}

// asFirstImported decodes an event without the fields that the first release did not import.
func asFirstImported(record eventlog.Record) (eventlog.Event, error) {
	e, err := record.Decode()
	switch body := e.Body.(type) {
	case *eventlog.TurnBegan:
		body.Folder = nil
	case *eventlog.ModelReplied:
		if body.Identity = nil; body.Usage != nil {
			body.Usage.CacheWrite1h = 0
		}
	}
	return e, err
}
