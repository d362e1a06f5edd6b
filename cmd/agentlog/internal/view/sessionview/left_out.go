package sessionview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
)

// maxRunsListed bounds the runs of files in one sentence.
const maxRunsListed = 10

// LeftOut says what a model was not given of a request, in a sentence each for files and for thinking.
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

// leftOut notes what has changed since the last turn's reply. An errand's request is another matter.
func (t *pageWriter) leftOut(b *eventlog.ModelReplied) {
	if t.errand != "" {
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
func (l *Live) LeftOut(b *eventlog.ModelReplied) *screen.Page {
	l.Page = new(screen.Page)
	l.leftOut(b)
	return l.Page
}

// fileMarker goes through the files of a request in order.
type fileMarker struct {
	leftOut []eventlog.FilesLeftOut
	seen    int
}

// next is what to add to the next file's label.
func (m *fileMarker) next() string {
	m.seen++
	for _, run := range m.leftOut {
		if run.First <= m.seen && m.seen <= run.Last {
			return fmt.Sprintf("; not sent (%.200s)", run.Why)
		}
	}
	return ""
}
