package projector

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/fold"
)

// indexEntry is a summary of the events alone, with what it takes to tell whether the session is a copy.
type indexEntry struct {
	Summary `json:",inline"`
	Mark    string `json:"mark,omitzero"`
	// Models are the summary's, which its own JSON leaves out.
	Models []string `json:"models,omitempty"`
}

func (s *State) indexEntry() indexEntry {
	f := s.folded()
	entry := indexEntry{Summary: (*State)(f.EventsOnly()).Summary(), Mark: f.RecordedCopyMark()}
	entry.Models = entry.Summary.Models
	return entry
}

// Index puts the state's summary in the session index. Whoever appends to a session should call it when done.
func (s *State) Index(ctx context.Context, log eventlog.Log) {
	if entry, err := json.Marshal(s.indexEntry()); err == nil {
		log.Cache().Put(ctx, fold.CacheSummary, s.Session(), entry)
	}
}

// Summarize returns a stream's summary from the index, or folds the session if the index is behind.
func Summarize(ctx context.Context, log eventlog.Log, stream eventlog.Stream) (Summary, error) {
	sum, err := summarizeAlone(ctx, log, stream)
	if err == nil && sum.Parent != "" && len(sum.Pending) > 0 {
		sum.Unheard, err = fold.UnheardAtRoot(ctx, log, sum.Parent)
		for i := range sum.Pending {
			sum.Pending[i].Unheard = sum.Unheard
		}
	}
	return sum, err
}

// summarizeAlone is [Summarize] without what the user has said to the session's root, so it reads no other session.
func summarizeAlone(ctx context.Context, log eventlog.Log, stream eventlog.Stream) (Summary, error) {
	var entry indexEntry
	if json.Unmarshal(log.Cache().Get(ctx, fold.CacheSummary, stream.Session), &entry) != nil || entry.Head != stream.Head {
		s := (*State)(fold.Cached(ctx, log, stream.Session))
		if err := s.folded().CatchUp(ctx, log); err != nil {
			return Summary{}, err
		}
		s.Index(ctx, log)
		entry = s.indexEntry()
	}
	entry.Summary.Models = entry.Models
	if entry.Observed() || entry.StopReason != "" && !entry.NeedsDriver { // A copy of it would look the same.
		return entry.Summary, nil
	}
	mark, err := copymark.Current(ctx, log, stream.Session)
	if fold.IsNewCopyMark(mark, entry.Mark) {
		entry.showAsCopy()
	}
	return entry.Summary, err
}

// showAsCopy changes the summary of a copy whose events do not yet record that it is one. Such a session has nothing to
// do until a person resumes it.
func (sum *Summary) showAsCopy() {
	sum.NeedsDriver, sum.Deadline = false, 0
	if sum.StopReason == "" {
		sum.Status = StatusPaused
	}
	for i := range sum.Pending {
		if p := &sum.Pending[i]; p.Session == sum.Session && p.Reason == WaitApproval {
			p.Message = fold.WarnOfCopy(p.Message)
		}
	}
}
