package otel

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// chat is the span of one request to a model. It stays open until the reply has been committed or rejected.
type chat struct {
	*span
	*timeline.Attempt
	model   model
	program bool // the attempt is a step of a program, and its span is not sent
	limit   int  // on output, as it was sent
}

// traceChat takes the events that begin, answer, settle or abandon a request to a model.
func (f *tracer) traceChat(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.ModelAsked:
		f.modelAsked(step.Attempt)
	case *eventlog.ModelReplied:
		if c := f.answered(step, b.Model, b.Usage, b.Cost); c != nil {
			f.modelReplied(c, b)
		}
	case *eventlog.ModelFailed:
		if c := f.answered(step, b.Model, b.Usage, b.Cost); c != nil {
			f.modelFailed(c, b)
		}
	case *eventlog.ReplyRejected:
		if c := f.chatOf(step); c != nil {
			c.set(flag(keyRejected, true))
			f.settleChat()
		}
	case *eventlog.ReplyCommitted:
		if c := f.chatOf(step); c != nil {
			f.run.answer, f.talk.unanswered = f.replyMessage(c.Reply, b.Calls), nil
			f.settleChatWith(f.run.answer)
			f.openCalls(c.Calls)
		}
	case *eventlog.Claimed:
		f.dropChat(step, "interrupted", 0) // After a crash, it is not known when the request ended.
	case *eventlog.Ended:
		f.dropChat(step, string(b.Reason), f.now)
		f.settleChat()
	}
}

// chatOf returns the open span of a step's attempt, or nil.
func (f *tracer) chatOf(step *timeline.Step) *chat {
	if f.chat == nil || f.chat.Attempt != step.Attempt {
		return nil
	}
	return f.chat
}

func (f *tracer) modelAsked(attempt *timeline.Attempt) {
	f.settleChat()
	c := &chat{span: f.begin(semconv.GenAIOperationNameChat), Attempt: attempt, model: f.modelNamed(attempt.Asked.Model), program: f.setup.program}
	c.kind = trace.SpanKindClient
	c.set(c.model.request()...)
	c.limit = c.model.limitSent(attempt.Asked)
	if aux := attempt.Aux; aux != nil {
		c.set(named(keyPurpose, aux.Purpose), named(keyControl, aux.Control), instructions(f.quote(aux.Prompt, maxTextBytes)),
			f.message(eventlog.RoleUser, eventlog.Text(aux.Task), "").as(semconv.GenAIInputMessagesKey))
	} else {
		c.set(keyTurn.Int(attempt.Turn), f.talk.unanswered.as(semconv.GenAIInputMessagesKey))
	}
	f.chat = c
}

// answered charges for a reply or a failure, and returns the span of its request. An answer that comes too late is paid
// for all the same, but its span has been sent by then, so the result is nil.
func (f *tracer) answered(step *timeline.Step, name string, usage *eventlog.Usage, cost *eventlog.Money) *chat {
	c := f.chatOf(step)
	if c == nil {
		if !f.setup.program {
			f.charge(usage, cost, f.modelNamed(name).dimensions(semconv.GenAIOperationNameChat)...)
			f.note(f.runSpan(), spent(usage, cost)...)
		}
		return nil
	}
	c.end, c.model.name = f.now, cmp.Or(name, c.model.name)
	if f.run != nil && f.run.model.name == "" { // A transcript may name its model only in replies.
		f.run.model = c.model
	}
	if !c.program {
		c.set(spent(usage, cost)...)
		f.charge(usage, cost, c.dimensions()...)
	}
	return c
}

func (f *tracer) modelReplied(c *chat, b *eventlog.ModelReplied) {
	f.onFallback = false
	c.limit = cmp.Or(b.MaxOutput, c.limit)
	c.set(flag(keyThinkingOff, b.ThinkingOff != ""))
	c.set(onlyIf(!f.imported() || b.Finish != eventlog.FinishComplete, semconv.GenAIResponseFinishReasons(finishReason(b))),
		onlyIf(f.imported(), named(semconv.GenAIResponseModelKey, b.Model))) // The runtime records only the name that it asked for.
	f.countChat(c, projector.Spend{Unmetered: missing(b.Usage), Unpriced: missing(b.Cost)})
	if c.Purpose() != "" {
		f.settleChat()
	}
}

func (f *tracer) modelFailed(c *chat, b *eventlog.ModelFailed) {
	c.fail(cmp.Or(cut(string(b.Fault), maxNameBytes), other), f.quote(b.Error, maxRemarkBytes))
	var gaps projector.Spend
	if b.Begun || b.Usage != nil {
		gaps = projector.Spend{Unmetered: missing(b.Usage), Unpriced: missing(b.Cost)}
	}
	f.countChat(c, gaps)
	f.settleChat()
}

// dropChat fails the span of the request that a step has abandoned, if there is one.
func (f *tracer) dropChat(step *timeline.Step, why string, end eventlog.Time) {
	if c := f.chatOf(step); c != nil {
		c.end = end
		c.fail(cut(why, maxNameBytes), "")
		f.countChat(c, projector.Spend{Interrupted: 1})
		f.settleChat()
	}
}

// countChat also has the run know what its sums lack.
func (f *tracer) countChat(c *chat, gaps projector.Spend) {
	if c.program {
		return
	}
	f.run.spend = f.run.spend.Plus(gaps)
	dimensions := append(c.dimensions(), named(semconv.ErrorTypeKey, c.errorType))
	f.measure(modelCalls, 1, dimensions...)
	if c.errorType != string(eventlog.FaultBreaker) { // then nothing was sent
		f.measureTime(c.start, c.end, dimensions...)
	}
}

func (f *tracer) settleChat() {
	var output messages
	if f.chat != nil && f.chat.Reply != nil {
		output = f.replyMessage(f.chat.Reply, nil)
	}
	f.settleChatWith(output)
}

func (f *tracer) settleChatWith(output messages) {
	if c := f.chat; c != nil && !c.program {
		c.name = spanName(semconv.GenAIOperationNameChat, c.model.name)
		c.set(counted(semconv.GenAIRequestMaxTokensKey, c.limit))
		c.set(append(c.model.identity(), output.as(semconv.GenAIOutputMessagesKey))...)
		f.finish(c.span)
	}
	f.chat = nil
}

func (c *chat) dimensions() []attribute.KeyValue {
	return append(c.model.dimensions(semconv.GenAIOperationNameChat), named(keyPurpose, c.Purpose()))
}

// finishReason has the conventions' word for it, where they have one.
func finishReason(reply *eventlog.ModelReplied) string {
	switch reply.Finish {
	case eventlog.FinishComplete:
		if len(reply.Content.Calls()) > 0 {
			return "tool_call"
		}
		return "stop"
	case eventlog.FinishLength, eventlog.FinishFull:
		return "length"
	case eventlog.FinishRefusal:
		return "content_filter"
	default:
		return cut(string(reply.Finish), maxNameBytes)
	}
}

func missing[T any](figure *T) int {
	if figure == nil {
		return 1
	}
	return 0
}
