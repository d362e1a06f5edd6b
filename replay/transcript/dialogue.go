package transcript

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// dialogue is a whole session as other formats tell one: all that was said, including what later left the context.
type dialogue struct {
	state   *fold.State
	tools   []eventlog.ToolDef // all that the agent ever had
	entries []entry
}

// entry is a message, a committed reply with its calls, or a compaction.
type entry struct {
	seq      uint64
	at       eventlog.Time
	role     eventlog.Role
	content  eventlog.Content
	injected bool

	reply     *eventlog.ModelReplied
	aside     bool
	calls     []exchange
	compacted *eventlog.Compacted
}

// exchange is a call, under an id that is unique in its session, and its outcome if it has one yet.
type exchange struct {
	eventlog.ToolCall
	outcome eventlog.Outcome
	result  eventlog.Content
}

// listener follows a fold, and notes what enters the context.
type listener struct {
	dialogue
	times     []eventlog.Time // of each event
	waiting   []entry         // for the turn under way to end
	taken     map[uint64]bool // the events whose messages have been noted
	looked    int             // how much of the context has been searched for more
	prompt    string
	aside     bool
	candidate eventlog.Time // when the latest reply came
	usedIDs   map[string]bool
}

func dialogueOf(session string, records iter.Seq2[eventlog.Record, error]) (*dialogue, error) {
	l := listener{dialogue: dialogue{state: fold.New(session)}, taken: map[uint64]bool{}, usedIDs: map[string]bool{}}
	for e, err := range eventlog.Events(records) {
		if err == nil {
			err = l.follow(e)
		}
		if err != nil {
			return nil, err
		}
	}
	l.takeResults()
	l.flush()
	return &l.dialogue, nil
}

func (l *listener) follow(e eventlog.Event) error {
	switch e.Body.(type) { // these take away what is to be noted
	case *eventlog.Compacted, *eventlog.Clipped:
		l.takeTold()
		l.looked = 0
	case *eventlog.TurnEnded:
		l.takeResults()
	}
	repeated, reply := l.state.Keyed(e.Key) > 0, l.state.Reply()
	l.times = append(l.times, e.At)
	if err := cmp.Or(l.state.Apply(e), l.state.Understood()); err != nil || repeated {
		return err
	}
	if l.state.Reply() != reply {
		l.candidate = e.At
	}
	switch b := e.Body.(type) {
	case *eventlog.Started:
		l.prompt, l.tools = b.Prompt, slices.Clone(b.Tools)
	case *eventlog.AgentChanged:
		l.changed(e, &b.Setup)
	case *eventlog.UserSpoke:
		l.wait(e, entry{role: eventlog.RoleUser, content: b.Content})
	case *eventlog.ContextAdded:
		l.taken[e.Seq] = true
		l.wait(e, entry{role: b.Role, content: b.Content, injected: true})
	case *eventlog.Compacted:
		l.wait(e, entry{compacted: b})
	case *eventlog.Noted:
		if b.Cut { // with a method, it is not taken to have replaced the whole history
			l.wait(e, entry{compacted: &eventlog.Compacted{Method: eventlog.MethodDrop, Why: b.Content.Text()}})
		}
	case *eventlog.TurnBegan:
		l.aside = b.Aside
		l.flush()
	case *eventlog.ReplyCommitted:
		l.committed()
	}
	return nil
}

func (l *listener) wait(e eventlog.Event, said entry) {
	said.seq, said.at = e.Seq, e.At
	l.waiting = append(l.waiting, said)
}

func (l *listener) changed(e eventlog.Event, setup *eventlog.Setup) {
	if setup.Prompt != l.prompt && setup.Prompt != "" {
		l.wait(e, entry{role: eventlog.RoleSystem, content: eventlog.Text(setup.Prompt), injected: true})
	}
	l.prompt = setup.Prompt
	for _, def := range setup.Tools {
		if !slices.ContainsFunc(l.tools, func(had eventlog.ToolDef) bool { return had.Name == def.Name }) {
			l.tools = append(l.tools, def)
		}
	}
}

// takeTold asks the fold for the runtime's own messages, since it alone knows which events have any.
func (l *listener) takeTold() {
	messages, entries := l.state.Context()
	before := len(l.waiting)
	for i := l.looked; i < len(entries); i++ {
		if seq := entries[i].Seq; entries[i].Kind == fold.KindTold && !l.taken[seq] {
			l.waiting = append(l.waiting, entry{seq: seq, at: l.times[seq-1], role: messages[i].Role, content: messages[i].Content, injected: true})
		}
	}
	for _, told := range l.waiting[before:] { // one event may have several
		l.taken[told.seq] = true
	}
	l.looked = len(entries)
}

func (l *listener) flush() {
	l.takeTold()
	slices.SortStableFunc(l.waiting, func(a, b entry) int { return cmp.Compare(a.seq, b.seq) })
	l.entries, l.waiting = append(l.entries, l.waiting...), nil
}

func (l *listener) committed() {
	reply := l.state.Reply()
	turn := entry{at: l.candidate, role: eventlog.RoleAssistant, content: reply.Content, reply: reply, aside: l.aside}
	for _, c := range l.state.Batch() {
		if c.ProviderID != "" && !l.usedIDs[c.ProviderID] {
			c.ID = c.ProviderID
		}
		for l.usedIDs[c.ID] { // an earlier export made a provider's id of one of ours
			c.ID += "_"
		}
		l.usedIDs[c.ID] = true
		turn.calls = append(turn.calls, exchange{ToolCall: c.ToolCall})
	}
	l.entries = append(l.entries, turn)
}

// takeResults has them as the model was first to see them, before any clip.
func (l *listener) takeResults() {
	for i, c := range l.state.Batch() {
		if c.Stage == fold.StageClosed {
			made := &l.entries[len(l.entries)-1].calls[i]
			made.outcome, made.result = c.Outcome, slices.Concat(c.Result, c.Edited, c.Reminders)
		}
	}
}

func (d *dialogue) provenance() provenance {
	start := d.state.Started()
	p := provenance{Session: d.state.Session(), Parent: start.Parent, Labels: d.state.Labels(), Folder: d.state.Folder()}
	p.Children = d.state.ChildIDs()
	reads := map[string]bool{}
	if start.Origin != nil {
		p.HiddenCalls = start.Origin.HiddenCalls || start.Origin.MissingContent // Other formats cannot say that arguments are missing.
		for _, name := range start.Origin.Reads {
			reads[name] = true
		}
	}
	for _, def := range d.tools {
		if def.Effect == eventlog.EffectRead {
			reads[def.Name] = true
		}
	}
	p.Reads = slices.Sorted(maps.Keys(reads))
	return p
}

func reasoningOf(content eventlog.Content) string {
	var thoughts eventlog.Content
	for _, b := range content {
		if b.Reasoning != nil {
			thoughts = append(thoughts, eventlog.Text(b.Reasoning.Text)...)
		}
	}
	return thoughts.Text()
}
