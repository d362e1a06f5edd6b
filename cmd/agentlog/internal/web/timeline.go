package web

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

const (
	excerptRunes = 3000
	// latestReplyRunes is as much as the script shows of a reply while it is being written.
	latestReplyRunes = 200_000
	// maxItemsInTurn cuts off a turn that kept failing. It leaves room for all the calls that one reply can have.
	maxItemsInTurn = fold.MaxCalls + 100
)

// excerpt is the beginning of a text, with a link to the whole event if the text is longer.
type excerpt struct{ Text, FullLink string }

func excerptOf(text, session string, seq uint64) excerpt {
	return cut(text, excerptRunes, session, seq)
}

func cut(text string, runes int, session string, seq uint64) excerpt {
	e := excerpt{Text: fmt.Sprintf("%.*s", runes, text)}
	if len(e.Text) < len(text) {
		e.FullLink = eventPath(session, seq)
	}
	return e
}

// turnBlock is one turn of the timeline.
type turnBlock struct {
	Number   int
	At       eventlog.Time
	Usage    string
	Request  string          // a link to the request, if the model was asked
	Findings []markedFinding // those that are not about one of its calls
	Items    []*item
	Omitted  int
}

// item is one entry of a turn. Exactly one of Note, Reply and Call is set.
type item struct {
	Seq   uint64
	Note  *note
	Reply *reply
	Call  *call
}

// note is an event in the words that the terminal uses.
type note struct {
	Label screen.Span
	excerpt
}

// IsMessage reports whether the note is a message from the user.
func (n *note) IsMessage() bool { return n.Label.Text == "user" }

// reply is a model's output. Only a committed one has entered the history, and has had its calls judged.
type reply struct {
	Status         string
	Committed      bool
	Text, Thinking excerpt
	// Proposed has the reply's calls until it is committed. They then become items of their own.
	Proposed []*call
	// Latest is set if Text is shown whole, as it was while it was being written.
	Latest bool
	said   string
}

type call struct {
	id        string
	Findings  []markedFinding
	Tool      string
	Arguments []argument
	Notes     []note
	Stage     screen.Span
	Results   []note
	Child     string
	Subagents []sessionview.Subagent // the children of an imported call
	Took      string
	Edited    bool
}

type argument struct {
	Name string
	excerpt
}

// blockBuilder turns events into blocks for the page. It must be given the events from the start of a turn.
type blockBuilder struct {
	session   string
	timeline  timeline.Timeline
	wording   *sessionview.Live
	subagents *sessionview.Subagents
	blocks    []*turnBlock

	// These are the parts of the blocks that later steps may still change.
	attempt *timeline.Attempt // the latest
	reply   *reply            // that attempt's, until it is committed or rejected
	calls   map[*timeline.Call]*call
}

func (t *blockBuilder) turn() *turnBlock { return t.blocks[len(t.blocks)-1] }

func (t *blockBuilder) put(i *item) {
	if turn := t.turn(); len(turn.Items) < maxItemsInTurn {
		turn.Items = append(turn.Items, i)
	} else {
		turn.Omitted++
	}
}

func (t *blockBuilder) add(e eventlog.Event) {
	step := t.timeline.Add(e)
	t.subagents.Follow(&step)
	switch b := e.Body.(type) {
	case *eventlog.ModelAsked:
		t.attempt, t.reply = step.Attempt, nil
		if step.Purpose() != eventlog.PurposeInterim {
			t.turn().At = e.At
		}
	case *eventlog.ModelReplied:
		t.putNotes(e.Seq, t.wording.LeftOut(&step))
		t.replied(&step, b)
	case *eventlog.ReplyCommitted:
		t.committed(&step)
	case *eventlog.ReplyExtended:
		t.extended(&step, b)
	case *eventlog.ReplyRejected:
		if t.reply != nil {
			t.reply.Status, t.reply = "rejected", nil
		}
		t.putNotes(e.Seq, t.wording.Lines(&step))
	default:
		if c := t.calls[step.NamedCall()]; c != nil {
			t.toCall(c, &step)
		} else {
			t.putNotes(e.Seq, t.wording.Lines(&step))
		}
	}
}

func (t *blockBuilder) putNotes(seq uint64, words *screen.Page) {
	for _, n := range t.toNotes(seq, words) {
		t.put(&item{Seq: seq, Note: &n})
	}
}

func (t *blockBuilder) toNotes(seq uint64, words *screen.Page) (notes []note) {
	for _, b := range words.Blocks {
		notes = append(notes, note{b.Entry.Label, excerptOf(b.Entry.Text, t.session, seq)})
	}
	return notes
}

func (t *blockBuilder) replied(step *timeline.Step, b *eventlog.ModelReplied) {
	seq := step.Seq
	var said eventlog.Content
	var thoughts []string
	for _, block := range b.Content {
		if block.Reasoning != nil && block.Reasoning.Text != "" {
			thoughts = append(thoughts, block.Reasoning.Text)
		} else if block.Call == nil {
			said = append(said, block)
		}
	}
	text := sessionview.PlainText(said)
	r := &reply{
		Status: "never committed", Text: excerptOf(text, t.session, seq), said: text,
		Thinking: excerptOf(strings.Join(thoughts, "\n"), t.session, seq),
	}
	for _, made := range b.Content.Calls() {
		c := &call{Tool: made.Tool, Stage: screen.Quiet("not run"), Arguments: t.arguments(made.Args, seq)}
		r.Proposed = append(r.Proposed, c)
	}
	t.put(&item{Seq: seq, Reply: r})
	switch {
	case step.Purpose() == eventlog.PurposeInterim:
		r.Status = "while calls wait"
	case step.Purpose() != "":
		r.Status = "for the runtime"
	case step.Attempt != nil && step.Attempt == t.attempt && t.reply == nil:
		t.reply = r
		if b.Usage != nil {
			t.turn().Usage = view.TokensText(projector.Spend{Usage: b.Usage})
		}
	}
}

// expandLatest shows the whole of the model's latest text, since its end is what leads up to a call that waits. That is
// the last committed reply with any text, and a few that follow it, such as those given while calls wait.
func (t *blockBuilder) expandLatest() {
	room := 5
	for _, turn := range slices.Backward(t.blocks) {
		for _, item := range slices.Backward(turn.Items) {
			if r := item.Reply; r != nil && r.said != "" {
				r.Text, r.Latest = cut(r.said, latestReplyRunes, t.session, item.Seq), true
				if room--; r.Committed || room == 0 {
					return
				}
			}
		}
	}
}

func (t *blockBuilder) arguments(args string, seq uint64) (all []argument) {
	for _, arg := range sessionview.Arguments(args) {
		all = append(all, argument{arg[0], excerptOf(arg[1], t.session, seq)})
	}
	return all
}

func (t *blockBuilder) committed(step *timeline.Step) {
	r := t.reply
	if r == nil || step.Attempt == nil { // This can happen only after an unknown event of a later release.
		return
	}
	t.calls = map[*timeline.Call]*call{}
	for i, paired := range step.Attempt.Calls {
		c := r.Proposed[i]
		c.id = paired.ID
		t.calls[paired], c.Stage, c.Subagents = c, screen.Quiet("not started"), t.subagents.Of(paired.ID)
		t.put(&item{Seq: step.Seq, Call: c})
	}
	r.Status, r.Committed, r.Proposed, t.reply = "committed", true, nil, nil
}

// extended adds what a guarded session has learnt of a reply after it was committed.
func (t *blockBuilder) extended(step *timeline.Step, b *eventlog.ReplyExtended) {
	if text := b.More.Content.Text(); text != "" {
		t.put(&item{Seq: step.Seq, Reply: &reply{Status: "committed", Committed: true, Text: excerptOf(text, t.session, step.Seq), said: text}})
	}
	if b.More.Usage != nil && step.Attempt != nil {
		t.turn().Usage = view.TokensText(projector.Spend{Usage: b.More.Usage})
	}
	for _, added := range step.Added {
		c := &call{id: added.ID, Tool: added.Tool, Stage: screen.Quiet("not started"), Arguments: t.arguments(added.Args, step.Seq)}
		t.calls[added] = c
		t.put(&item{Seq: step.Seq, Call: c})
	}
}

// toCall shows a step at the call that it is about.
func (t *blockBuilder) toCall(c *call, step *timeline.Step) {
	notes := t.toNotes(step.Seq, t.wording.Lines(step))
	switch b := step.Body.(type) {
	case *eventlog.Ruled:
		if b.Verdict == eventlog.VerdictAllow && b.Control != "" {
			notes = []note{{screen.Quiet(string(b.Verdict)), excerpt{Text: b.Control}}}
		}
	case *eventlog.ApprovalGiven:
		if step.Moved() && b.Granted && b.Args != "" {
			c.Arguments, c.Edited = t.arguments(b.Args, step.Seq), true
		}
	case *eventlog.CallStarted:
		c.Child, notes = b.Child, nil
	case *eventlog.ToolReturned:
		if !b.InDoubt {
			c.addResults(step, notes)
			notes = nil
		}
		if step.Closes() {
			c.Took = durationText(step.Call.StartedAt, step.At)
		}
	case *eventlog.CallCompleted:
		if !b.Late && len(notes) > 1 { // The first note says who has completed the call.
			c.Results, notes = append(c.Results, notes[1:]...), notes[:1]
		}
	case *eventlog.CallClosed:
		c.addResults(step, notes)
		notes = nil
	}
	c.Notes = append(c.Notes, notes...)
	if badge, changes := stageBadge(step); changes {
		c.Stage = badge
	}
}

// addResults adds a step's results to the call. Those that do not close it are marked, since the model never saw them.
func (c *call) addResults(step *timeline.Step, results []note) {
	for _, r := range results {
		if r.Label = screen.Quiet("result"); !step.Closes() {
			r.Label = screen.Caution("too late")
		}
		c.Results = append(c.Results, r)
	}
}

// stageBadge words the stage that a step leaves its call in. It reports false if the call's badge stays as it was.
func stageBadge(step *timeline.Step) (badge screen.Span, changes bool) {
	c := step.NamedCall()
	switch {
	case c.Outcome == eventlog.OutcomeOK && step.Closes():
		return screen.Good("ok"), true
	case c.Finished():
		return screen.Bad(strings.ReplaceAll(string(c.Outcome), "_", " ")), step.Closes()
	}
	switch b := step.Body.(type) {
	case *eventlog.Ruled:
		if b.Verdict == eventlog.VerdictAllow {
			return screen.Quiet("not started"), true
		}
		return screen.Caution("waits for approval"), b.Verdict == eventlog.VerdictAsk && !c.Approved
	case *eventlog.CallHeld:
		return screen.Caution("waits for approval"), true
	case *eventlog.ApprovalGiven, *eventlog.DoubtResolved, *eventlog.CallCleared:
		return screen.Quiet("answered"), true
	case *eventlog.CallStarted:
		return screen.Name("started"), true
	case *eventlog.CallSuspended:
		return screen.Caution("waits"), step.Moved()
	case *eventlog.CallDoubted:
		return screen.Caution("in doubt"), true
	}
	return badge, false
}

// durationText says how long a call ran. It is empty if a time was not recorded, or if the duration rounds to nothing.
func durationText(start, end eventlog.Time) string {
	if took := end.Sub(start).Duration().Round(time.Millisecond); start != 0 && end != 0 && took > 0 {
		return took.String()
	}
	return ""
}
