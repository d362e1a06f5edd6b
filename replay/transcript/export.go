package transcript

import (
	"io"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/atif"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/chat"
)

// Export writes a session's records as JSON Lines, which [Parse] reads back with the same hashes.
func Export(w io.Writer, session string, records iter.Seq2[eventlog.Record, error]) error {
	for record, err := range records {
		var line []byte
		if err == nil {
			line, err = eventlog.Line{Session: session, Record: record}.MarshalJSON()
		}
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readExport reads the lines that [Export] wrote, and checks each session's hash chain.
func readExport(d *jsonfile.Document, lines []jsonfile.Value) (sessions []Session, err error) {
	if len(d.BrokenLines) > 0 { // The line may have been the last of any session, which its chain would not show.
		return nil, d.BrokenLines[0]
	}
	index, last := map[string]int{}, 0
	for _, v := range lines {
		var line eventlog.Line
		if err := d.Decode(v, &line); err != nil {
			return nil, err
		}
		var found bool
		if last, found = index[line.Session]; !found || line.Record.Seq == 1 {
			last, index[line.Session] = len(sessions), len(sessions)
			sessions = append(sessions, Session{ID: line.Session})
		}
		s := &sessions[last]
		if s.Damage != nil {
			continue
		}
		if err := eventlog.CheckChain(s.ID, headOf(s.Records), line.Record); err != nil {
			s.Damage = d.Errorf(v.Offset, "session %s is %w (an export may not be edited, nor its keys reordered)", s.ID, err)
		} else {
			s.Records = append(s.Records, line.Record)
		}
	}
	if s := &sessions[last]; d.CutShort && s.Damage == nil {
		s.Damage = d.Errorf(d.Offset, "session %s is %w: the export is cut short", s.ID, eventlog.ErrDamaged)
	}
	return sessions, nil
}

func headOf(records []eventlog.Record) eventlog.Head {
	if len(records) == 0 {
		return eventlog.Head{}
	}
	return records[len(records)-1].Head
}

// ExportATIF writes a session on one line, as a trajectory of the Agent Trajectory Interchange Format 1.7.
// It has the whole conversation, with only the replies that were committed. A damaged session writes nothing.
func ExportATIF(w io.Writer, session string, records iter.Seq2[eventlog.Record, error]) error {
	return atif.Export(w, session, records)
}

// ExportOpenAIChat writes a session on one line, as an object with messages and tools in the form of Chat Completions.
// It has the whole conversation, with only the replies that were committed. A damaged session writes nothing.
func ExportOpenAIChat(w io.Writer, session string, records iter.Seq2[eventlog.Record, error]) error {
	return chat.Export(w, session, records)
}
