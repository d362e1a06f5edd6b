package filelog

import (
	"iter"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// ReadRun is the parser of a run's frame.
var ReadRun = readRun

// PackRuns yields each run of the records with its encoded header.
func PackRuns(session string, records []storage.Record) iter.Seq2[[]byte, runs.Run] {
	return func(yield func([]byte, runs.Run) bool) {
		for _, r := range packRuns(nil, records) {
			if !yield(r.header.bytes(session), r.Run) {
				return
			}
		}
	}
}
