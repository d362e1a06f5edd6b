package operator

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/runtime/internal/commit"
)

// notPending is an [ErrNotPending] in words that say why.
type notPending string

func (n notPending) Error() string { return string(n) }
func (notPending) Unwrap() error   { return ErrNotPending }

// errMovedOn says that a call is not at the stage that an answer is for. Only its events can tell why.
var errMovedOn = errors.New("the call has moved on")

// unrecorded names the answer in the sentence that ends a refusal.
func (a *Answer) unrecorded() string {
	switch {
	case a.Approves:
		return "Your approval was not recorded"
	case a.Stage == fold.StageHeld:
		return "Your denial was not recorded"
	}
	return "Your answer was not recorded"
}

// storedAuthor returns the answer's author as the session would record it, with any secrets masked.
func (r *Recorder) storedAuthor(ctx context.Context, s *fold.State, a *Answer) (*eventlog.Author, error) {
	given := &eventlog.ApprovalGiven{Granted: a.Approves, Author: a.Author}
	masker, err := r.maskerFor(ctx, s, []eventlog.Event{{Body: given}})
	if err != nil {
		return nil, err
	}
	if given, err = commit.AsStored(masker, given); err != nil {
		return nil, err
	}
	return &given.Author, nil
}

// tooLate tells a person who has answered the call before them, and what became of it. repeated is their name and
// reason if the earlier answer was the same as theirs. That is no error unless one of the two would be lost.
func (r *Recorder) tooLate(ctx context.Context, session, call string, repeated *eventlog.Author) error {
	earlier, err := timeline.FindAnswered(eventlog.Events(r.Log.Read(ctx, session, 0)), call)
	switch {
	case err != nil:
		return fmt.Errorf("its earlier answer cannot be read: %w", err)
	case earlier == nil || call == "":
		return notPending("the session has no such call")
	}
	adds := func(mine, recorded string) bool { return mine != "" && mine != recorded }
	if first := earlier.Author(); repeated != nil && !adds(repeated.By, first.By) && !adds(repeated.Why, first.Why) {
		return nil
	}
	return notPending(earlier.String())
}
