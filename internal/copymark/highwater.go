package copymark

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
)

// NoteHighWaterMark records on a log's file, outside its content, how far the log has come, so that [Detect] can tell
// when an older copy is written over the file. A runtime calls it before it starts a tool that writes. It does nothing
// unless the log comes from [eventlog.Open] or [eventlog.Share].
func NoteHighWaterMark(log eventlog.Log) {
	if file, ok := storage.EngineOf(log).(interface{ NoteHighWaterMark() }); ok {
		file.NoteHighWaterMark()
	}
}

// highWaterMark returns what [NoteHighWaterMark] recorded last. It is zero for a log that is not in a file.
func highWaterMark(log eventlog.Log) storage.HighWaterMark {
	if file, ok := storage.EngineOf(log).(interface{ HighWaterMark() storage.HighWaterMark }); ok {
		return file.HighWaterMark()
	}
	return storage.HighWaterMark{}
}
