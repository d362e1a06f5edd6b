package sessionview

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/runtime/policy"
)

// contextEvent words what was done to keep a long task within its window and its limits.
func (t *pageWriter) contextEvent(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.Compacted:
		t.compacted(b)
	case *eventlog.HistoryEdited:
		t.historyEdited(b)
	case *eventlog.Clipped:
		for _, clip := range b.Clips {
			if b.Control == policy.ControlOperator {
				t.entry(screen.Caution, "strike", fmt.Sprintf("The result in event %d is taken out.", clip.Source))
				continue
			}
			t.entry(screen.Caution, "clipped", fmt.Sprintf("%s: %s of event %d are left out. %s", b.Control,
				screen.Count(clip.Omitted.To-clip.Omitted.From, "byte"), clip.Source, b.Why))
		}
	case *eventlog.AuxCallBegan:
		if b.Purpose == eventlog.PurposeInterim { // The reply itself is labelled so.
			break
		}
		t.entry(screen.Quiet, "errand", view.WithDetail(b.Control, strings.TrimSpace(fmt.Sprintf("Asking for a %s. %s", b.Purpose, b.Why))))
	case *eventlog.AuxCallFailed:
		t.entry(screen.Bad, "no "+string(b.Purpose), b.Message)
	case *eventlog.Reviewed:
		if b.OnTrack {
			t.entry(screen.Good, "reviewed", view.WithDetail("on track", b.Reason))
		} else {
			t.entry(screen.Bad, "reviewed", view.WithDetail("off track", b.Reason))
		}
	case *eventlog.Struck:
		t.person(nil, fmt.Sprint("event ", b.Event, " struck"), b.Author)
	case *eventlog.FactJudged:
		t.person(nil, fmt.Sprint("fact ", b.Fact, map[bool]string{true: " confirmed", false: " refuted"}[b.Holds]), b.Author)
	case *eventlog.Throttled:
		t.throttled(step.At, b)
	case *eventlog.Admitted:
		t.entry(screen.Quiet, "admitted", "The wait is over.")
	}
}

func (t *pageWriter) compacted(b *eventlog.Compacted) {
	if b.Method == "" {
		t.content(screen.Caution, "compact", append(eventlog.Text("The history was replaced by a summary."), b.Summary...))
		return
	}
	dropped := 0
	for _, span := range b.Dropped {
		dropped += span.To - span.From
	}
	what := screen.Count(dropped, "message")
	switch {
	case b.FirstTurn < b.LastTurn:
		what += fmt.Sprintf(" (turns %d to %d)", b.FirstTurn, b.LastTurn)
	case b.FirstTurn > 0:
		what += fmt.Sprintf(" (turn %d)", b.FirstTurn)
	}
	t.entry(screen.Caution, string(b.Method), strings.TrimSpace(fmt.Sprintf("%s: took out %s and kept %d; about %s tokens, from %s.\n%s",
		b.Control, what, b.Kept, screen.Number(b.After), screen.Number(b.Before), b.Why)))
	if b.Note != "" {
		t.entry(screen.Quiet, "told", b.Note)
	}
}

func (t *pageWriter) historyEdited(b *eventlog.HistoryEdited) {
	kept, brought := 0, []*eventlog.Message(nil)
	for _, piece := range b.Pieces {
		if piece.Keep != nil {
			kept += piece.Keep.To - piece.Keep.From
		} else if piece.Message != nil {
			brought = append(brought, piece.Message)
		}
	}
	t.entry(screen.Caution, "edited", fmt.Sprintf("The program took %s out of the history, kept %d and put in %d.",
		screen.Count(b.Dropped, "message"), kept, len(brought)))
	for _, m := range brought {
		t.content(screen.Quiet, "context", chatmsg.AsContext(m.Content))
	}
}

func (t *pageWriter) throttled(at eventlog.Time, b *eventlog.Throttled) {
	switch text := view.WithDetail(b.Control, b.Message); {
	case b.Refused:
		t.entry(screen.Bad, "refused", text)
	case b.Until != 0:
		t.entry(screen.Caution, "waits", text+" For up to "+b.Until.Sub(at).Duration().Round(time.Millisecond).String()+".")
	default:
		t.entry(screen.Caution, "waits", text)
	}
}
