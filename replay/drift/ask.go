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
	"github.com/agentlog/agentlog/internal/spelling"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/internal/kept"
	"github.com/agentlog/agentlog/runtime"
)

// After maxFailures in a row, a model is taken to be out of reach. The remaining questions would only be slow to fail
// too.
const maxFailures = 25

// question is one sample of one request.
type question struct {
	role    role
	sample  int
	request projector.Request
	usage   eventlog.Usage // the expected usage
	prices  *controls.Policy
	// own is set if the model itself wrote the replies among the messages, so that their reasoning is sent back to it.
	own bool
}

// asker puts questions to the models, within the caps. It never asks a question that has a stored answer.
type asker struct {
	*Options
	planned int

	mu       sync.Mutex
	settled  *sync.Cond // is signalled when a call in flight has ended
	spent    Spent
	cost     eventlog.Money // of the calls that have ended
	reserved eventlog.Money // reserved for the calls in flight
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

// unanswered is the reason why a question has no answer. It makes one step inconclusive. Any other error ends the
// replay.
type unanswered struct{ why string }

func (u unanswered) Error() string { return u.why }

func (a *asker) key(q question) string {
	sum := sha256.New()
	sum.Write(fmt.Appendln(nil, a.models()[q.role].Name(), q.role, q.sample))
	_ = json.MarshalWrite(sum, q.request, jsontext.AllowInvalidUTF8(true)) // This cannot fail: a request is plain data.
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
	defer a.locked(a.advance)
	var key string
	if a.Answers != nil {
		key = a.key(q)
	}
	if reply, kept := a.Answers.get(key); kept {
		a.locked(func() { a.spent.Reused++ })
		return reply, nil
	}
	keeper, keeps := a.models()[q.role].(kept.Model)
	asked := kept.Question{Request: q.request, Sample: q.sample, Free: q.own}
	if keeps {
		if reply, has := keeper.Kept(asked); has {
			a.locked(func() { a.spent.Reused++ })
			return reply, nil
		}
	}
	if !q.own {
		q.request.Messages = withoutReasoning(q.request.Messages)
	}
	reply, err := a.askWithRetries(ctx, q)
	switch {
	case err == nil:
		a.locked(func() { a.failures[q.role] = 0 })
		if keeps {
			return reply, keeper.Keep(asked, reply)
		}
		return reply, a.Answers.put(key, reply)
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	}
	return reply, a.failed(q.role, err)
}

func (a *asker) locked(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *asker) advance() {
	if a.done++; a.Progress != nil {
		a.Progress(float64(a.done) / float64(max(a.planned, a.done)))
	}
}

// attempt calls the model once. It reports whether the model wrote anything, which is paid for even if the call then
// failed.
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
		reply, err = model.Reply(ctx, q.request, func(d runtime.Delta) { streamed.Add(int64(tokencount.Text(d.Text))) })
	}
	a.settle(q, model, held, outcome{reply, err, streamed.Load()})
	cutOff := reply.Finish == eventlog.FinishLength && (reply.Usage == nil || allowance.Reached(held.limit, reply.Usage.Output))
	if err == nil && capped && cutOff { // A cut-off reply must not be stored for a later replay that has more money.
		a.locked(func() { a.stopped = cmp.Or[error](a.stopped, errCostCapped) })
		return runtime.Reply{}, true, unanswered{"cut off: the cap on cost was reached"}
	}
	return reply, streamed.Load() > 0, err
}

// failed counts a failure, and returns it as an [unanswered] without ids, so that like failures are counted together.
// It stops the replay if the remaining questions are bound to fail too.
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
	if class == eventlog.FaultTransient {
		a.spent.Passing++
	}
	if class != eventlog.FaultTooLong { // A request that is too long says nothing about the others.
		a.failures[as]++
	}
	if a.stopped == nil && (class == eventlog.FaultAuth || class == eventlog.FaultQuota || a.failures[as] == maxFailures) {
		a.stopped = unanswered{fmt.Sprintf("not asked: %s could not be used (%s)", model.Name(), class)}
		a.spent.GaveUp = true
	}
	return unanswered{fmt.Sprintf("%s failed (%s)", model.Name(), class)}
}

func masked(model runtime.Model, text string) string {
	const minKeySize = 8 // Shorter keys are the placeholders that local servers take.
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
