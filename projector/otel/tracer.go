package otel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// maxLabels bounds the labels that a span carries.
const maxLabels = 32

// tracer turns one session's timeline into spans and measurements, with no I/O. It keeps only what is under way, where
// a fold would keep the whole context of every session that is followed.
type tracer struct {
	session  string
	content  bool
	timeline timeline.Timeline

	// seq, kind and now describe the current event, and made is what that event produced. now is zero if the event has
	// no time. latest is the latest time of any event.
	seq         uint64
	kind        string
	now, latest eventlog.Time
	made        made

	agent, parent, forkOf string
	origin                *eventlog.Origin
	setup                 setup
	labels                map[string]string
	// The trace belongs to the root session of the tree, eldest, which started at began. In a child, parentCall is the
	// parent's call that the child works for.
	eldest     string
	began      eventlog.Time
	parentCall string

	run   *run
	chat  *chat
	calls []*call
	talk  talk
	spend projector.Spend // of the whole session

	// onFallback is set while the current turn or auxiliary call has been handed to the fallback model.
	onFallback bool
}

// made is the spans that one event finished, and the measurements that it gave.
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

// traceID leaves out the start time of an imported session, since the session's subagents do not know that time.
func (f *tracer) traceID() trace.TraceID {
	if f.imported() {
		return traceID(cmp.Or(f.parent, f.session), 0)
	}
	return traceID(f.eldest, f.began)
}

// apply takes the session's next event, and leaves what the event produced in f.made.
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
	e.At = f.now // A span's times never run backwards, even if a clock did.
	step := f.timeline.Add(e)
	f.traceChat(&step)
	f.traceCalls(&step)
	f.traceSteering(e.Body)
	f.traceSession(e.Body)
	if e.Observed && !f.imported() { // A fork has copied this event, and the fork's parent reports it.
		f.made = made{}
	}
	return nil
}

// traceSession takes the events that say what the session is, what it is told, and when a run ends.
func (f *tracer) traceSession(body eventlog.Body) {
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
	case *eventlog.UserSpoke:
		f.hear(eventlog.RoleUser, b.Content)
	case *eventlog.ContextAdded:
		f.hear(b.Role, b.Content)
	case *eventlog.TurnBegan:
		f.talk.beginTurn()
	case *eventlog.UsageReported:
		f.usageReported(b)
	case *eventlog.Ended:
		f.endRun(b)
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

// unfinished returns the spans that are open, as far as they have come. The tracer is then of no more use.
func (f *tracer) unfinished() []*span {
	f.made = made{}
	if f.chat != nil && f.chat.Result == timeline.Unanswered {
		f.chat.set(flag(keyUnfinished, true))
		f.run.spend.Interrupted++
	}
	f.settleChat()
	for _, c := range f.calls {
		if !c.Finished() {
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
