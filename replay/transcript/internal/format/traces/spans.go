package traces

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

type spanKind int

const (
	otherSpan spanKind = iota // A chain, a retriever or an HTTP request only holds the tree together.
	modelSpan
	toolSpan
	agentSpan
)

// spanKinds has the values by which the GenAI conventions, OpenInference and OpenLLMetry say what a span is.
var spanKinds = map[string]spanKind{
	"chat": modelSpan, "text_completion": modelSpan, "generate_content": modelSpan, "completion": modelSpan, "llm": modelSpan,
	"execute_tool": toolSpan, "tool": toolSpan,
	"invoke_agent": agentSpan, "agent": agentSpan,
}

func kindOf(s *otlp.Span) spanKind {
	a := s.Attributes
	if name := a.First("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind"); name != "" {
		return spanKinds[strings.ToLower(name)]
	}
	// The first GenAI conventions had no name for the operation. An embedding has neither output tokens nor a reply.
	if a.First("gen_ai.system", "gen_ai.request.model") != "" && (a.First(outputTokenKeys...) != "" || len(a.List("gen_ai.completion")) > 0) {
		return modelSpan
	}
	return otherSpan
}

// operation is the span of a model request, a tool or an agent.
type operation struct {
	*otlp.Span
	kind spanKind
	// parent is the nearest operation above this one in its trace.
	parent *operation
	// conversationID is the span's own, or that of the nearest span above it that has one.
	conversationID string
	// exchange is set for a model request, and run for a tool.
	exchange *modelExchange
	run      *toolRun
}

type spanID struct{ trace, span string }

// operationsOf returns the operations, with parents before their children. A span that was sent twice counts once.
func operationsOf(spans []otlp.Span) (operations []*operation) {
	byID := make(map[spanID]*otlp.Span, len(spans))
	for i := range spans {
		s := &spans[i]
		maps.DeleteFunc(s.Attributes, func(_, value string) bool { return value == "__REDACTED__" }) // OpenInference's mask
		byID[spanID{s.Trace, s.ID}] = s
	}
	var roots, others []*otlp.Span
	children := map[*otlp.Span][]*otlp.Span{}
	for _, s := range sorting.Collect(maps.Values(byID), compareStart) {
		if parent := byID[spanID{s.Trace, s.Parent}]; parent != nil {
			children[parent], others = append(children[parent], s), append(others, s)
		} else {
			roots = append(roots, s)
		}
	}
	visited := map[*otlp.Span]bool{}
	for _, root := range slices.Concat(roots, others) { // The others are visited by then, unless their parents form a loop.
		for queue := []*operation{{Span: root}}; len(queue) > 0; queue = queue[1:] {
			o := queue[0]
			if visited[o.Span] {
				continue
			}
			visited[o.Span] = true
			o.read()
			within := o.parent
			if o.kind != otherSpan {
				operations, within = append(operations, o), o
			}
			for _, child := range children[o.Span] {
				queue = append(queue, &operation{Span: child, parent: within, conversationID: o.conversationID})
			}
		}
	}
	return operations
}

// compareStart orders spans by their start, whatever their order in the file. Our own spans may start at the same
// instant, and are then ordered by their place in the log.
func compareStart(a, b *otlp.Span) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Or(cmp.Compare(logSeq(a), logSeq(b)), cmp.Compare(a.End, b.End), cmp.Compare(a.Trace, b.Trace), cmp.Compare(a.ID, b.ID))
}

func compareOperations(a, b *operation) int { return compareStart(a.Span, b.Span) }

// logSeq returns the sequence number of the event that one of our own spans was made from, or zero for any other span.
func logSeq(s *otlp.Span) uint64 {
	seq, _ := strconv.ParseUint(s.Attributes["agentlog.seq"], 10, 64)
	return seq
}

func (o *operation) isOurs() bool { return logSeq(o.Span) > 0 }

func (o *operation) read() {
	own := o.Attributes.First("gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id",
		"traceloop.association.properties.thread_id")
	o.kind, o.conversationID = kindOf(o.Span), cmp.Or(own, o.conversationID)
	switch o.kind {
	case modelSpan:
		o.exchange = exchangeOf(o.Span)
	case toolSpan:
		o.run = runOf(o.Span)
	}
}

func spanTime(nanoseconds uint64) eventlog.Time { return eventlog.Time(nanoseconds / 1000) }

func spanFailed(s *otlp.Span) bool { return s.Failed || s.Attributes["error.type"] != "" }

// failureOf is what a span that failed says of the cause.
func failureOf(s *otlp.Span) string {
	var raised string
	for _, event := range s.Events {
		raised = cmp.Or(event.Attributes["exception.message"], raised)
	}
	return cmp.Or(raised, s.Status, s.Attributes["error.type"])
}
