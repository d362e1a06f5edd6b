package export

import (
	"cmp"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// Dialogue is a whole session as other formats record one: all that was said, including what later left the model's
// context.
type Dialogue struct {
	State   *fold.State
	Tools   []eventlog.ToolDef // all that the agent ever had
	Entries []Entry
}

// Entry is a message, a committed reply with its calls, or a compaction.
type Entry struct {
	seq      uint64
	At       eventlog.Time
	Role     eventlog.Role
	Content  eventlog.Content
	Injected bool
	By       string // who sent a user's message, if that is recorded

	Reply     *eventlog.ModelReplied
	Aside     bool
	Calls     []Call
	Compacted *eventlog.Compacted
}

// Call is a tool call under an id that is unique in its session, with its outcome if it has one yet.
type Call struct {
	eventlog.ToolCall
	Outcome eventlog.Outcome
	Result  eventlog.Content

	paired *timeline.Call
}

// collector follows a session's timeline, and collects what enters the model's context.
type collector struct {
	Dialogue
	reader   *timeline.Reader
	times    []eventlog.Time // of each event
	held     []Entry         // entries that wait for the current turn to end
	taken    map[uint64]bool // the events whose messages have been noted
	searched int             // how much of the context has been searched for the runtime's messages
	auxBegan uint64          // the event that began the latest auxiliary call
	prompt   string
	usedIDs  map[string]bool
}

// Read folds a session's records into a dialogue.
func Read(session string, records iter.Seq2[eventlog.Record, error]) (*Dialogue, error) {
	reader := timeline.NewReader(session)
	l := collector{Dialogue: Dialogue{State: reader.State}, reader: reader, taken: map[uint64]bool{}, usedIDs: map[string]bool{}}
	for e, err := range eventlog.Events(records) {
		if err == nil {
			err = l.follow(e)
		}
		if err != nil {
			return nil, err
		}
	}
	l.flush()
	l.fillResults()
	return &l.Dialogue, nil
}

func (l *collector) follow(e eventlog.Event) error {
	switch e.Body.(type) { // These events remove from the state what has yet to be collected.
	case *eventlog.Compacted, *eventlog.Clipped, *eventlog.HistoryEdited:
		l.takeRuntimeMessages()
		l.searched = 0
	}
	l.times = append(l.times, e.At)
	step, err := l.reader.Add(e)
	if err != nil || step.Repeat {
		return err
	}
	switch b := e.Body.(type) {
	case *eventlog.Started:
		l.prompt, l.Tools = b.Prompt, slices.Clone(b.Tools)
	case *eventlog.AgentChanged:
		l.changed(e, &b.Setup)
	case *eventlog.UserSpoke:
		if c := step.Call; c == nil || c.Completion == nil || c.Completion.Source != e.Seq { // An answer is its question's result.
			l.hold(e, Entry{Role: eventlog.RoleUser, Content: b.Content, By: b.By})
		}
	case *eventlog.AuxCallBegan:
		l.auxBegan = e.Seq
	case *eventlog.InterimReplied: // It comes before whatever the user has said since it was asked for.
		l.held = append(l.held, Entry{seq: l.auxBegan, At: e.At, Role: eventlog.RoleAssistant, Content: eventlog.Text(b.Text), Reply: step.Attempt.Reply})
	case *eventlog.ContextAdded:
		l.taken[e.Seq] = true
		l.hold(e, Entry{Role: b.Role, Content: b.Content, Injected: true})
	case *eventlog.Compacted:
		l.hold(e, Entry{Compacted: b})
	case *eventlog.HistoryEdited:
		l.edited(e, b)
	case *eventlog.Noted:
		if b.Cut { // The method keeps it from being read as a replacement of the whole history.
			l.hold(e, Entry{Compacted: &eventlog.Compacted{Method: eventlog.MethodDrop, Why: b.Content.Text()}})
		}
	case *eventlog.TurnBegan:
		l.flush()
	case *eventlog.ReplyCommitted:
		l.committed(step.Attempt)
	case *eventlog.ReplyExtended:
		l.extended(b, step.Added)
	}
	return nil
}

// hold keeps an entry until the next turn begins, so that it does not come between a reply and its results.
func (l *collector) hold(e eventlog.Event, said Entry) {
	said.seq, said.At = e.Seq, e.At
	l.held = append(l.held, said)
}

// edited holds what another program put into its history as context, since no reply among that was observed.
func (l *collector) edited(e eventlog.Event, b *eventlog.HistoryEdited) {
	if l.taken[e.Seq] = true; b.Dropped > 0 {
		l.hold(e, Entry{Compacted: &eventlog.Compacted{Method: eventlog.MethodDrop, Why: "The program edited its history."}})
	}
	for _, piece := range b.Pieces {
		if m := piece.Message; m != nil {
			role := m.Role
			if role == eventlog.RoleTool {
				role = eventlog.RoleUser
			}
			l.hold(e, Entry{Role: role, Content: chatmsg.AsContext(m.Content), Injected: true})
		}
	}
}

func (l *collector) changed(e eventlog.Event, setup *eventlog.Setup) {
	if setup.Prompt != l.prompt && setup.Prompt != "" {
		l.hold(e, Entry{Role: eventlog.RoleSystem, Content: eventlog.Text(setup.Prompt), Injected: true})
	}
	l.prompt = setup.Prompt
	for _, def := range setup.Tools {
		if !slices.ContainsFunc(l.Tools, func(had eventlog.ToolDef) bool { return had.Name == def.Name }) {
			l.Tools = append(l.Tools, def)
		}
	}
}

// takeRuntimeMessages collects the messages that the runtime itself gave the model. Only the fold knows which events
// produce any.
func (l *collector) takeRuntimeMessages() {
	messages, entries := l.State.Context()
	before := len(l.held)
	for i := l.searched; i < len(entries); i++ {
		if seq := entries[i].Seq; entries[i].Kind == fold.KindRuntime && !l.taken[seq] {
			l.held = append(l.held, Entry{seq: seq, At: l.times[seq-1], Role: messages[i].Role, Content: messages[i].Content, Injected: true})
		}
	}
	for _, told := range l.held[before:] { // one event may have several
		l.taken[told.seq] = true
	}
	l.searched = len(entries)
}

func (l *collector) flush() {
	l.takeRuntimeMessages()
	sorting.Stable(l.held, func(a, b Entry) int { return cmp.Compare(a.seq, b.seq) })
	l.Entries, l.held = append(l.Entries, l.held...), nil
}

func (l *collector) committed(a *timeline.Attempt) {
	turn := Entry{At: a.RepliedAt, Role: eventlog.RoleAssistant, Content: a.Reply.Content, Reply: a.Reply, Aside: a.Aside}
	l.addCalls(&turn, a.Calls)
	l.Entries = append(l.Entries, turn)
}

// extended adds to the latest reply of a guarded session.
func (l *collector) extended(b *eventlog.ReplyExtended, added []*timeline.Call) {
	for i := len(l.Entries) - 1; i >= 0; i-- {
		if turn := &l.Entries[i]; turn.Reply != nil && turn.Reply.Request == b.More.Request {
			turn.Reply = fold.Extended(turn.Reply, b)
			turn.Content = turn.Reply.Content
			l.addCalls(turn, added)
			return
		}
	}
}

func (l *collector) addCalls(turn *Entry, calls []*timeline.Call) {
	for _, paired := range calls {
		c := Call{ToolCall: paired.ToolCall, paired: paired}
		if c.ProviderID != "" && !l.usedIDs[c.ProviderID] {
			c.ID = c.ProviderID
		}
		for l.usedIDs[c.ID] { // An earlier export may have turned one of our ids into a provider's.
			c.ID += "_"
		}
		l.usedIDs[c.ID] = true
		turn.Calls = append(turn.Calls, c)
	}
}

// fillResults gives each finished call its result as the model first saw it, before any clipping.
func (l *collector) fillResults() {
	for _, entry := range l.Entries {
		for i, c := range entry.Calls {
			if p := c.paired; p.Finished() {
				entry.Calls[i].Outcome, entry.Calls[i].Result = p.Outcome, slices.Concat(p.Result, p.Edited, p.Reminders)
			}
		}
	}
}

// Provenance returns what an export must record for the session to be read back.
func (d *Dialogue) Provenance() convo.Provenance {
	start := d.State.Started()
	p := convo.Provenance{Session: d.State.Session(), Parent: start.Parent, Labels: d.State.Labels(), Folder: d.State.Folder()}
	p.Children = d.State.ChildIDs()
	reads := map[string]bool{}
	if start.Origin != nil {
		p.HiddenCalls = start.Origin.HiddenCalls || start.Origin.MissingContent // Other formats cannot say that arguments are missing.
		for _, name := range start.Origin.Reads {
			reads[name] = true
		}
	}
	for _, def := range d.Tools {
		if def.Effect == eventlog.EffectRead {
			reads[def.Name] = true
		}
	}
	p.Reads = sorting.Keys(reads)
	return p
}

// ReasoningOf returns the text of a reply's reasoning.
func ReasoningOf(content eventlog.Content) string {
	var thoughts eventlog.Content
	for _, b := range content {
		if b.Reasoning != nil {
			thoughts = append(thoughts, eventlog.Text(b.Reasoning.Text)...)
		}
	}
	return thoughts.Text()
}
