package history

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// noRoom is why the oldest files go when a request is over a limit.
const noRoom = "it is left out to make room for newer ones"

// ledger follows the files of one request, so that its reply can say which were left out.
type ledger struct {
	files   []*eventlog.Media // in the request's order
	leftOut map[*eventlog.Media]string
}

// newLedger also returns a copy of the messages in which each file has an address of its own, and may be changed.
func newLedger(messages []eventlog.Message) (*ledger, []eventlog.Message) {
	l, messages := &ledger{leftOut: map[*eventlog.Media]string{}}, slices.Clone(messages)
	for i := range messages {
		messages[i].Content = l.enter(messages[i].Content)
	}
	return l, messages
}

func (l *ledger) enter(content eventlog.Content) eventlog.Content {
	if len(filesIn(content)) == 0 {
		return content
	}
	content = slices.Clone(content)
	for i := range content {
		if b := &content[i]; b.Media != nil {
			b.Media = new(*b.Media)
			l.files = append(l.files, b.Media)
		} else if b.Result != nil {
			b.Result = new(*b.Result)
			b.Result.Content = l.enter(b.Result.Content)
		}
	}
	return content
}

// omit returns the note that stands for a file, with the reason.
func (l *ledger) omit(file *eventlog.Media, why string) eventlog.Block {
	l.leftOut[file] = why
	return eventlog.Block{Text: fmt.Sprintf("%s (%s)", note(file), why)}
}

// omitUnusable returns the note that stands for a file of a kind that the API does not take.
func (l *ledger) omitUnusable(file *eventlog.Media) eventlog.Block {
	l.leftOut[file] = "the API takes no such file"
	return eventlog.Block{Text: note(file)}
}

// runs lists the files that were left out.
func (l *ledger) runs() (runs []eventlog.FilesLeftOut) {
	for i, file := range l.files {
		switch why, last := l.leftOut[file], len(runs)-1; {
		case why == "":
		case last >= 0 && runs[last].Last == i && runs[last].Why == why:
			runs[last].Last++
		default:
			runs = append(runs, eventlog.FilesLeftOut{First: i + 1, Last: i + 1, Why: why, ForRoom: why == noRoom})
		}
	}
	return runs
}
