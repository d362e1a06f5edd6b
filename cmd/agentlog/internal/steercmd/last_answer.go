package steercmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
)

// nothingWaits is the error of a command that names no call, when the session has none for it to answer.
type nothingWaits struct {
	error
	session string
}

// withLastAnswer adds to a [nothingWaits] who last answered a call in the session's tree, since the person may have
// meant that call. It returns any other error as it is.
func withLastAnswer(ctx context.Context, env *cli.Env, err error) error {
	none, ok := errors.AsType[nothingWaits](err)
	if !ok {
		return err
	}
	last, readErr := lastAnswered(ctx, env, none.session)
	if last == nil {
		return errors.Join(err, readErr)
	}
	return fmt.Errorf("%w. The last to be answered was %s (%s): %v. Your answer was not recorded", err, last.ID, last.Tool, last)
}

func lastAnswered(ctx context.Context, env *cli.Env, session string) (last *timeline.AnsweredCall, err error) {
	log, err := env.Log.Attach(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s, err := operate.Load(ctx, log, session)
	if err != nil {
		return nil, err
	}
	tree := []string{session}
	for _, sum := range s.Descendants {
		tree = append(tree, sum.Session)
	}
	for _, id := range tree {
		found, err := timeline.FindAnswered(eventlog.Events(log.Read(ctx, id, 0)), "")
		if err != nil {
			return nil, err
		}
		if found != nil && (last == nil || found.Answer.At > last.Answer.At) {
			last = found
		}
	}
	return last, nil
}
