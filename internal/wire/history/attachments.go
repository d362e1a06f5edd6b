package history

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// noRoom is the reason given for old files that are left out because a request is over a limit.
const noRoom = "it is left out to make room for newer ones"

// attachments tracks the files of one request, so that its reply can record which were left out.
type attachments struct {
	files   []*eventlog.Media          // in the order of the request
	leftOut map[*eventlog.Media]string // the reason, for each file that is left out
}

// newAttachments also returns a copy of the messages, in which each file has its own address and may be modified.
func newAttachments(messages []eventlog.Message) (*attachments, []eventlog.Message) {
	a, messages := &attachments{leftOut: map[*eventlog.Media]string{}}, slices.Clone(messages)
	for i := range messages {
		messages[i].Content = a.add(messages[i].Content)
	}
	return a, messages
}

func (a *attachments) add(content eventlog.Content) eventlog.Content {
	if len(filesIn(content)) == 0 {
		return content
	}
	content = slices.Clone(content)
	for i := range content {
		if b := &content[i]; b.Media != nil {
			b.Media = new(*b.Media)
			a.files = append(a.files, b.Media)
		} else if b.Result != nil {
			b.Result = new(*b.Result)
			b.Result.Content = a.add(b.Result.Content)
		}
	}
	return content
}

// omit records that a file is left out, and returns the note that replaces it.
func (a *attachments) omit(file *eventlog.Media, why string) eventlog.Block {
	a.leftOut[file] = why
	return eventlog.Block{Text: fmt.Sprintf("%s (%s)", note(file), why)}
}

// omitUnusable is like omit, for a file of a kind that the API does not take.
func (a *attachments) omitUnusable(file *eventlog.Media) eventlog.Block {
	a.leftOut[file] = "the API takes no such file"
	return eventlog.Block{Text: note(file)}
}

// leftOutRanges lists the files that were left out. Neighbours with the same reason form one range.
func (a *attachments) leftOutRanges() (runs []eventlog.FilesLeftOut) {
	for i, file := range a.files {
		switch why, last := a.leftOut[file], len(runs)-1; {
		case why == "":
		case last >= 0 && runs[last].Last == i && runs[last].Why == why:
			runs[last].Last++
		default:
			runs = append(runs, eventlog.FilesLeftOut{First: i + 1, Last: i + 1, Why: why, ForRoom: why == noRoom})
		}
	}
	return runs
}
