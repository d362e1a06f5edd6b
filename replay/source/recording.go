package source

import (
	"context"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

// Recording is one recorded session. One goroutine at a time can read it, until the function that was given it returns.
type Recording struct {
	ID string
	// Source is the file that it is in, or the name that an open log was given.
	Source string

	log    eventlog.Log // with head, if it is in a log
	head   eventlog.Head
	parsed transcript.Session // set if it is not in a log
	// readWhole reads the session again, if parsed is only skimmed.
	readWhole func() (transcript.Session, error)

	summary *projector.Summary // once it is known, since a filter asks for it before the caller does
}

// manyEvents is the length from which a transcript is not kept both as events and as records.
const manyEvents = 10_000

// Records yields the session's records, with their chain checked. A transcript's are sealed on the way.
func (r *Recording) Records(ctx context.Context) iter.Seq2[eventlog.Record, error] {
	if r.log != nil {
		return r.log.Read(ctx, r.ID, 0)
	}
	if err := r.complete(); err != nil {
		return yieldAll[eventlog.Record](nil, err)
	}
	if r.parsed.Events == nil {
		return yieldAll(r.parsed.Records, r.parsed.Damage)
	}
	records, err := eventlog.Seal(r.ID, eventlog.Head{}, r.parsed.Events...)
	if err == nil && len(records) > manyEvents { // The records hold all that the events did.
		r.parsed.Events, r.parsed.Records = nil, records
	}
	return yieldAll(records, err)
}

// Stored returns the log that has the session, and the session's stream there. For a transcript, the log is nil.
func (r *Recording) Stored() (eventlog.Log, eventlog.Stream) {
	return r.log, eventlog.Stream{Session: r.ID, Head: r.head}
}

// Formers returns a transcript's [transcript.Session.Formers].
func (r *Recording) Formers() []transcript.Former { return r.parsed.Formers }

// Events yields the session's events. The caller must not change them.
func (r *Recording) Events(ctx context.Context) iter.Seq2[eventlog.Event, error] {
	if err := r.complete(); err != nil {
		return yieldAll[eventlog.Event](nil, err)
	}
	return r.Skim(ctx)
}

// Skim yields the events as they were read, which with Set.Skim may be without their long texts. That is enough for
// counting turns, calls and tokens.
func (r *Recording) Skim(ctx context.Context) iter.Seq2[eventlog.Event, error] {
	if r.parsed.Events != nil {
		return yieldAll(r.parsed.Events, nil)
	}
	return eventlog.Events(r.Records(ctx))
}

// complete reads the texts that a skim left out.
func (r *Recording) complete() error {
	if !r.parsed.Skimmed {
		return nil
	}
	whole, err := r.readWhole()
	if err == nil {
		r.parsed = whole
	}
	return err
}

// Broken returns an error for the use function of [Each] or [Map] to return. It has this session noted as broken, and
// lets the work go on.
func (r *Recording) Broken(cause error) error { return brokenError{Note{r.Source, cause}} }

type brokenError struct{ Note }

func yieldAll[T any](items []T, last error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
		if last != nil {
			yield(*new(T), last)
		}
	}
}

// Summary returns the session's summary, from its log's index if that is current.
func (r *Recording) Summary(ctx context.Context) (projector.Summary, error) {
	if r.summary != nil {
		return *r.summary, nil
	}
	sum, err := r.summarize(ctx)
	if err == nil {
		r.summary = &sum
	}
	return sum, err
}

func (r *Recording) summarize(ctx context.Context) (projector.Summary, error) {
	if r.log != nil {
		return projector.Summarize(ctx, r.log, eventlog.Stream{Session: r.ID, Head: r.head})
	}
	return projector.SummaryOf(r.ID, r.Skim(ctx))
}

// Verify reads, checks and folds every event, and compares the log's index with the result. It returns the head as far
// as the session is intact.
func (r *Recording) Verify(ctx context.Context) (eventlog.Head, error) {
	s, err := projector.Fold(r.ID, eventlog.Events(r.Records(ctx)))
	if err != nil || r.log == nil || s.Head() != r.head {
		return s.Head(), err
	}
	if err := r.ReadMark(ctx, s); err != nil {
		return s.Head(), err
	}
	indexed, err := r.Summary(ctx)
	if err == nil && encoded(indexed) != encoded(s.Summary()) {
		err = fmt.Errorf("the index entry of session %s is %w: it differs from the events", r.ID, eventlog.ErrDamaged)
	}
	return s.Head(), err
}

func encoded(sum projector.Summary) string {
	text, _ := json.Marshal(sum, json.Deterministic(true)) // a summary is plain data
	return string(text)
}

// ReadMark adds to a state that was folded from the recording what its log knows apart from the events, such as the
// mark of a copy. It does nothing for a transcript file.
func (r *Recording) ReadMark(ctx context.Context, s *projector.State) error {
	if r.log == nil {
		return nil
	}
	return (*fold.State)(s).ReadOutside(ctx, r.log)
}
