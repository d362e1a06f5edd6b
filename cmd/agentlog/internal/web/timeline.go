package web

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
)

const (
	excerptRunes = 3000
	// maxItemsInTurn cuts off a turn that kept failing. It leaves room for all the calls that one reply can have.
	maxItemsInTurn = fold.MaxCalls + 100
)

// excerpt is the beginning of a text, with a link to the whole event if the text is longer.
type excerpt struct{ Text, FullLink string }

func excerptOf(text, session string, seq uint64) excerpt {
	e := excerpt{Text: fmt.Sprintf("%.*s", excerptRunes, text)}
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
	Request  string // a link to the request, if the model was asked
	Findings []replay.Finding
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
}

type call struct {
	Tool             string
	Arguments        []argument
	Notes            []note
	Stage            screen.Span
	Results          []note
	Child            string
	Subagents        []sessionview.Subagent // the children of an imported call
	Took             string
	Edited           bool
	digest           string
	started          eventlog.Time
	closed, approved bool
}

type argument struct {
	Name string
	excerpt
}

// timeline turns events into blocks for the page. It must be given the events from the start of a turn.
type timeline struct {
	session string
	wording *sessionview.Live
	blocks  []*turnBlock
	reply   *reply
	request int
	calls   map[string]*call

	subagents *sessionview.Subagents
}

func (t *timeline) turn() *turnBlock { return t.blocks[len(t.blocks)-1] }

func (t *timeline) put(i *item) {
	if turn := t.turn(); len(turn.Items) < maxItemsInTurn {
		turn.Items = append(turn.Items, i)
	} else {
		turn.Omitted++
	}
}

func (t *timeline) add(e eventlog.Event) {
	t.subagents.Follow(e)
	switch b := e.Body.(type) {
	case *eventlog.ModelAsked:
		t.request, t.reply = b.Request, nil
		t.turn().At = e.At
	case *eventlog.ModelReplied:
		t.putNotes(e.Seq, t.wording.LeftOut(b))
		t.replied(e.Seq, b)
	case *eventlog.ReplyCommitted:
		t.committed(e.Seq, b)
	case *eventlog.Amended:
		for _, c := range t.calls {
			c.approved = c.approved && !b.Revokes
		}
		t.notes(e)
	case *eventlog.ReplyRejected:
		if t.reply != nil {
			t.reply.Status, t.reply = "rejected", nil
		}
		t.notes(e)
	default:
		if c := t.calls[callIn(b)]; c != nil {
			t.toCall(c, e)
		} else {
			t.notes(e)
		}
	}
}

func (t *timeline) notes(e eventlog.Event) { t.putNotes(e.Seq, t.wording.Event(e)) }

func (t *timeline) putNotes(seq uint64, words *screen.Page) {
	for _, n := range t.toNotes(seq, words) {
		t.put(&item{Seq: seq, Note: &n})
	}
}

func (t *timeline) toNotes(seq uint64, words *screen.Page) (notes []note) {
	for _, b := range words.Blocks {
		notes = append(notes, note{b.Entry.Label, excerptOf(b.Entry.Text, t.session, seq)})
	}
	return notes
}

func (t *timeline) replied(seq uint64, b *eventlog.ModelReplied) {
	var said eventlog.Content
	var thoughts []string
	for _, block := range b.Content {
		if block.Reasoning != nil && block.Reasoning.Text != "" {
			thoughts = append(thoughts, block.Reasoning.Text)
		} else if block.Call == nil {
			said = append(said, block)
		}
	}
	r := &reply{
		Status: "never committed", Text: excerptOf(sessionview.PlainText(said), t.session, seq),
		Thinking: excerptOf(strings.Join(thoughts, "\n"), t.session, seq),
	}
	for _, made := range b.Content.Calls() {
		c := &call{Tool: made.Tool, Stage: screen.Quiet("not run"), Arguments: t.arguments(made.Args, seq), digest: made.Digest()}
		r.Proposed = append(r.Proposed, c)
	}
	t.put(&item{Seq: seq, Reply: r})
	switch {
	case t.wording.InAuxCall():
		r.Status = "for the runtime"
	case b.Request == t.request && t.reply == nil:
		t.reply = r
		if b.Usage != nil {
			t.turn().Usage = view.TokensText(projector.Spend{Usage: b.Usage})
		}
	}
}

func (t *timeline) arguments(args string, seq uint64) (all []argument) {
	for _, arg := range sessionview.Arguments(args) {
		all = append(all, argument{arg[0], excerptOf(arg[1], t.session, seq)})
	}
	return all
}

func (t *timeline) committed(seq uint64, b *eventlog.ReplyCommitted) {
	r := t.reply
	if r == nil || len(r.Proposed) != len(b.Calls) { // This can happen only after an unknown event of a later release.
		return
	}
	t.calls = map[string]*call{}
	for i, c := range r.Proposed {
		t.calls[b.Calls[i]], c.Stage = c, screen.Quiet("not started")
		c.Subagents = t.subagents.Of(b.Calls[i])
		t.put(&item{Seq: seq, Call: c})
	}
	r.Status, r.Committed, r.Proposed, t.reply = "committed", true, nil, nil
}

// toCall applies an event to the call that it is about.
func (t *timeline) toCall(c *call, e eventlog.Event) {
	notes, stage := t.toNotes(e.Seq, t.wording.Event(e)), c.Stage
	switch b := e.Body.(type) {
	case *eventlog.Ruled:
		switch {
		case b.Verdict == eventlog.VerdictAsk && (!c.approved || b.Again):
			stage = screen.Caution("waits for approval")
		case b.Verdict == eventlog.VerdictAllow:
			if stage = screen.Quiet("not started"); b.Control != "" {
				notes = []note{{screen.Quiet(string(b.Verdict)), excerpt{Text: b.Control}}}
			}
		case b.Closes():
			c.close(eventlog.OutcomeNotRun, 0, nil)
		}
	case *eventlog.CallHeld:
		stage = screen.Caution("waits for approval")
	case *eventlog.ApprovalGiven:
		if stage, c.approved = screen.Quiet("answered"), b.Granted; b.Granted && b.Args != "" && b.Digest == c.digest && !c.closed {
			c.Arguments, c.Edited, c.digest = t.arguments(b.Args, e.Seq), true, eventlog.ToolCall{Tool: c.Tool, Args: b.Args}.Digest()
		}
	case *eventlog.DoubtResolved, *eventlog.CallCleared:
		stage = screen.Quiet("answered")
	case *eventlog.CallStarted:
		stage, c.started, c.Child, notes = screen.Name("started"), e.At, b.Child, nil
	case *eventlog.CallDoubted:
		stage = screen.Caution("in doubt")
	case *eventlog.ToolReturned:
		if !b.InDoubt {
			c.close(b.Outcome, e.At, notes)
			return
		}
	case *eventlog.CallClosed:
		c.close(b.Outcome, 0, notes)
		return
	}
	if c.Notes = append(c.Notes, notes...); !c.closed {
		c.Stage = stage
	}
}

// close records the call's outcome. A result that comes after the first is marked, since the model never saw it.
func (c *call) close(outcome eventlog.Outcome, at eventlog.Time, results []note) {
	for _, r := range results {
		if r.Label = screen.Quiet("result"); c.closed {
			r.Label = screen.Caution("too late")
		}
		c.Results = append(c.Results, r)
	}
	if c.closed {
		return
	}
	if c.closed, c.Stage = true, screen.Bad(strings.ReplaceAll(string(outcome), "_", " ")); outcome == eventlog.OutcomeOK {
		c.Stage = screen.Good("ok")
	}
	if took := at.Sub(c.started).Duration().Round(time.Millisecond); c.started != 0 && at != 0 && took > 0 {
		c.Took = took.String()
	}
}

// callIn returns the id of the call that an event is about, or "".
func callIn(body eventlog.Body) string {
	switch b := body.(type) {
	case *eventlog.Ruled:
		return b.Call
	case *eventlog.CallHeld:
		return b.Call
	case *eventlog.CallCleared:
		return b.Call
	case *eventlog.CallDeferred:
		return b.Call
	case *eventlog.ApprovalGiven:
		return b.Call
	case *eventlog.CallStarted:
		return b.Call
	case *eventlog.CallDoubted:
		return b.Call
	case *eventlog.DoubtResolved:
		return b.Call
	case *eventlog.ToolReturned:
		return b.Call
	case *eventlog.CallClosed:
		return b.Call
	case *eventlog.Checked:
		return b.Call
	case *eventlog.ChildReported:
		return b.Call
	}
	return ""
}
