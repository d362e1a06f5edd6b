package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/explain/internal/search"
	"github.com/agentlog/agentlog/replay/internal/args"
	"github.com/agentlog/agentlog/replay/internal/asking"
	"github.com/agentlog/agentlog/replay/internal/candidates"
	"github.com/agentlog/agentlog/runtime"
)

// WhyOptions say which call to explain, and what that may cost.
type WhyOptions struct {
	// Model is asked with the recorded settings, except where it has its own or would refuse them.
	Model runtime.Model
	// Turn is the turn whose reply made the call, and Call the call's position in that reply. Both count from 1. If Call
	// is zero, it is the first call that meets When, or else the turn's only call or only write.
	Turn, Call int
	// When is a condition in the language of rules, which says what counts as the same call. It sees the session as it was
	// recorded, whatever a request leaves out. If it is empty, [WhyCall] describes the default.
	When string
	// Ignore has the paths of arguments that may differ, as in [drift.Options]. It cannot go with When.
	Ignore []string
	// Prompt and Tools, if not nil, take the place of the recorded ones, which a transcript may lack.
	Prompt *string
	Tools  []eventlog.ToolDef
	// DryRun only estimates, and calls no model.
	DryRun bool

	// The rest are as in [drift.Options]. Policy gives only prices and effects, and Progress is a guess.
	Policy      *replay.Candidate
	MaxCalls    int
	MaxCost     eventlog.Money
	Answers     *drift.Answers
	RetryWithin time.Duration
	Waiting     func(model, why string, wait time.Duration)
	Progress    func(done float64)
}

// ErrWhichCall means that a turn made several calls, and that the options choose none of them.
var ErrWhichCall = errors.New("it is not clear which call to explain")

// maxFailures is how often in a row a question may fail, after the retries that each asking has.
const maxFailures = 3

// Why finds the smallest part of a turn's context that still brings about one of its calls, by asking a model again with
// parts left out. It runs no tool, and asks one question at a time. docs/replay.md says what its report may claim.
//
// If a cap or a failing model stops the search, the verdict is [Stopped]. If ctx ends, or an answer cannot be kept, Why
// returns such a report together with the error. After any other error, no model was called. The error is a
// [drift.ErrNoSchemas] if the tool is not defined.
func Why(ctx context.Context, session string, events iter.Seq2[eventlog.Event, error], options WhyOptions) (*WhyReport, error) {
	q, err := newInquiry(options)
	if err != nil {
		return nil, err
	}
	if q.turn, err = readTurn(session, events, q.Turn); err != nil {
		return nil, err
	}
	if err := q.prepare(); err != nil {
		return nil, err
	}
	estimate, unpriced := q.estimate()
	if unpriced != nil && q.MaxCost > 0 {
		return nil, fmt.Errorf("prices are missing, so the cost cannot be capped: %w", unpriced)
	}
	if q.DryRun {
		q.report.Verdict, q.report.Estimate = Estimated, estimate
		return q.report, nil
	}
	result, err := search.Run(search.Problem{
		Size: len(q.context.pieces), Setup: q.context.setup,
		HoldsValue: func(part int) bool { return len(q.context.pieces[part].values) > 0 },
		Ask:        func(forms []search.Form) (bool, error) { return q.ask(ctx, forms) },
	})
	q.conclude(ctx, &result, err)
	if _, unanswered := errors.AsType[asking.Unanswered](err); unanswered {
		err = nil
	}
	return q.report, err
}

// inquiry is one call of [Why].
type inquiry struct {
	WhyOptions
	asker     asking.Asker
	condition *controls.Expectation
	filter    args.Filter

	turn     *recordedTurn
	policy   *controls.Policy
	call     fold.Call
	likeness *likeness
	context  *divided
	// usage is what the whole context is expected to take, and tokens is our own count of it.
	usage  eventlog.Usage
	tokens int64

	report *WhyReport
	// Of the replies so far, cutOff ended early without the call, and unjudged had a call that the condition failed on.
	replies, cutOff, unjudged int
	refused                   int    // the replies that were refusals
	thinkingOff               string // why a reply was made without the thinking that the settings ask for
}

func newInquiry(o WhyOptions) (q *inquiry, err error) {
	switch {
	case o.Model == nil:
		return nil, eventlog.Invalid(errors.New("the search for a cause needs a model"))
	case o.Turn < 1:
		return nil, eventlog.Invalid(errors.New("the search for a cause needs a turn, and turns count from 1"))
	case o.When != "" && len(o.Ignore) > 0:
		return nil, eventlog.Invalid(errors.New("a condition alone says what counts as the call, so no argument can be ignored beside it"))
	}
	q = &inquiry{WhyOptions: o}
	if o.When != "" {
		if q.condition, err = controls.CompileExpectation(o.When, nil, ""); err != nil {
			return nil, eventlog.Invalid(fmt.Errorf("the condition: %w", err))
		}
	}
	if q.filter, err = args.Ignoring(o.Ignore...); err != nil {
		return nil, eventlog.Invalid(err)
	}
	q.asker, err = asking.New(drift.Options{
		Model: o.Model, MaxCalls: o.MaxCalls, MaxCost: o.MaxCost, Answers: o.Answers, RetryWithin: o.RetryWithin, Waiting: o.Waiting,
	})
	return q, err
}

// prepare chooses the call, and divides its context into parts.
func (q *inquiry) prepare() (err error) {
	t, policies := q.turn, (*candidates.Candidate)(cmp.Or(q.Policy, replay.Edited()))
	if q.policy, err = policies.PolicyFor(t.state.Policy()); cmp.Or(err, policies.Err()) != nil {
		return cmp.Or(err, policies.Err())
	}
	if q.call, err = q.chooseCall(); err != nil {
		return eventlog.Invalid(err)
	}
	// The provider's count is the better one. It is carried over to other requests by how our own count changes.
	q.tokens = tokensOf(&t.request)
	q.usage = eventlog.Usage{Input: q.tokens, Output: int64(tokencount.Content(t.reply.Content))}
	if used := t.reply.Usage; used != nil {
		q.usage = eventlog.Usage{Input: max(used.Input, q.usage.Input), Output: max(used.Output, q.usage.Output)}
	}
	notes, err := t.adapt(&q.WhyOptions, q.call.Tool)
	if err != nil {
		return err
	}
	q.context = divide(t.request, t.entries, q.call.Tool)
	q.likeness = likenessOf(q.call.ToolCall, q.filter, func(text string) bool { return len(q.context.holders(text)) > 0 })
	for _, value := range q.likeness.values() {
		for _, p := range q.context.holders(value) {
			p.values = append(p.values, value)
		}
	}
	q.report = &WhyReport{
		Session: t.request.Session, Turn: q.Turn, Imported: t.imported, Model: q.Model.Name(), Settings: t.request.Settings,
		Call: WhyCall{Position: q.call.Position, Tool: q.call.Tool, Args: q.call.Args, When: q.When}, Parts: len(q.context.pieces), Notes: notes,
	}
	if q.condition == nil {
		q.report.Call.Equal, q.report.Call.Prose = sorting.Keys(q.likeness.equal), sorting.Keys(q.likeness.prose)
	}
	return nil
}

func tokensOf(r *projector.Request) int64 {
	tokens := tokencount.Setup(r.Prompt, r.Tools)
	for _, m := range r.Messages {
		tokens += tokencount.PerMessage + tokencount.Content(m.Content)
	}
	return int64(tokens)
}

func (q *inquiry) usageOf(r *projector.Request) eventlog.Usage {
	return eventlog.Usage{Input: max(q.usage.Input+tokensOf(r)-q.tokens, 1), Output: q.usage.Output}
}

// estimate also returns why the cost is not known, if it is not.
func (q *inquiry) estimate() (*WhyEstimate, error) {
	usage, calls := q.usageOf(&q.context.whole), search.Expected(len(q.context.pieces))
	e := &WhyEstimate{
		Calls: calls, MostCalls: search.MaxQuestions, Kept: q.Answers.Len(),
		InputTokens: int64(calls) * usage.Input, OutputTokens: int64(calls) * usage.Output,
	}
	cost, err := q.policy.Cost(q.Model.Name(), usage)
	if err == nil {
		e.CostUSD, e.MostCostUSD = new((cost * eventlog.Money(e.Calls)).USD()), new((cost * eventlog.Money(e.MostCalls)).USD())
	}
	return e, err
}

// ask reports whether the call comes with the parts in these forms. A failure is no answer, so it is asked again.
func (q *inquiry) ask(ctx context.Context, forms []search.Form) (bool, error) {
	request := q.context.request(forms)
	// The search is repeatable, so with the reply's number for a sample, a second run finds the first one's answers.
	question := asking.Question{Request: request, Sample: q.replies, Usage: q.usageOf(&request), Prices: q.policy}
	for failures := 1; ctx.Err() == nil; failures++ {
		reply, err := q.asker.Ask(ctx, question)
		if err == nil {
			return q.judge(&reply, forms), nil
		}
		if missing, ok := errors.AsType[asking.Unanswered](err); !ok || missing.Final || failures == maxFailures {
			return false, err
		}
	}
	return false, context.Cause(ctx)
}

// judge counts a reply, and reports whether it has the call.
func (q *inquiry) judge(reply *runtime.Reply, forms []search.Form) (came bool) {
	if q.replies++; q.Progress != nil {
		const ahead = 10 // A search that runs long is always taken to have so many questions left.
		q.Progress(float64(q.replies) / float64(max(search.Expected(len(forms)), q.replies+ahead)))
	}
	q.thinkingOff = cmp.Or(q.thinkingOff, reply.ThinkingOff)
	var ofTool, unjudged bool
	for _, call := range reply.Content.Calls() {
		same, err := q.isSame(call)
		if same && err == nil {
			return true
		}
		ofTool, unjudged = ofTool || call.Tool == q.call.Tool, unjudged || err != nil && call.Tool == q.call.Tool
	}
	if unjudged {
		q.unjudged++
	}
	if reply.Finish == eventlog.FinishRefusal {
		q.refused++
	} else if reply.Finish != eventlog.FinishComplete {
		q.cutOff++
	}
	if !slices.ContainsFunc(forms, func(f search.Form) bool { return f != search.In }) {
		if q.report.Instead = cmp.Or(q.report.Instead, gist(reply.Content)); ofTool {
			q.report.OtherArguments++
		}
	}
	return false
}

func gist(reply eventlog.Content) string {
	var calls []string
	for _, call := range reply.Calls() {
		calls = append(calls, call.Tool+" "+call.Args)
	}
	return fmt.Sprintf("%.300s", cmp.Or(strings.Join(calls, "; "), reply.Text()))
}

// isSame judges a call as if it stood in the recorded call's place.
func (q *inquiry) isSame(call eventlog.ToolCall) (bool, error) {
	if q.condition == nil {
		return q.likeness.matches(call), nil
	}
	inPlace := q.call
	inPlace.Tool, inPlace.Args = call.Tool, call.Args
	return q.meets(&inPlace)
}

// meets judges a call by the user's condition, as an expectation would be judged.
func (q *inquiry) meets(call *fold.Call) (bool, error) {
	self := subject.Self(q.turn.state)
	return q.condition.MetBy(q.policy, when.Scope{Subject: self, Call: call}, self.UserMessages())
}

// conclude fills in the report. stop is what ended the search early, if anything did.
func (q *inquiry) conclude(ctx context.Context, result *search.Result, stop error) {
	r := q.report
	r.Verdict, r.KeptSetup, r.Spent = Verdict(result.Verdict), result.KeptSetup, new(q.asker.Spent().(drift.Spent))
	r.Whole, r.Bare, r.Only, r.Without = Rate(result.Whole), Rate(result.Bare), Rate(result.Only), Rate(result.Without)
	if ctx.Err() != nil && stop != nil {
		r.StoppedBy = "it was interrupted"
	} else if stop != nil {
		r.StoppedBy = stop.Error()
	}
	if r.Verdict == Found {
		causes := slices.DeleteFunc(slices.Clone(result.Parts), func(part int) bool { return slices.Contains(result.Suppliers, part) })
		r.Causes, r.Suppliers, r.Necessary = q.context.describe(causes), q.context.describe(result.Suppliers), result.Whole.Above(result.Without)
	} else {
		r.Suspects = q.context.describe(slices.Concat(result.Parts, result.Suspects))
	}
	if q.thinkingOff != "" {
		r.Notes = append(r.Notes, "Thinking was off for some replies: "+q.thinkingOff+".")
	}
	if q.cutOff > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of %d replies ended early, and count as not making the call.", q.cutOff, q.replies))
	}
	if q.refused > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of %d replies were refusals, and count as not making the call.", q.refused, q.replies))
	}
	if q.unjudged > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("The condition failed on %d of %d replies, which count as not making the call.", q.unjudged, q.replies))
	}
}
