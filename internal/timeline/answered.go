package timeline

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// AnsweredCall is a call with the latest answer that a person gave to it. It is for whoever answers too late.
type AnsweredCall struct {
	*Call
	// Answer is the approval, the denial or the resolution of a doubt. Its Body is nil if nobody has answered.
	Answer eventlog.Event
	// Cleared is set if the call was held, and went on without an answer of its own.
	Cleared bool
}

// FindAnswered reads a session from its first event, and returns the call with an id, or nil if there is none. With no
// id, it returns the call that a person answered last.
func FindAnswered(events iter.Seq2[eventlog.Event, error], id string) (found *AnsweredCall, err error) {
	var t Timeline
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		step := t.Add(e)
		if step.Call == nil || id != "" && step.Call.ID != id {
			continue
		}
		if found == nil && id != "" {
			found = &AnsweredCall{Call: step.Call}
		}
		switch e.Body.(type) {
		case *eventlog.ApprovalGiven, *eventlog.DoubtResolved:
			if step.Moved() {
				found = &AnsweredCall{Call: step.Call, Answer: e}
			}
		case *eventlog.CallCleared:
			if id != "" {
				found.Cleared = true
			}
		}
	}
	return found, nil
}

// Author returns who gave the answer, and why.
func (a *AnsweredCall) Author() eventlog.Author {
	switch b := a.Answer.Body.(type) {
	case *eventlog.ApprovalGiven:
		return b.Author
	case *eventlog.DoubtResolved:
		return b.Author
	}
	return eventlog.Author{}
}

// String says who answered, how, and what became of the call.
func (a *AnsweredCall) String() string {
	var did string
	switch b := a.Answer.Body.(type) {
	case *eventlog.ApprovalGiven:
		did = approvalText(b)
	case *eventlog.DoubtResolved:
		return Signed(a.Author(), resolutionTexts[b.Outcome], a.Answer.At)
	default:
		if a.Cleared {
			return "an approval for the session covered this call, and " + a.fate()
		}
		return "nobody has answered this call, and " + a.fate()
	}
	return Signed(a.Author(), did, a.Answer.At) + ", and " + a.fate()
}

// Signed says that a person did something, with the time and their reason.
func Signed(author eventlog.Author, did string, at eventlog.Time) string {
	text := cmp.Or(author.By, "someone") + " " + did + " at " + at.Time().Local().Format("2006-01-02 15:04:05 MST")
	if author.Why != "" {
		text += fmt.Sprintf(" (%.300q)", author.Why)
	}
	return text
}

var resolutionTexts = map[eventlog.Outcome]string{
	eventlog.OutcomeOK:      "said that this call took effect",
	eventlog.OutcomeNotRun:  "said that this call did not take effect",
	eventlog.OutcomeUnknown: "said that nobody can tell whether this call took effect",
}

func approvalText(b *eventlog.ApprovalGiven) string {
	switch {
	case !b.Granted:
		return "denied this call"
	case b.Args != "":
		return "approved this call with other arguments"
	case b.Standing:
		return "approved this call for the session"
	}
	return "approved this call"
}

// fate says what has become of the call.
func (a *AnsweredCall) fate() string {
	switch a.Stage {
	case fold.StageProposed, fold.StageAllowed:
		return "it has not started yet"
	case fold.StageHeld:
		return "it waits for approval"
	case fold.StageRunning, fold.StageSuspended, fold.StageAwaiting:
		return "it has started, and has no result yet"
	case fold.StageInterrupted, fold.StageInDoubt:
		return "it has started, but whether it took effect is in doubt"
	case fold.StageAnswered:
		return "it will not run"
	default:
	}
	switch a.Outcome {
	case eventlog.OutcomeOK:
		return "it has run"
	case eventlog.OutcomeError:
		return "it has run and failed"
	case eventlog.OutcomeRefused:
		return "it was not run"
	case eventlog.OutcomeNotRun:
		return fmt.Sprintf("it was not run (%.300q)", a.Result.Text())
	default:
		return "it has started, but its outcome is unknown"
	}
}
