package otel

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// chat is one request to a model. Its span is kept until the reply has been committed or rejected.
type chat struct {
	*span
	request  int
	model    model
	purpose  eventlog.Purpose
	program  bool // it is a program's step, and gives no span
	answered bool
	limit    int // on output, as it was sent
	reply    *eventlog.ModelReplied
}

func (f *tracer) applyToChat(body eventlog.Body) {
	switch b := body.(type) {
	case *eventlog.TurnBegan:
		f.turn, f.errand = b.Turn, nil
		f.talk.beginTurn()
	case *eventlog.ErrandBegan:
		f.errand = b
	case *eventlog.ModelAsked:
		f.modelAsked(b)
	case *eventlog.ModelReplied:
		f.modelReplied(b)
	case *eventlog.ModelFailed:
		f.modelFailed(b)
	case *eventlog.UsageReported:
		f.usageReported(b)
	case *eventlog.ReplyRejected:
		if f.chat != nil {
			f.chat.set(flag(keyRejected, true))
		}
		f.note(f.runSpan(), named(keyControl, b.Control), f.remark(b.Message))
		f.settleChat()
	case *eventlog.ReplyCommitted:
		if c := f.chat; c != nil && c.reply != nil {
			f.run.answer = f.replyMessage(c.reply, b.Calls)
			f.talk.unanswered = nil
			f.settleChatWith(f.run.answer)
			f.openCalls(c.reply.Content.Calls(), b.Calls)
		}
	default:
		f.applyToCall(body)
	}
}

func (f *tracer) modelAsked(b *eventlog.ModelAsked) {
	f.settleChat()
	c := &chat{span: f.begin(semconv.GenAIOperationNameChat), request: b.Request, model: f.modelNamed(b.Model), program: f.setup.program}
	c.kind = trace.SpanKindClient
	c.set(c.model.request()...)
	c.limit = c.model.limitSent(b)
	if errand := f.errand; errand != nil {
		c.purpose = errand.Purpose
		c.set(named(keyPurpose, errand.Purpose), named(keyControl, errand.Control), instructions(f.quote(errand.Prompt, maxTextBytes)),
			f.message(eventlog.RoleUser, eventlog.Text(errand.Task), "").as(semconv.GenAIInputMessagesKey))
	} else {
		c.set(keyTurn.Int(f.turn), f.talk.unanswered.as(semconv.GenAIInputMessagesKey))
	}
	f.chat = c
}

// awaiting returns nil for an answer that comes too late, which is paid for all the same.
func (f *tracer) awaiting(request int, name string, usage *eventlog.Usage, cost *eventlog.Money) *chat {
	c := f.chat
	if c == nil || c.answered || c.request != request {
		if !f.setup.program {
			f.charge(usage, cost, f.modelNamed(name).dimensions(semconv.GenAIOperationNameChat)...)
			f.note(f.runSpan(), spent(usage, cost)...)
		}
		return nil
	}
	c.answered, c.end, c.model.name = true, f.now, cmp.Or(name, c.model.name)
	if f.run != nil && f.run.model.name == "" { // a transcript may name its model only in replies
		f.run.model = c.model
	}
	if !c.program {
		c.set(spent(usage, cost)...)
		f.charge(usage, cost, c.dimensions()...)
	}
	return c
}

func (f *tracer) modelReplied(b *eventlog.ModelReplied) {
	c := f.awaiting(b.Request, b.Model, b.Usage, b.Cost)
	if c == nil {
		return
	}
	c.reply, f.onFallback = b, false
	c.limit = cmp.Or(b.MaxOutput, c.limit)
	c.set(flag(keyThinkingOff, b.ThinkingOff != ""))
	c.set(onlyIf(!f.imported() || b.Finish != eventlog.FinishComplete, semconv.GenAIResponseFinishReasons(finishReason(b))),
		onlyIf(f.imported(), named(semconv.GenAIResponseModelKey, b.Model))) // the runtime records only the name that it asked for
	f.countChat(c, projector.Spend{Unmetered: missing(b.Usage), Unpriced: missing(b.Cost)})
	if c.purpose != "" {
		f.settleChat()
	}
}

func (f *tracer) modelFailed(b *eventlog.ModelFailed) {
	c := f.awaiting(b.Request, b.Model, b.Usage, b.Cost)
	if c == nil {
		return
	}
	c.fail(cmp.Or(cut(string(b.Fault), maxNameBytes), other), f.quote(b.Error, maxRemarkBytes))
	var gaps projector.Spend
	if b.Begun || b.Usage != nil {
		gaps = projector.Spend{Unmetered: missing(b.Usage), Unpriced: missing(b.Cost)}
	}
	f.countChat(c, gaps)
	f.settleChat()
}

// dropChat gives up on a reply that is awaited. After a crash, it is not known when the request ended.
func (f *tracer) dropChat(why string, end eventlog.Time) {
	if c := f.chat; c != nil && !c.answered {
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
	if f.chat != nil && f.chat.reply != nil {
		output = f.replyMessage(f.chat.reply, nil)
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
	return append(c.model.dimensions(semconv.GenAIOperationNameChat), named(keyPurpose, c.purpose))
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
