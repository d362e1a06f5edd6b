package effect

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/secret"
	"github.com/agentlog/agentlog/runtime/internal/subscribe"
)

// Model is an agent's model, as a call needs it.
type Model interface {
	Name() string
	// MaxOutput is the most tokens that a reply can have.
	MaxOutput() int
	// Reply makes one attempt, and fills in what the provider told of it. An error with a class is a [*ModelError].
	Reply(ctx context.Context, request projector.Request, emit func(subscribe.Delta)) (eventlog.ModelReplied, error)
}

// ModelError is a model's error with its class. It is converted from runtime.ModelError, which describes the fields.
type ModelError struct {
	Fault       eventlog.Fault
	RetryAfter  time.Duration
	Unreachable bool
	Begun       bool
	CallTokens  int
	Window      int
	Err         error
}

func (e *ModelError) Error() string { return e.Err.Error() }

func (e *ModelError) Unwrap() error { return e.Err }

// Models are the models of one agent, with what its sessions know of their health. Fallback and Reviewer may be nil.
type Models struct {
	Main, Fallback, Reviewer Model

	// Breakers and Servers are shared by all sessions of the runtime. Only those of one Owner share a breaker.
	Breakers *Breakers
	Servers  *Servers
	Owner    Owner
}

// modelRole is which of an agent's models a request goes to.
type modelRole int

const (
	mainModel modelRole = iota
	fallbackModel
	reviewerModel
)

// next returns the model that the session's turn or auxiliary call goes to.
func (m *Models) next(s *fold.State) (Model, modelRole) {
	switch auxCall := s.AuxCall(); {
	case s.Attempts().Fallback && m.Fallback != nil:
		return m.Fallback, fallbackModel
	case auxCall != nil && auxCall.Purpose == eventlog.PurposeReview && m.Reviewer != nil:
		return m.Reviewer, reviewerModel
	default:
		return m.Main, mainModel
	}
}

// MaxOutput is the most tokens that the session's next reply can have.
func (m *Models) MaxOutput(s *fold.State) int {
	model, _ := m.next(s)
	return allowance.MaximumOf(model)
}

// Call is the effect of the request with this number, which the session has just recorded. It streams the reply to
// deltas, masked by the masker of its context. Its answer is an [eventlog.ModelReplied] or an [eventlog.ModelFailed].
func (m *Models) Call(s *fold.State, p *controls.Policy, number int, deltas *subscribe.Hub) Effect {
	model, role := m.next(s)
	request := (*projector.State)(s).Request()
	c := &modelCall{
		model: model, breaker: m.Breakers.get(breakerKey{owner: m.Owner, role: role, model: model.Name()}, p), servers: m.Servers, deltas: deltas, policy: p,
		session: s.Session(), askedAt: s.Head().Seq, number: number, request: request,
		size: sizeOf(s, request), listing: s.Listing(model.Name()), hadReply: hadReply(s),
	}
	return Effect{
		run:     c.run,
		aborted: func(why error) eventlog.Input { return modelFailed(number, why) },
		conclusive: func(answer eventlog.Input) bool {
			_, replied := answer.(*eventlog.ModelReplied)
			return replied
		},
	}
}

// modelCall is one attempt at a request, with all that it needs of the session's state.
type modelCall struct {
	model   Model
	breaker *breaker
	servers *Servers
	deltas  *subscribe.Hub
	policy  *controls.Policy

	session  string
	askedAt  uint64 // the session's sequence number
	number   int
	request  projector.Request
	size     requestSize
	listing  *eventlog.Listing
	hadReply bool
}

func (c *modelCall) run(ctx context.Context) eventlog.Input {
	deltas := c.deltas.NewWriter(c.session, c.askedAt, secret.MaskerOf(ctx))
	defer deltas.Close()
	defer context.AfterFunc(ctx, deltas.Close)() // the model may never return
	var streamed atomic.Int64
	emit := func(delta subscribe.Delta) {
		streamed.Add(int64(tokencount.Text(delta.Text)))
		if c.request.Purpose == "" || c.request.Purpose == eventlog.PurposeInterim { // a subscriber would take a summary or a review for the agent's words to the user
			deltas.Write(delta)
		}
	}
	reply, err := c.breaker.call(func() (eventlog.ModelReplied, error) {
		reply, err := c.model.Reply(ctx, c.request, emit)
		return reply, c.servers.classify(c.model.Name(), c.hadReply, err)
	})
	if err == nil {
		err = c.size.checkRead(&reply)
	}
	if err == nil {
		deltas.End()
		err = checkReply(&reply)
	}
	c.complete(&reply)
	if err == nil {
		return &reply
	}
	failed := modelFailed(c.number, err)
	failed.Model, failed.Usage, failed.Cost = reply.Model, reply.Usage, reply.Cost
	failed.Streamed += int(streamed.Load())
	failed.Refused = c.size.refusedEstimate(failed)
	return failed
}

// complete makes a model's reply ready to record. It adds the cost, and drops a window size that is implausible or
// already recorded.
func (c *modelCall) complete(reply *eventlog.ModelReplied) {
	reply.Request, reply.Model, reply.MaxOutput = c.number, c.model.Name(), max(reply.MaxOutput, 0)
	if reply.Window = overflow.Plausible(reply.Window); reply.Window == c.size.served {
		reply.Window = 0
	}
	if reply.Usage == nil {
		reply.Passes = nil
		return
	}
	reply.Passes = withListings(reply.Passes)
	if cost, err := c.policy.CostOfReply(reply, c.listing); err == nil {
		reply.Cost = &cost
	}
}

// checkReply refuses a reply that the session cannot record or go on from.
func checkReply(reply *eventlog.ModelReplied) error {
	if reply.Finish == eventlog.FinishFull { // a shorter request may succeed
		return &ModelError{Fault: eventlog.FaultTooLong, Begun: reply.Usage == nil, Err: errors.New("the reply ran into the end of the model's window")}
	}
	if calls := len(reply.Content.Calls()); calls > fold.MaxCalls {
		return fmt.Errorf("the reply makes %d calls; the limit is %d", calls, fold.MaxCalls)
	}
	for _, b := range reply.Content { // the log would repair invalid UTF-8, and so change what the model said
		if b.Call != nil && !utf8.ValidString(b.Call.Args) || b.Opaque != nil && !utf8.ValidString(b.Opaque.Data) {
			return errors.New("the reply has arguments or reasoning state that are not UTF-8")
		}
	}
	if err := CheckContent(reply.Content); err != nil {
		return fmt.Errorf("the reply is %w", err)
	}
	return nil
}

func modelFailed(number int, err error) *eventlog.ModelFailed {
	failed := &eventlog.ModelFailed{Request: number, Error: ErrorText(err)}
	if classed, ok := errors.AsType[*ModelError](err); ok {
		failed.Fault, failed.RetryAfter, failed.Begun = classed.Fault, eventlog.DurationOf(max(classed.RetryAfter, 0)), classed.Begun
		failed.Streamed, failed.Window = max(classed.CallTokens, 0), overflow.Plausible(classed.Window)
		failed.NeverReached = classed.Unreachable
	}
	if cut, ok := errors.AsType[*truncatedError](err); ok {
		failed.Fault, failed.Read = eventlog.FaultTooLong, cut.read
	}
	return failed
}

// withListings records the prices of the models that a provider chose to run, which the agent's setup cannot know.
func withListings(passes []eventlog.ModelUsage) (listed []eventlog.ModelUsage) {
	for _, pass := range passes {
		listed = append(listed, eventlog.ModelUsage{Model: pass.Model, Usage: pass.Usage, Listing: pricing.LookUp(pass.Model)})
	}
	return listed
}
