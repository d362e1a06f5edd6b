package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/projector"
)

// modelRole is which of an agent's models a request goes to.
type modelRole int

const (
	mainModel modelRole = iota
	fallbackModel
	reviewerModel
)

// nextModel is the model that the turn or the errand under way goes to.
func (d *driver) nextModel() (Model, modelRole) {
	switch agent, errand := &d.agent, d.state.Errand(); {
	case d.state.Attempts().Fallback && agent.Fallback != nil:
		return agent.Fallback, fallbackModel
	case errand != nil && errand.Purpose == eventlog.PurposeReview && agent.Reviewer != nil:
		return agent.Reviewer, reviewerModel
	default:
		return agent.Model, mainModel
	}
}

func (d *driver) modelEffect(number int) effect {
	request, rules := (*projector.State)(d.state).Request(), d.policy
	model, role := d.nextModel()
	breaker, asked := d.breakers.get(role, rules), d.state.Head().Seq
	listing, size, hadReply := d.state.Listing(model.Name()), sizeOf(d.state, request), d.hadReply()
	return effect{
		run: func(ctx context.Context) eventlog.Input {
			deltas := d.rt.deltaWriter(d.session, asked)
			defer deltas.close()
			defer context.AfterFunc(ctx, deltas.close)() // the model may never return
			var streamed atomic.Int64
			emit := func(delta Delta) {
				streamed.Add(int64(fold.Tokens(delta.Text)))
				if request.Purpose == "" { // a subscriber would take an errand's text for the agent's words to the user
					deltas.write(delta)
				}
			}
			reply, err := breaker.call(func() (Reply, error) {
				reply, err := model.Reply(ctx, request, emit)
				return reply, d.rt.reach(model.Name(), hadReply, err)
			})
			if err == nil {
				err = size.checkRead(reply)
			}
			if err == nil {
				deltas.end()
				err = checkReply(reply)
			}
			replied := &eventlog.ModelReplied{Request: number, Model: model.Name(), Content: reply.Content, Finish: reply.Finish, Usage: reply.Usage}
			if window := overflow.Plausible(reply.Window); window != size.told {
				replied.Window = window
			}
			replied.MaxOutput, replied.FilesLeftOut, replied.ThinkingOff = max(reply.MaxOutput, 0), reply.FilesLeftOut, reply.ThinkingOff
			if reply.Usage != nil {
				replied.Passes = withListings(reply.Passes)
				replied.Cost = costOf(rules, replied, listing)
			}
			if err != nil {
				failed := modelFailed(number, err)
				failed.Model, failed.Usage, failed.Cost = model.Name(), reply.Usage, replied.Cost
				failed.Streamed += int(streamed.Load())
				failed.Refused = size.refused(failed)
				return failed
			}
			return replied
		},
		broke: func(why error) eventlog.Input { return modelFailed(number, why) },
		counts: func(answer eventlog.Input) bool {
			_, replied := answer.(*eventlog.ModelReplied)
			return replied
		},
	}
}

func modelFailed(number int, err error) *eventlog.ModelFailed {
	failed := &eventlog.ModelFailed{Request: number, Error: reasonText(err)}
	if classed, ok := errors.AsType[*ModelError](err); ok {
		failed.Fault, failed.RetryAfter, failed.Begun = classed.Fault, eventlog.For(max(classed.RetryAfter, 0)), classed.Begun
		failed.Streamed, failed.Window = max(classed.CallTokens, 0), overflow.Plausible(classed.Window)
		failed.NeverReached = classed.Unreachable
	}
	if cut, ok := errors.AsType[*cutShort](err); ok {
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

func costOf(rules *controls.Policy, reply *eventlog.ModelReplied, listing *eventlog.Listing) *eventlog.Money {
	if cost, err := rules.CostOfReply(reply, listing); err == nil {
		return &cost
	}
	return nil
}

// reasonText bounds an error's text, with room for the output of a failed command.
func reasonText(err error) string { return fmt.Sprintf("%.100000s", err) }
