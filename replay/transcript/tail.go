package transcript

import (
	"bytes"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/claudecode"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/codex"
)

func init() { observed.ReadTail = readTail }

// follower is a format's reader that is given one line at a time.
type follower interface {
	ReadLine(*jsonfile.Document, jsonfile.Value) error
	// Saved is what a new reader must be given in order to read the next line as this one does, if that begins a turn.
	Saved() string
	// Inherited reports whether the latest line was copied from another session.
	Inherited() bool
	// SoFar returns the conversation that has been read. Finish completes it after the last line.
	SoFar() *convo.Conversation
	Finish()
}

func readTail(format string, lines []byte, from observed.Place) (steps []observed.Step) {
	var r follower = claudecode.Follow(from.Reader)
	if format == clients.Codex {
		r = codex.Follow(from.Reader)
	}
	offset := from.Offset
	for line := range bytes.Lines(lines) {
		place := observed.Place{Offset: offset, Reader: r.Saved()}
		offset += int64(len(line))
		if d, err := jsonfile.Open(bytes.NewReader(line), len(line)); err == nil {
			for v := range d.Each {
				_ = r.ReadLine(d, v) // One bad line must not hide all that follow it.
			}
			d.Release()
		}
		for len(steps) < len(r.SoFar().Steps) {
			steps = append(steps, observed.Step{Place: place, Inherited: r.Inherited()})
		}
	}
	r.Finish()
	for i, s := range r.SoFar().Steps {
		if steps[i].At, steps[i].Body, steps[i].Turn = s.At, s.Body, s.Turn; s.Turn != nil {
			steps[i].At = s.Turn.At
		}
	}
	return steps
}
