package drift

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/spelling"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// maxFailures in a row mean that the model is out of reach, and that the rest would only take long to fail too.
const maxFailures = 25

// question is one sample of one request.
type question struct {
	role    role
	sample  int
	request projector.Request
	usage   eventlog.Usage // as it is expected to be
	prices  *controls.Policy
	// own is set if the messages are the model's own, whose reasoning goes back to it.
	own bool
}

// asker puts questions to the models, within the caps, and never one whose answer is kept.
type asker struct {
	*Options
	planned int

	mu       sync.Mutex
	settled  *sync.Cond // is signalled when a call in flight has ended
	spent    Spent
	cost     eventlog.Money // of the calls that have ended
	setAside eventlog.Money // for those in flight
	longest  [roles]int64   // the most output of any reply
	unpriced bool
	done     int
	failures [roles]int
	health   [roles]health
	stopped  error
}

func newAsker(o *Options) *asker {
	a := &asker{Options: o}
	a.settled = sync.NewCond(&a.mu)
	return a
}

// unanswered is why a question has no answer. That makes its step inconclusive, where any other error ends the replay.
type unanswered struct{ why string }

func (u unanswered) Error() string { return u.why }

func (a *asker) key(q question) string {
	sum := sha256.New()
	sum.Write(fmt.Appendln(nil, a.models()[q.role].Name(), q.role, q.sample))
	_ = json.MarshalWrite(sum, q.request, jsontext.AllowInvalidUTF8(true)) // a request is plain data, and a hash takes any write
	return hex.EncodeToString(sum.Sum(nil))
}

func (a *asker) has(q question) bool {
	if a.Answers.Len() == 0 {
		return false
	}
	_, kept := a.Answers.get(a.key(q))
	return kept
}

func (a *asker) ask(ctx context.Context, q question) (runtime.Reply, error) {
	defer a.note(a.advance)
	var key string
	if a.Answers != nil {
		key = a.key(q)
	}
	if reply, kept := a.Answers.get(key); kept {
		a.note(func() { a.spent.Reused++ })
		return reply, nil
	}
	if !q.own {
		q.request.Messages = withoutReasoning(q.request.Messages)
	}
	reply, err := a.persist(ctx, q)
	switch {
	case err == nil:
		a.note(func() { a.failures[q.role] = 0 })
		return reply, a.Answers.put(key, reply)
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	}
	return reply, a.failed(q.role, err)
}

func (a *asker) note(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *asker) advance() {
	if a.done++; a.Progress != nil {
		a.Progress(float64(a.done) / float64(max(a.planned, a.done)))
	}
}

// attempt also reports whether the model wrote anything, which is paid for even if it then failed.
func (a *asker) attempt(ctx context.Context, q question) (reply runtime.Reply, wrote bool, err error) {
	model := a.models()[q.role]
	held, err := a.reserve(q, model)
	if err != nil {
		return reply, false, err
	}
	capped := held.limit != q.request.MaxOutput
	q.request.MaxOutput = held.limit
	var streamed atomic.Int64
	if err = ctx.Err(); err == nil {
		reply, err = model.Reply(ctx, q.request, func(d runtime.Delta) { streamed.Add(int64(fold.Tokens(d.Text))) })
	}
	a.settle(q, model, held, outcome{reply, err, streamed.Load()})
	cutOff := reply.Finish == eventlog.FinishLength && (reply.Usage == nil || allowance.Reached(held.limit, reply.Usage.Output))
	if err == nil && capped && cutOff { // it is no answer, and must not be kept for a replay with more money
		a.note(func() { a.stopped = cmp.Or[error](a.stopped, errCostCapped) })
		return runtime.Reply{}, true, unanswered{"cut off: the cap on cost was reached"}
	}
	return reply, streamed.Load() > 0, err
}

// failed words a failure without the ids that would make each a reason of its own, and stops the replay if the rest must fail too.
func (a *asker) failed(as role, err error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent.Unanswered++
	if _, notAsked := errors.AsType[unanswered](err); notAsked {
		a.spent.NotAsked++
		return err
	}
	model, class := a.models()[as], eventlog.Fault("error")
	if fault, ok := errors.AsType[*runtime.ModelError](err); ok && fault.Fault != "" {
		class = fault.Fault
	}
	a.spent.FirstError = cmp.Or(a.spent.FirstError, fmt.Sprintf("%.500s", masked(model, err.Error())))
	if class == eventlog.FaultPassing {
		a.spent.Passing++
	}
	if class != eventlog.FaultTooLong { // that is the step's own trouble
		a.failures[as]++
	}
	if a.stopped == nil && (class == eventlog.FaultAuth || class == eventlog.FaultQuota || a.failures[as] == maxFailures) {
		a.stopped = unanswered{fmt.Sprintf("not asked: %s could not be used (%s)", model.Name(), class)}
		a.spent.GaveUp = true
	}
	return unanswered{fmt.Sprintf("%s failed (%s)", model.Name(), class)}
}

func masked(model runtime.Model, text string) string {
	const minKeySize = 8 // shorter ones are the placeholders of local servers
	keyed, ok := model.(interface{ Secrets() []string })
	if !ok {
		return text
	}
	keys := slices.DeleteFunc(slices.Clone(keyed.Secrets()), func(secret string) bool { return len(secret) < minKeySize })
	return spelling.New(keys...).Replace(text, eventlog.Masked)
}

func (a *asker) total() Spent {
	spent := a.spent
	if !a.unpriced {
		spent.CostUSD = new(a.cost.USD())
	}
	return spent
}
