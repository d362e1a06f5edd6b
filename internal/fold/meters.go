package fold

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Spend adds up what replies are known to have used, and counts those for which it is not known.
type Spend struct {
	// Usage is nil until a reply reports some. It is a lower bound if Unmetered is not zero.
	Usage     *eventlog.Usage `json:"usage,omitzero"`
	Unmetered int             `json:"unmetered,omitzero"`
	// Cost and Unpriced are the same for money.
	Cost     *eventlog.Money `json:"cost,omitzero"`
	Unpriced int             `json:"unpriced,omitzero"`
	// Interrupted counts the model calls that broke off. They may have cost more than was reported.
	Interrupted int `json:"interrupted,omitzero"`
}

// Plus returns the sum of two spends.
func (s Spend) Plus(t Spend) Spend {
	return Spend{
		Usage: addKnown(s.Usage, t.Usage, eventlog.Usage.Plus), Unmetered: s.Unmetered + t.Unmetered,
		Cost: addKnown(s.Cost, t.Cost, func(a, b eventlog.Money) eventlog.Money { return a + b }), Unpriced: s.Unpriced + t.Unpriced,
		Interrupted: s.Interrupted + t.Interrupted,
	}
}

func addKnown[T any](a, b *T, plus func(T, T) T) *T {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(plus(*a, *b))
}

func spendOf(usage *eventlog.Usage, cost *eventlog.Money) Spend {
	s := Spend{Usage: usage, Cost: cost}
	if s.Usage == nil {
		s.Unmetered = 1
	}
	if s.Cost == nil {
		s.Unpriced = 1
	}
	return s
}

// cover replaces the sums with totals that stand for every reply so far.
func (s *Spend) cover(totals *eventlog.UsageReported) {
	if totals.Usage != nil {
		s.Usage, s.Unmetered = totals.Usage, 0
	}
	if totals.Cost != nil {
		s.Cost, s.Unpriced = totals.Cost, 0
	}
}

type clock struct {
	First, Last eventlog.Time // of those that are known
	Now         eventlog.Time
	Mark        eventlog.Time // up to which the work in flight is counted
	Worked      eventlog.Time
	Untimed     bool
}

// tick never goes back, whatever the clock of the machine that appended the event said.
func (c *clock) tick(at eventlog.Time) {
	if at <= 0 {
		c.Now = 0
		return
	}
	c.Last = max(c.Last, at)
	c.Now, c.First = c.Last, cmp.Or(c.First, at)
}

func (c *clock) startWork() { c.Mark = c.Now }

func (c *clock) countWork() {
	if c.Now == 0 || c.Mark == 0 {
		c.Untimed = true
	} else {
		c.Worked += c.Now - c.Mark
	}
	c.Mark = c.Now
}

// Tally counts each control's rulings, other than plain allows. It stands apart from the rest of
// the state so that a backtest can keep one for rulings that were never recorded.
type Tally struct {
	Ever         map[string]int
	SinceMessage map[string]int
	// Last is the turns that had been taken when each control last ruled.
	Last map[string]int
	// LastCall is the call that each control last ruled on, or empty if that was a turn.
	LastCall map[string]string
	// Spared is the tokens by which a backtest's context would be shorter than the recorded one.
	Spared int
}

// Apply counts a ruling that comes after so many turns, or notes a user message or a fork. It ignores other events.
func (t *Tally) Apply(body eventlog.Body, turns int) {
	switch b := body.(type) {
	case *eventlog.UserSpoke:
		t.SinceMessage = nil
	case *eventlog.Forked: // its budgets start again, and so do their warnings
		t.Ever = nil
	case *eventlog.Ruled:
		if b.Verdict != eventlog.VerdictAllow {
			put(&t.Ever, b.Control, t.Ever[b.Control]+1)
			put(&t.SinceMessage, b.Control, t.SinceMessage[b.Control]+1)
			put(&t.Last, b.Control, turns)
			put(&t.LastCall, b.Control, b.Call)
		}
	}
}

func addCharge(sum, c *eventlog.Charge, times int) {
	sum.Turns, sum.ModelCalls, sum.ToolCalls = sum.Turns+times*c.Turns, sum.ModelCalls+times*c.ModelCalls, sum.ToolCalls+times*c.ToolCalls
	sum.Children, sum.Unmetered = sum.Children+times*c.Children, sum.Unmetered+times*c.Unmetered
	for _, used := range c.Usage {
		addUsage(&sum.Usage, used, int64(times))
	}
}

// addUsage keeps the models in order, so that equal sums are the same bytes.
func addUsage(sums *[]eventlog.ModelUsage, used eventlog.ModelUsage, times int64) {
	i, found := slices.BinarySearchFunc(*sums, used.Model, func(m eventlog.ModelUsage, model string) int { return cmp.Compare(m.Model, model) })
	if !found {
		*sums = slices.Insert(*sums, i, eventlog.ModelUsage{Model: used.Model})
	}
	sum := &(*sums)[i]
	sum.Usage, sum.Long, sum.Listing = sum.Plus(used.Times(times)), addLong(sum.Long, used.Long, times), cmp.Or(sum.Listing, used.Listing)
}

// Charged is all that the session's budgets are charged with: its own use, unless it is a program's,
// its descendants', and what the calls that broke off are presumed to have used.
func (s *State) Charged() (sum eventlog.Charge) {
	f := &s.f
	sum.Children = len(f.Children.Order)
	addCharge(&sum, &f.Children.Spent, 1)
	if f.Setup.Program {
		return sum
	}
	calls := f.Counts.ModelCalls - f.Refusals
	addCharge(&sum, &eventlog.Charge{Turns: f.Counts.Turns, ModelCalls: calls, ToolCalls: f.Counts.ToolCalls, Unmetered: f.Spend.Unmetered}, 1)
	for _, used := range f.ByModel {
		used.Listing = s.Listing(used.Model)
		addUsage(&sum.Usage, used, 1)
	}
	for model, usage := range f.Presumed {
		if usage.Total() > 0 {
			model = cmp.Or(model, f.Setup.Model)
			addUsage(&sum.Usage, eventlog.ModelUsage{Model: model, Usage: usage, Listing: s.Listing(model)}, 1)
		}
	}
	return sum
}
