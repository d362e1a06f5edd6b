package transcript

import (
	"cmp"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/tally"
)

// foldedSession is a whole session, either stored or incoming, that has been checked by folding it.
type foldedSession struct {
	state     *fold.State
	rows      tally.Fold
	records   []eventlog.Record
	labelKeys map[string]bool // the key of every label that the session has ever had

	// observed has the events that the transcript showed. It leaves out the start, the ends, labels and notes of
	// subagents.
	observed []eventlog.Record
	end      []eventlog.Record // the last Ended event, if there is one
	// stable is how many of the observed events cannot change if the transcript grows. The last turn can, and so can
	// any turn from the first call that has no result.
	stable     int
	unanswered bool
	reverted   bool // the session was joined from several files
}

// foldSession reads and folds a session. With an error, it returns the part that came before it, which may be empty.
func foldSession(session string, records iter.Seq2[eventlog.Record, error]) (*foldedSession, error) {
	s := &foldedSession{state: fold.New(session), labelKeys: map[string]bool{}}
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

func (s *foldedSession) add(record eventlog.Record) error {
	e, err := record.Decode()
	if err == nil {
		if s.state.Mode().Observed() && !s.state.Guarded() { // An approval is checked against its call's arguments.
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
			s.labelKeys[key] = true
		}
		return nil
	case *eventlog.Ended:
		s.end = []eventlog.Record{record}
		return nil
	case *eventlog.Noted:
		s.reverted = s.reverted || b.About == observed.AboutRevert
		if b.Subagent != nil { // Like a label, such a note may be added at any time.
			return nil
		}
	case *eventlog.TurnBegan:
		if !s.unanswered {
			s.stable = len(s.observed)
		}
	case *eventlog.CallClosed:
		s.unanswered = s.unanswered || b.Outcome == eventlog.OutcomeUnknown
	}
	if e.Observed {
		s.observed = append(s.observed, record)
	}
	return nil
}

// relabelled returns the labels that were set since the session's start. One that was removed has an empty value.
func (s *foldedSession) relabelled() map[string]string {
	changed, first := map[string]string{}, bodyOf(s.records[0]).(*eventlog.Started).Labels
	for key := range s.labelKeys {
		if value := s.state.Labels()[key]; value != first[key] {
			changed[key] = value
		}
	}
	return changed
}

// dropTexts removes from an observed event the long texts that a summary does not need. Otherwise the state would hold
// a second copy of what the records have.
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

func (s *foldedSession) readerVersion() int {
	return cmp.Or(s.state.Started().Origin, new(eventlog.Origin)).Reader
}

func bodyOf(record eventlog.Record) eventlog.Body {
	e, _ := record.Decode() // foldSession has decoded each record already.
	return e.Body
}
