package storage

import (
	"fmt"
	"iter"
	"math"
)

// MaxPageSessions is the most sessions in one page of a listing.
const MaxPageSessions = 4096

// RecordPage is one step of a read. It starts at the beginning of a run, so it may include records from before the
// ones that were asked for.
type RecordPage struct {
	From    Head // the head before the first record
	End     Head // the session's head when the read began
	Records []Record
}

// ListedStream is one session in a listing. If its stored head is damaged, only Ordinal is set.
type ListedStream struct {
	Stream
	// Ordinal numbers the sessions from 1, in the order of their creation.
	Ordinal uint64
}

// UnreadableHead is the error for a session whose stored head is too damaged to tell its id.
func UnreadableHead(ordinal uint64) error {
	return Damaged("the head of session number %d is unreadable", ordinal)
}

// ListSessions implements eventlog.Log.Sessions for the log at path. listPage returns the sessions from an ordinal
// downwards, and the ordinal at which the next page starts, which is 0 after the last page.
func ListSessions(path string, listPage func(from uint64) ([]ListedStream, uint64, error)) iter.Seq2[Stream, error] {
	return func(yield func(Stream, error) bool) {
		for from := uint64(math.MaxUint64); from > 0; {
			page, next, err := listPage(from)
			if err != nil {
				yield(Stream{}, err)
				return
			}
			for _, listed := range page {
				var err error
				if listed.Session == "" {
					err = fmt.Errorf("%s: %w", path, UnreadableHead(listed.Ordinal))
				}
				if !yield(listed.Stream, err) {
					return
				}
			}
			from = next
		}
	}
}
