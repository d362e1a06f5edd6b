package sessionview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
)

// maxRunsListed limits how many ranges of attachments one sentence lists.
const maxRunsListed = 10

// LeftOut says which parts of a request the model was not given: one sentence for attachments, and one for thinking.
func LeftOut(files []eventlog.FilesLeftOut, thinkingOff string) []string {
	return slices.DeleteFunc([]string{filesLeftOutText(files), thinkingOffText(thinkingOff)}, func(text string) bool { return text == "" })
}

func filesLeftOutText(runs []eventlog.FilesLeftOut) string {
	if len(runs) == 0 {
		return ""
	}
	count, listed := 0, []string(nil)
	for i, run := range runs {
		switch count += run.Last - run.First + 1; {
		case i > maxRunsListed:
		case i == maxRunsListed:
			listed = append(listed, "and more")
		case run.First == run.Last:
			listed = append(listed, fmt.Sprintf("number %d (%.200s)", run.First, run.Why))
		default:
			listed = append(listed, fmt.Sprintf("numbers %d to %d (%.200s)", run.First, run.Last, run.Why))
		}
	}
	return fmt.Sprintf("The model got a note in place of %s: %s.", screen.Count(count, "attachment"), strings.Join(listed, ", "))
}

func thinkingOffText(why string) string {
	if why == "" {
		return ""
	}
	return fmt.Sprintf("Thinking was off, since %.200s.", why)
}

// leftOut adds a note whenever what the model is not given has changed since the previous reply. It ignores auxiliary
// calls, such as those for a summary.
func (t *pageWriter) leftOut(step *timeline.Step) {
	b, replies := step.Body.(*eventlog.ModelReplied)
	if !replies || step.Purpose() != "" {
		return
	}
	note := func(last *string, now, whenOver string) {
		if now != *last {
			*last = now
			t.entry(screen.Caution, "note", cmp.Or(now, whenOver))
		}
	}
	note(&t.filesLeftOut, filesLeftOutText(b.FilesLeftOut), "No attachment is left out any more.")
	note(&t.thinkingOff, thinkingOffText(b.ThinkingOff), "Thinking is no longer held back.")
}

// LeftOut returns only the notes on what the model was not given, for a caller that shows replies in its own way.
func (l *Live) LeftOut(step *timeline.Step) *screen.Page {
	l.Page = new(screen.Page)
	l.leftOut(step)
	return l.Page
}

// fileMarker counts the attachments of a request in order, to mark those that were not sent.
type fileMarker struct {
	leftOut []eventlog.FilesLeftOut
	seen    int
}

// next returns what to add to the next attachment's label.
func (m *fileMarker) next() string {
	m.seen++
	for _, run := range m.leftOut {
		if run.First <= m.seen && m.seen <= run.Last {
			return fmt.Sprintf("; not sent (%.200s)", run.Why)
		}
	}
	return ""
}
