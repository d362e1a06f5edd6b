package tally

import (
	"cmp"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Row is one reply of a model, or some other spending. It has no message text, so a reader can make one without
// decoding any. Such a reader must make the same rows as [Rows] does from the session's events.
type Row struct {
	// Turn is the reply's number among the session's turns, from 1. It is zero for other spending, such as a summary.
	Turn int `json:"turn,omitzero"`
	// Identity is [eventlog.ModelReplied.Identity].
	Identity []string `json:"identity,omitempty"`
	// At is the time of the reply's event, or zero if that is not known.
	At    eventlog.Time   `json:"at,omitzero"`
	Model string          `json:"model,omitzero"`
	Usage *eventlog.Usage `json:"usage,omitzero"`
	Cost  *eventlog.Money `json:"cost,omitzero"`
	// Passes is [eventlog.ModelReplied.Passes].
	Passes []eventlog.ModelUsage `json:"passes,omitempty"`
	// Tools names the tool of each call that the turn made, and FirstCall is the provider's id for the first call.
	Tools     []string `json:"tools,omitempty"`
	FirstCall string   `json:"first_call,omitzero"`
	// Remainder marks what a session's recorded totals hold beyond its replies.
	Remainder bool `json:"remainder,omitzero"`
	// Interrupted marks a model call that broke off.
	Interrupted bool `json:"interrupted,omitzero"`
	// From names the session that the runtime copied the row from when it made a fork.
	From string `json:"from,omitzero"`

	// Copy is set by [Settle] on a row that another session counts.
	Copy bool `json:"-"`
}

func (r *Row) spend() projector.Spend {
	spend := projector.Spend{Usage: r.Usage, Cost: r.Cost}
	if r.Interrupted {
		spend.Interrupted = 1
	}
	if r.Usage == nil && !r.Remainder && !r.Interrupted {
		spend.Unmetered = 1
	}
	if r.Cost == nil && (r.Usage != nil || spend.Unmetered > 0) {
		spend.Unpriced = 1
	}
	return spend
}

// Rows returns the rows of a session's events. With an error, it returns those that came before it.
func Rows(events iter.Seq2[eventlog.Event, error]) ([]Row, error) {
	var f Fold
	for e, err := range events {
		if err != nil {
			return f.Rows, err
		}
		f.Apply(e)
	}
	return f.Rows, nil
}

// Fold makes a session's rows, event by event. The zero value is ready for the first event.
type Fold struct {
	Rows []Row

	model    string // the session's, for a reply that names none
	turns    int
	awaited  int // the request whose reply may become a turn
	replyRow int // the index of that reply's row, once it has come
	reply    *eventlog.ModelReplied
}

// Apply takes the next event.
func (f *Fold) Apply(e eventlog.Event) {
	switch b := e.Body.(type) {
	case *eventlog.Started:
		f.model = b.Model
	case *eventlog.AgentChanged:
		f.model = b.Model
	case *eventlog.ModelAsked:
		f.awaited, f.reply = b.Request, nil
	case *eventlog.ModelReplied:
		if b.Request == f.awaited && f.reply == nil {
			f.reply, f.replyRow = b, len(f.Rows)
		}
		f.add(Row{Identity: b.Identity, At: e.At, Model: b.Model, Usage: b.Usage, Cost: b.Cost, Passes: b.Passes})
	case *eventlog.ModelFailed:
		if b.Usage != nil || b.Begun {
			f.add(Row{At: e.At, Model: b.Model, Usage: b.Usage, Cost: b.Cost, Interrupted: b.Begun})
		}
	case *eventlog.ReplyCommitted:
		f.commit()
	case *eventlog.ReplyExtended:
		f.extend(&b.More)
	case *eventlog.UsageReported:
		f.cover(b, e.At)
	case *eventlog.Forked:
		for i := range f.Rows {
			f.Rows[i].From = cmp.Or(f.Rows[i].From, b.Parent)
		}
	}
}

func (f *Fold) add(row Row) {
	row.Model = cmp.Or(row.Model, f.model)
	f.Rows = append(f.Rows, row)
}

func (f *Fold) commit() {
	if f.reply == nil {
		return
	}
	f.turns++
	row := &f.Rows[f.replyRow]
	row.Turn = f.turns
	for _, call := range f.reply.Content.Calls() {
		if row.Tools = append(row.Tools, call.Tool); len(row.Tools) == 1 {
			row.FirstCall = call.ProviderID
		}
	}
	f.reply = nil
}

// extend adds to the row of a guarded session's reply. Such a session has one request in each turn.
func (f *Fold) extend(more *eventlog.ModelReplied) {
	for i := len(f.Rows) - 1; i >= 0; i-- {
		row := &f.Rows[i]
		if row.Turn != more.Request {
			continue
		}
		if row.Model = cmp.Or(more.Model, row.Model); more.Usage != nil {
			row.Usage, row.Cost, row.Passes = more.Usage, more.Cost, more.Passes
		}
		if len(more.Identity) > 0 {
			row.Identity = more.Identity
		}
		for _, call := range more.Content.Calls() {
			row.Tools = append(row.Tools, call.Tool)
		}
		return
	}
}

// cover takes totals that cover every reply so far. Whatever they hold beyond those replies becomes a row.
func (f *Fold) cover(totals *eventlog.UsageReported, at eventlog.Time) {
	var sum projector.Spend
	rest := Row{Remainder: true, At: at}
	for i := range f.Rows {
		row := &f.Rows[i]
		if totals.Usage != nil {
			row.Usage = cmp.Or(row.Usage, new(eventlog.Usage))
		}
		if totals.Cost != nil {
			row.Cost = cmp.Or(row.Cost, new(eventlog.Money))
		}
		sum, rest.At, rest.Model = sum.Plus(row.spend()), max(rest.At, row.At), row.Model
	}
	if totals.Usage != nil {
		rest.Usage = new(totals.Usage.Beyond(*cmp.Or(sum.Usage, new(eventlog.Usage))))
	}
	if totals.Cost != nil {
		rest.Cost = new(max(*totals.Cost-*cmp.Or(sum.Cost, new(eventlog.Money)), 0))
	}
	f.add(rest)
}
