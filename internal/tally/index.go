package tally

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/projector"
)

// cacheRows is the name of the rows in a log's cache. Raise its number whenever the same events start to give different
// rows.
const cacheRows = "rows.1"

type indexEntry struct {
	Head eventlog.Head `json:"head"`
	Rows []Row         `json:"rows"`
}

// Index stores the rows of a session that has been folded up to its head, so that [Read] need not fold it again. That
// is worth the space for an imported session, whose rows every query needs.
func (f *Fold) Index(ctx context.Context, log eventlog.Log, stream eventlog.Stream) {
	if entry, err := json.Marshal(indexEntry{stream.Head, f.Rows}); err == nil {
		log.Cache().Put(ctx, cacheRows, stream.Session, entry)
	}
}

// Read returns a stream's rows from the index, or from its events if the index is behind.
func Read(ctx context.Context, log eventlog.Log, stream eventlog.Stream) ([]Row, error) {
	var entry indexEntry
	if json.Unmarshal(log.Cache().Get(ctx, cacheRows, stream.Session), &entry) == nil && entry.Head == stream.Head {
		return entry.Rows, nil
	}
	return Rows(eventlog.Events(log.Read(ctx, stream.Session, 0)))
}

// Load returns a session of the log that source names. It reads the session's rows only if the summary cannot answer
// the query, so most of the runtime's own sessions cost no more than their index entries.
func (q Query) Load(ctx context.Context, log eventlog.Log, source string, sum projector.Summary) (*Session, error) {
	s := &Session{Summary: sum, Source: source, InLog: true, SummaryOnly: !q.divides(&sum)}
	stream := eventlog.Stream{Session: sum.Session, Head: sum.Head}
	if s.SummaryOnly && (q.By.dividesModels() || sum.Spend.Unpriced > sum.Spend.Unmetered) {
		s.model = cmp.Or(sum.Models...)
		oneModel := len(sum.Models) == 0 && sum.Spend.Usage == nil || len(sum.Models) == 1 && sum.Spend.Unmetered == 0
		s.SummaryOnly = oneModel && (sum.Spend.Unpriced == sum.Spend.Unmetered || pricing.LookUp(s.model) == nil)
	}
	if s.SummaryOnly {
		return s, nil
	}
	var err error
	s.Rows, err = Read(ctx, log, stream)
	return s, err
}

// divides reports whether the query may treat some of a session's replies differently from the rest.
func (q Query) divides(sum *projector.Summary) bool {
	spans := func(bound time.Time) bool {
		return sum.Started.Time().Before(bound) && !sum.Updated.Time().Before(bound)
	}
	return MayHoldCopies(sum) || spans(q.Since) || spans(q.Until) || q.By.dividesDays() && day(sum.Started) != day(sum.Updated)
}

// MayHoldCopies reports whether a session may have replies that another one of the same log has too.
func MayHoldCopies(sum *projector.Summary) bool { return sum.Observed() || sum.ForkOf != "" }

// Recording is a session in a log or a transcript, as a source.Recording gives it.
type Recording interface {
	Stored() (eventlog.Log, eventlog.Stream)
	Skim(ctx context.Context) iter.Seq2[eventlog.Event, error]
}

// RowsOf returns a row for each of a recording's replies, from its log's index where that is current.
func RowsOf(ctx context.Context, r Recording) ([]Row, error) {
	if log, stream := r.Stored(); log != nil {
		return Read(ctx, log, stream)
	}
	return Rows(r.Skim(ctx))
}
