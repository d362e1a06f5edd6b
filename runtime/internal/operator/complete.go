package operator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/runtime/internal/commit"
)

// errStoppedWaiting says that a completion is yet to be recorded as a late one.
var errStoppedWaiting = errors.New("the call has stopped waiting")

// Complete records a result from outside in the session that made the call: the one named, or a descendant.
// runtime.Operator.Complete describes the errors.
func (r *Recorder) Complete(ctx context.Context, session string, given *eventlog.CallCompleted) error {
	if err := CheckSessionID(session); err != nil {
		return err
	}
	owner, err := r.ownerOf(ctx, session, given.Call)
	if err != nil {
		return err
	}
	c := completion{r, given, given.Call + ":completed"}
	err = r.Record(ctx, owner, func(s *fold.State) ([]eventlog.Event, error) { return c.inTime(ctx, s) })
	if errors.Is(err, errStoppedWaiting) || errors.Is(err, ErrEnded) { // the latter is for a child that nobody waits for
		err = c.recordLate(ctx, owner)
	}
	if errors.Is(err, ErrLate) || errors.Is(err, ErrNotPending) {
		return fmt.Errorf("session %s, call %s: %w", session, given.Call, err)
	}
	return err
}

// completion is one attempt to complete a call. A call takes one completion, so its key does not depend on the result.
type completion struct {
	*Recorder
	given *eventlog.CallCompleted
	key   string
}

// inTime is the [InputFunc] for a call that still waits.
func (c completion) inTime(ctx context.Context, s *fold.State) ([]eventlog.Event, error) {
	if s.SeqOfKey(c.key) > 0 {
		return nil, c.compare(ctx, s)
	}
	switch call := s.Call(c.given.Call); {
	case call == nil || s.Stopping() != nil || call.Finished():
		return nil, errStoppedWaiting
	case call.Child != "":
		return nil, fmt.Errorf("%w: its result comes from the session %s", ErrNotPending, call.Child)
	case call.Starts == 0:
		return nil, fmt.Errorf("%w: it is %s, and has not started", ErrNotPending, call.Stage)
	case !call.TakesCompletion() || call.Overdue(max(eventlog.At(c.Now()), s.LatestTime())):
		return nil, errStoppedWaiting
	case s.IsAnswer(c.given) && isBlank(c.given.Content):
		return nil, eventlog.Invalid(errors.New("the answer to a question is empty"))
	}
	return []eventlog.Event{{Key: c.key, Body: c.given}}, nil
}

func isBlank(content eventlog.Content) bool {
	return len(content) == 0 || len(content) == 1 && content[0].Media == nil && strings.TrimSpace(content[0].Text) == ""
}

// compare answers a completion of a call that has had one. The same one again gets the answer that the first got.
func (c completion) compare(ctx context.Context, s *fold.State) error {
	masker, err := c.maskerFor(ctx, s, []eventlog.Event{{Body: c.given}})
	if err != nil {
		return err
	}
	again, err := commit.AsStored(masker, c.given)
	if err != nil {
		return err
	}
	for e, err := range eventlog.Events(c.Log.Read(ctx, s.Session(), s.SeqOfKey(c.key)-1)) {
		switch first, _ := e.Body.(*eventlog.CallCompleted); {
		case err != nil:
			return err
		case first == nil:
			return ErrNotPending
		case first.Outcome != again.Outcome || !reflect.DeepEqual(first.Content, again.Content):
			return notPending(timeline.Signed(first.Author, "completed this call with another result", e.At) + ". Your result was not recorded")
		case first.Late:
			return ErrLate
		}
		break
	}
	return nil
}

// recordLate keeps the completion of a call that started and no longer waits, and returns an [ErrLate]. No driver is
// needed, since nothing follows from it.
func (c completion) recordLate(ctx context.Context, owner string) error {
	if err := c.checkStarted(ctx, owner); err != nil {
		return err
	}
	late := *c.given
	late.Late = true
	var outcome error
	err := c.Append(ctx, owner, func(s *fold.State) ([]eventlog.Event, error) {
		if s.SeqOfKey(c.key) > 0 {
			outcome = nil
			return nil, c.compare(ctx, s)
		}
		outcome = ErrLate
		return []eventlog.Event{{Key: c.key, Body: &late}}, nil
	})
	if err != nil {
		return err
	}
	return outcome
}

// checkStarted returns an [ErrNotPending] unless the session itself has started the call. It reads the events, since a
// state forgets the calls of earlier turns.
func (c completion) checkStarted(ctx context.Context, session string) error {
	for e, err := range eventlog.Events(c.Log.Read(ctx, session, 0)) {
		if err != nil {
			return err
		}
		if started, ok := e.Body.(*eventlog.CallStarted); ok && started.Call == c.given.Call && started.Child == "" && !e.Observed {
			return nil
		}
	}
	return fmt.Errorf("%w: the session has started no such call", ErrNotPending)
}
