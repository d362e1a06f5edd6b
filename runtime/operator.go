package runtime

import (
	"context"
	"errors"
	"maps"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/secret"
	"github.com/agentlog/agentlog/runtime/internal/subscribe"
	"github.com/agentlog/agentlog/runtime/internal/waiting"
)

// Operator watches and steers any session of a log, without its agent. A [Runtime] is one too.
//
// Its requests return once they are durable. Whoever drives the session acts on them, now or when it is next taken up.
// It is safe for concurrent use.
type Operator struct {
	recorder *operator.Recorder
	deltas   *subscribe.Hub
	waiting  *waiting.Feed
}

// Operate returns an operator for a log, which may be one that another process drives: see [eventlog.Attach].
func Operate(log eventlog.Log, options ...Option) (*Operator, error) {
	s, err := settingsOf(options)
	if err != nil {
		return nil, err
	}
	return newOperator(log, s, secret.New(s.Secrets)), nil
}

func newOperator(log eventlog.Log, s settings, masker *secret.Masker) *Operator {
	o := &Operator{recorder: operator.NewRecorder(log, masker, s.Now), deltas: subscribe.NewHub().Relay(log)}
	o.recorder.AllowUnmasked, o.recorder.OnReasonLeftOut = s.AllowUnmasked, s.OnReasonLeftOut
	o.waiting = waiting.New(o.recorder, s.Logger)
	return o
}

// Root returns the session at the top of a child's tree, which is the one to [Runtime.Wait] for. Any other session is
// its own root.
func (o *Operator) Root(ctx context.Context, session string) string {
	return o.recorder.Root(ctx, session)
}

// Label sets labels on any session, whether it is running, at rest or imported, and returns all the labels that it then
// has. An empty value removes its key. If nothing changes, nothing is recorded. The label tenant can only be set once.
// Setting any label but the outcome may be an [ErrSecretsUnknown].
func (o *Operator) Label(ctx context.Context, session string, labels map[string]string, options ...RequestOption) (all map[string]string, err error) {
	author, err := authorOf(options)
	if err := errors.Join(err, operator.CheckSessionID(session), eventlog.Invalid(operator.CheckLabels(labels))); err != nil {
		return nil, err
	}
	var state *fold.State // Append brings it up to date
	err = o.recorder.Append(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		state = s
		changes := maps.Clone(labels)
		maps.DeleteFunc(changes, func(key, value string) bool { return s.Labels()[key] == value })
		if len(changes) == 0 || s.Head().Seq == 0 {
			return operator.NoInput(s)
		}
		return []eventlog.Event{{Body: &eventlog.Labelled{Labels: changes, Author: author}}}, operator.CheckTenant(s, changes)
	})
	if err != nil {
		return nil, err
	}
	return state.Labels(), nil
}
