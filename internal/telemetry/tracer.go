package telemetry

import (
	"cmp"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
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

	// seq, kind and now describe the current event, and emitted is what that event produced. now is zero if the event
	// has no time. latest is the latest time of any event.
	seq         uint64
	kind        string
	now, latest eventlog.Time
	emitted     emitted

	agent, parent, forkOf string
	origin                *eventlog.Origin
	setup                 setup
	labels                map[string]string
	// The trace belongs to the root session of the tree, which started at rootBegan. In a child, parentCall is the
	// parent's call that the child works for.
	root       string
	rootBegan  eventlog.Time
	parentCall string

	run      *run
	chat     *chat
	calls    []*call
	messages newMessages
	spend    projector.Spend // of the whole session

	// onFallback is set while the current turn or auxiliary call has been handed to the fallback model.
	onFallback bool
}

// emitted is the spans that one event finished, and the measurements that it gave.
type emitted struct {
	spans        []*span
	measurements []measurement
}

// setup is what spans need of an [eventlog.Setup].
type setup struct {
	model, fallback, reviewer model
	prompt                    string
	program                   bool
	tools                     []string
}

func newTracer(session string, content bool) *tracer {
	return &tracer{session: session, content: content, root: session, labels: map[string]string{}}
}

func (t *tracer) imported() bool { return t.origin != nil }

// traceID leaves out the start time of an imported session, since the session's subagents do not know that time.
func (t *tracer) traceID() [16]byte {
	if t.imported() {
		return traceID(cmp.Or(t.parent, t.session), 0)
	}
	return traceID(t.root, t.rootBegan)
}

// apply takes the session's next event, and leaves what the event produced in t.emitted.
func (t *tracer) apply(e eventlog.Event) error {
	if _, starts := e.Body.(*eventlog.Started); e.Seq != t.seq+1 || starts != (e.Seq == 1) {
		return fmt.Errorf("session %s is %w: event %d (%s) is out of place", t.session, eventlog.ErrDamaged, e.Seq, e.Body.Kind())
	}
	if e.Needs > eventlog.ReaderVersion {
		return fmt.Errorf("session %s has a %q event, which %w", t.session, e.Body.Kind(), eventlog.ErrTooNew)
	}
	t.seq, t.kind, t.now, t.emitted = e.Seq, e.Body.Kind(), 0, emitted{}
	if e.At > 0 {
		t.latest = max(t.latest, e.At)
		t.now, t.rootBegan = t.latest, cmp.Or(t.rootBegan, e.At)
	}
	if t.run == nil && beginsRun(e.Body) {
		t.beginRun()
	}
	if t.run != nil {
		t.run.start, t.run.end = cmp.Or(t.run.start, t.now), cmp.Or(t.now, t.run.end)
	}
	e.At = t.now // A span's times never run backwards, even if a clock did.
	step := t.timeline.Add(e)
	t.traceChat(&step)
	t.traceCalls(&step)
	t.traceSteering(e.Body)
	t.traceSession(e.Body)
	if e.Observed && !t.imported() { // A fork has copied this event, and the fork's parent reports it.
		t.emitted = emitted{}
	}
	return nil
}

// traceSession takes the events that say what the session is, what it is told, and when a run ends.
func (t *tracer) traceSession(body eventlog.Body) {
	switch b := body.(type) {
	case *eventlog.Started:
		t.agent, t.parent, t.origin = b.Agent, b.Parent, b.Origin
		t.setUp(&b.Setup)
		t.label(b.Labels)
	case *eventlog.AgentChanged:
		t.setUp(&b.Setup)
		t.addEvent(t.runSpan())
	case *eventlog.Labelled:
		t.label(b.Labels)
	case *eventlog.HandedOver:
		t.parentCall = b.Call
	case *eventlog.Bounded:
		if n := len(b.Bounds); n > 0 {
			t.root, t.rootBegan = b.Bounds[n-1].Session, b.Bounds[n-1].Began
		}
	case *eventlog.Forked:
		t.forkOf, t.root, t.rootBegan, t.parentCall = b.Parent, t.session, t.now, ""
		t.run, t.chat, t.calls = nil, nil, nil
	case *eventlog.UserSpoke:
		if !t.answersOwnCall(b) { // The answer to a question is that call's result.
			t.addInput(eventlog.RoleUser, b.Content)
		}
	case *eventlog.ContextAdded:
		t.addInput(b.Role, b.Content)
	case *eventlog.TurnBegan:
		t.messages.beginTurn()
	case *eventlog.UsageReported:
		t.usageReported(b)
	case *eventlog.Ended:
		t.endRun(b)
	}
}

func (t *tracer) setUp(s *eventlog.Setup) {
	t.setup = setup{
		model: model{s.Model, s.Provider, s.Settings}, fallback: model{s.Fallback, s.FallbackProvider, s.FallbackSettings},
		reviewer: model{s.Reviewer, s.ReviewerProvider, s.ReviewerSettings}, prompt: t.quote(s.Prompt, maxTextBytes), program: s.Program,
	}
	t.onFallback = false
	for _, tool := range s.Tools {
		t.setup.tools = append(t.setup.tools, tool.Name)
	}
}

func (t *tracer) label(labels map[string]string) {
	for _, key := range sorting.Keys(labels) {
		value := truncate(labels[key], maxNameBytes)
		key = truncate(key, maxNameBytes)
		if delete(t.labels, key); value != "" && len(t.labels) < maxLabels {
			t.labels[key] = value
		}
	}
}

// unfinished returns the spans that are open, as far as they have come. The tracer is then of no more use.
func (t *tracer) unfinished() []*span {
	t.emitted = emitted{}
	if t.chat != nil && t.chat.Result == timeline.Unanswered {
		t.chat.set(flag(keyUnfinished, true))
		t.run.spend.Interrupted++
	}
	t.settleChat()
	for _, c := range t.calls {
		if !c.Finished() {
			c.set(flag(keyUnfinished, true))
			t.finishCall(c, 0)
		}
	}
	if t.run != nil {
		t.run.set(flag(keyUnfinished, true))
		t.finishRun()
	}
	return t.emitted.spans
}
