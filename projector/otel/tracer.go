package otel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// maxLabels bounds the labels that a span carries.
const maxLabels = 32

// tracer turns one session's events into spans and measures, with no I/O. It keeps only what is under way,
// where a projector.State would keep the whole context of every session that is followed.
type tracer struct {
	session string
	content bool

	// These are of the event in hand. Unlike latest, now is zero if that has no time.
	seq         uint64
	kind        string
	now, latest eventlog.Time
	made        made

	agent, parent, forkOf string
	origin                *eventlog.Origin
	setup                 setup
	labels                map[string]string
	// The trace is that of the eldest ancestor, which began then. A child works for its parent's call.
	eldest     string
	began      eventlog.Time
	parentCall string

	turn   int
	errand *eventlog.ErrandBegan
	run    *run
	chat   *chat
	calls  []*call
	talk   talk
	spend  projector.Spend // of the whole session

	// onFallback is set while the turn or errand under way has been handed to the fallback.
	onFallback bool
}

// made is what one event gave.
type made struct {
	spans    []*span
	measures []measure
}

// setup is what spans need of an [eventlog.Setup].
type setup struct {
	model, fallback, reviewer model
	prompt                    string
	program                   bool
	tools                     []string
}

func newTracer(session string, content bool) *tracer {
	return &tracer{session: session, content: content, eldest: session, labels: map[string]string{}}
}

func (f *tracer) imported() bool { return f.origin != nil }

// traceID cannot use the start of an imported session, since its subagents do not know that.
func (f *tracer) traceID() trace.TraceID {
	if f.imported() {
		return traceID(cmp.Or(f.parent, f.session), 0)
	}
	return traceID(f.eldest, f.began)
}

// apply leaves what the event gives in f.made.
func (f *tracer) apply(e eventlog.Event) error {
	if _, starts := e.Body.(*eventlog.Started); e.Seq != f.seq+1 || starts != (e.Seq == 1) {
		return fmt.Errorf("session %s is %w: event %d (%s) is out of place", f.session, eventlog.ErrDamaged, e.Seq, e.Body.Kind())
	}
	if e.Needs > eventlog.ReaderVersion {
		return fmt.Errorf("session %s has a %q event, which %w", f.session, e.Body.Kind(), eventlog.ErrTooNew)
	}
	f.seq, f.kind, f.now, f.made = e.Seq, e.Body.Kind(), 0, made{}
	if e.At > 0 {
		f.latest = max(f.latest, e.At)
		f.now, f.began = f.latest, cmp.Or(f.began, e.At)
	}
	if f.run == nil && beginsRun(e.Body) {
		f.beginRun()
	}
	if f.run != nil {
		f.run.start, f.run.end = cmp.Or(f.run.start, f.now), cmp.Or(f.now, f.run.end)
	}
	f.applyToSession(e.Body)
	if e.Observed && !f.imported() { // a fork's copy, which is its parent's to tell of
		f.made = made{}
	}
	return nil
}

func (f *tracer) applyToSession(body eventlog.Body) {
	switch b := body.(type) {
	case *eventlog.Started:
		f.agent, f.parent, f.origin = b.Agent, b.Parent, b.Origin
		f.setUp(&b.Setup)
		f.label(b.Labels)
	case *eventlog.AgentChanged:
		f.setUp(&b.Setup)
		f.note(f.runSpan())
	case *eventlog.Labelled:
		f.label(b.Labels)
	case *eventlog.HandedOver:
		f.parentCall = b.Call
	case *eventlog.Bounded:
		if n := len(b.Bounds); n > 0 {
			f.eldest, f.began = b.Bounds[n-1].Session, b.Bounds[n-1].Began
		}
	case *eventlog.Forked:
		f.forkOf, f.eldest, f.began, f.parentCall = b.Parent, f.session, f.now, ""
		f.run, f.chat, f.calls = nil, nil, nil
	case *eventlog.Claimed:
		f.dropChat("interrupted", 0)
		f.interruptCalls()
	case *eventlog.UserSpoke:
		f.hear(eventlog.RoleUser, b.Content)
	case *eventlog.ContextAdded:
		f.hear(b.Role, b.Content)
	case *eventlog.Ended:
		f.endRun(b)
	default:
		f.applyToChat(body)
	}
}

func (f *tracer) setUp(s *eventlog.Setup) {
	f.setup = setup{
		model: model{s.Model, s.Provider, s.Settings}, fallback: model{s.Fallback, s.FallbackProvider, s.FallbackSettings},
		reviewer: model{s.Reviewer, s.ReviewerProvider, s.ReviewerSettings}, prompt: f.quote(s.Prompt, maxTextBytes), program: s.Program,
	}
	f.onFallback = false
	for _, tool := range s.Tools {
		f.setup.tools = append(f.setup.tools, tool.Name)
	}
}

func (f *tracer) label(labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		value := cut(labels[key], maxNameBytes)
		key = cut(key, maxNameBytes)
		if delete(f.labels, key); value != "" && len(f.labels) < maxLabels {
			f.labels[key] = value
		}
	}
}

// unfinished returns the spans that are open, as far as they have come. The fold is then of no more use.
func (f *tracer) unfinished() []*span {
	f.made = made{}
	if f.chat != nil && !f.chat.answered {
		f.chat.set(flag(keyUnfinished, true))
		f.run.spend.Interrupted++
	}
	f.settleChat()
	for _, c := range f.calls {
		if !c.closed {
			c.set(flag(keyUnfinished, true))
			f.finishCall(c, 0)
		}
	}
	if f.run != nil {
		f.run.set(flag(keyUnfinished, true))
		f.finishRun()
	}
	return f.made.spans
}
