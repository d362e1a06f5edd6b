package telemetry

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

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
func (t *tracer) traceChat(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.ModelAsked:
		t.modelAsked(step.Attempt)
	case *eventlog.ModelReplied:
		if c := t.answered(step, b.Model, b.Usage, b.Cost); c != nil {
			t.modelReplied(c, b)
		}
	case *eventlog.ModelFailed:
		if c := t.answered(step, b.Model, b.Usage, b.Cost); c != nil {
			t.modelFailed(c, b)
		}
	case *eventlog.ReplyRejected:
		if c := t.chatOf(step); c != nil {
			c.set(flag(keyRejected, true))
			t.settleChat()
		}
	case *eventlog.ReplyCommitted:
		if c := t.chatOf(step); c != nil {
			t.run.answer, t.messages.unanswered = t.replyMessage(c.Reply, b.Calls), nil
			t.settleChatWith(t.run.answer)
			t.openCalls(c.Calls)
		}
	case *eventlog.ReplyExtended:
		t.addCalls(step.Added)
		if more := t.replyMessage(&b.More, b.Calls); more != nil { // The reply's span has been sent without this part.
			t.addEvent(t.runSpan(), more.as(semconv.GenAIOutputMessagesKey))
		}
		if b.More.Usage != nil && b.Replaces != nil { // The reply's span has been sent, so the run is charged.
			more := b.More.Usage.Beyond(*cmp.Or(b.Replaces.Usage, new(eventlog.Usage)))
			t.charge(&more, nil, t.modelNamed(b.More.Model).dimensions(semconv.GenAIOperationNameChat)...)
			t.addEvent(t.runSpan(), spent(&more, nil)...)
		}
	case *eventlog.Claimed:
		t.dropChat(step, "interrupted", 0) // After a crash, it is not known when the request ended.
	case *eventlog.Ended:
		t.dropChat(step, string(b.Reason), t.now)
		t.settleChat()
	}
}

// chatOf returns the open span of a step's attempt, or nil.
func (t *tracer) chatOf(step *timeline.Step) *chat {
	if t.chat == nil || t.chat.Attempt != step.Attempt {
		return nil
	}
	return t.chat
}

func (t *tracer) modelAsked(attempt *timeline.Attempt) {
	t.settleChat()
	c := &chat{span: t.begin(semconv.GenAIOperationNameChat), Attempt: attempt, model: t.modelNamed(attempt.Asked.Model), program: t.setup.program}
	c.client = true
	c.set(c.model.request(attempt.Purpose())...)
	c.limit = c.model.limitSent(attempt.Asked)
	if aux := attempt.Aux; aux != nil {
		c.set(named(keyPurpose, aux.Purpose), named(keyControl, aux.Control), instructions(t.quote(aux.Prompt, maxTextBytes)),
			t.message(eventlog.RoleUser, eventlog.Text(aux.Task), "").as(semconv.GenAIInputMessagesKey))
	} else {
		c.set(keyTurn.Int(attempt.Turn), t.messages.unanswered.as(semconv.GenAIInputMessagesKey))
	}
	t.chat = c
}

// answered charges for a reply or a failure, and returns the span of its request. An answer that comes too late is paid
// for all the same, but its span has been sent by then, so the result is nil.
func (t *tracer) answered(step *timeline.Step, name string, usage *eventlog.Usage, cost *eventlog.Money) *chat {
	c := t.chatOf(step)
	if c == nil {
		if !t.setup.program {
			t.charge(usage, cost, t.modelNamed(name).dimensions(semconv.GenAIOperationNameChat)...)
			t.addEvent(t.runSpan(), spent(usage, cost)...)
		}
		return nil
	}
	c.end, c.model.name = t.now, cmp.Or(name, c.model.name)
	if t.run != nil && t.run.model.name == "" { // A transcript may name its model only in replies.
		t.run.model = c.model
	}
	if !c.program {
		c.set(spent(usage, cost)...)
		t.charge(usage, cost, c.dimensions()...)
	}
	return c
}

func (t *tracer) modelReplied(c *chat, b *eventlog.ModelReplied) {
	t.onFallback = false
	c.limit = cmp.Or(b.MaxOutput, c.limit)
	c.set(flag(keyThinkingOff, b.ThinkingOff != ""))
	c.set(onlyIf(!t.imported() || b.Finish != eventlog.FinishComplete, semconv.GenAIResponseFinishReasons(finishReason(b))),
		onlyIf(t.imported(), named(semconv.GenAIResponseModelKey, b.Model))) // The runtime records only the name that it asked for.
	t.countChat(c, projector.Spend{Unmetered: missing(b.Usage), Unpriced: missing(b.Cost)})
	if c.Purpose() != "" {
		t.settleChat()
	}
}

func (t *tracer) modelFailed(c *chat, b *eventlog.ModelFailed) {
	c.fail(cmp.Or(truncate(string(b.Fault), maxNameBytes), other), t.quote(b.Error, maxRemarkBytes))
	var gaps projector.Spend
	if b.Begun || b.Usage != nil {
		gaps = projector.Spend{Unmetered: missing(b.Usage), Unpriced: missing(b.Cost)}
	}
	t.countChat(c, gaps)
	t.settleChat()
}

// dropChat fails the span of the request that a step has abandoned, if there is one.
func (t *tracer) dropChat(step *timeline.Step, why string, end eventlog.Time) {
	if c := t.chatOf(step); c != nil {
		c.end = end
		c.fail(truncate(why, maxNameBytes), "")
		t.countChat(c, projector.Spend{Interrupted: 1})
		t.settleChat()
	}
}

// countChat measures a request that has ended. gaps is what the request did not report, which makes the run's sums
// incomplete.
func (t *tracer) countChat(c *chat, gaps projector.Spend) {
	if c.program {
		return
	}
	t.run.spend = t.run.spend.Plus(gaps)
	dimensions := append(c.dimensions(), named(semconv.ErrorTypeKey, c.errorType))
	t.measure(modelCalls, 1, dimensions...)
	if c.errorType != string(eventlog.FaultBreaker) { // An open breaker sends nothing.
		t.measureTime(c.start, c.end, dimensions...)
	}
}

func (t *tracer) settleChat() {
	var output messages
	if t.chat != nil && t.chat.Reply != nil {
		output = t.replyMessage(t.chat.Reply, nil)
	}
	t.settleChatWith(output)
}

func (t *tracer) settleChatWith(output messages) {
	if c := t.chat; c != nil && !c.program {
		c.name = spanName(semconv.GenAIOperationNameChat, c.model.name)
		c.set(counted(semconv.GenAIRequestMaxTokensKey, c.limit))
		c.set(append(c.model.identity(), output.as(semconv.GenAIOutputMessagesKey))...)
		t.finish(c.span)
	}
	t.chat = nil
}

func (c *chat) dimensions() []attribute.KeyValue {
	return append(c.model.dimensions(semconv.GenAIOperationNameChat), named(keyPurpose, c.Purpose()))
}

// finishReason returns the conventions' word for why a reply ended, or ours if they have none.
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
		return truncate(string(reply.Finish), maxNameBytes)
	}
}

func missing[T any](figure *T) int {
	if figure == nil {
		return 1
	}
	return 0
}
