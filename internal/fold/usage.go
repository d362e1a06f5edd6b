package fold

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// Counts are what a session has used, besides tokens and time.
type Counts struct {
	Turns             int `json:"turns"` // committed replies
	TurnsSinceMessage int `json:"turns_since_message"`
	ModelCalls        int `json:"model_calls"` // times the model was asked, for whatever purpose, with or without a reply
	ToolCalls         int `json:"tool_calls"`  // calls that ran or may yet run
}

// Spend adds up what replies are known to have used, and counts the replies for which that is not known.
type Spend struct {
	// Usage is nil until a reply reports some. Unmetered counts the replies that reported none.
	Usage     *eventlog.Usage `json:"usage,omitzero"`
	Unmetered int             `json:"unmetered,omitzero"`
	// Cost is nil until a reply has one. Unpriced counts the replies that had none.
	Cost     *eventlog.Money `json:"cost,omitzero"`
	Unpriced int             `json:"unpriced,omitzero"`
	// Interrupted counts the model calls that broke off. They may have cost more than was reported.
	Interrupted int `json:"interrupted,omitzero"`
}

// Plus returns the sum of two spends.
func (s Spend) Plus(t Spend) Spend {
	return Spend{
		Usage:       addKnown(s.Usage, t.Usage, eventlog.Usage.Plus),
		Unmetered:   s.Unmetered + t.Unmetered,
		Cost:        addKnown(s.Cost, t.Cost, func(a, b eventlog.Money) eventlog.Money { return a + b }),
		Unpriced:    s.Unpriced + t.Unpriced,
		Interrupted: s.Interrupted + t.Interrupted,
	}
}

// addKnown adds two values, either of which may be unknown.
func addKnown[T any](a, b *T, plus func(T, T) T) *T {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(plus(*a, *b))
}

func spendOf(reply *eventlog.ModelReplied) Spend {
	s := Spend{Usage: reply.Usage, Cost: reply.Cost}
	if s.Usage == nil {
		s.Unmetered = 1
	}
	if s.Cost == nil {
		s.Unpriced = 1
	}
	return s
}

// usage is the part that counts the session's own turns, calls, tokens and money.
type usage struct {
	Counts   Counts
	Refusals int // the model calls that an open circuit breaker kept from the model

	Spend         Spend
	ByModel       []eventlog.ModelUsage
	Listings      []eventlog.Listing
	LongestOutput int64 // the most output that a reply has reported

	Assumed   map[string]eventlog.Usage // by model, for the calls that broke off
	Abandoned assumedUsage              // the latest call whose reply was given up on, and may still come
}

// assumedUsage is what a model call that broke off is taken to have used, beyond what it reported.
type assumedUsage struct {
	Request int
	Model   string // empty for the agent's main model
	Usage   eventlog.Usage
}

// countTurn counts a committed reply. heardLatest is false if its turn began before the latest user message.
func (u *usage) countTurn(heardLatest bool) {
	u.Counts.Turns++
	if heardLatest {
		u.Counts.TurnsSinceMessage++
	}
}

func (u *usage) userSpoke() { u.Counts.TurnsSinceMessage = 0 }

// countModelCall counts a request, and returns its number.
func (u *usage) countModelCall() int {
	u.Counts.ModelCalls++
	return u.Counts.ModelCalls
}

func (u *usage) countRefusal() { u.Refusals++ }

func (u *usage) countInterrupted() { u.Spend.Interrupted++ }

func (u *usage) countToolCalls(n int) { u.Counts.ToolCalls += n }

// addReply counts what a reply has used. Usage that names no model is mainModel's.
func (u *usage) addReply(reply *eventlog.ModelReplied, mainModel string) {
	u.Spend = u.Spend.Plus(spendOf(reply))
	for used := range reply.Uses {
		if used.Listing != nil {
			u.keepListings(*used.Listing)
		}
		addUsage(&u.ByModel, oneRequest(cmp.Or(used.Model, mainModel), used.Usage), 1)
		u.LongestOutput = max(u.LongestOutput, used.Output)
	}
}

// replaceTotals takes totals that stand for every reply so far.
func (u *usage) replaceTotals(totals *eventlog.UsageReported) {
	if totals.Usage != nil {
		u.Spend.Usage, u.Spend.Unmetered = totals.Usage, 0
	}
	if totals.Cost != nil {
		u.Spend.Cost, u.Spend.Unpriced = totals.Cost, 0
	}
}

// assume charges the budgets with usage that was never reported, or with a sign of -1, takes that back.
func (u *usage) assume(a assumedUsage, sign int64) {
	more := eventlog.Usage{Input: sign * a.Usage.Input, Output: sign * a.Usage.Output}
	put(&u.Assumed, a.Model, u.Assumed[a.Model].Plus(more))
}

// abandon charges for a model call whose reply is given up on.
func (u *usage) abandon(a assumedUsage) {
	u.Abandoned = a
	u.assume(a, 1)
	u.countInterrupted()
}

// answeredLate takes that charge back if the abandoned call has been answered after all.
func (u *usage) answeredLate(request int) {
	if request == u.Abandoned.Request && request > 0 {
		u.assume(u.Abandoned, -1)
		u.Abandoned = assumedUsage{}
		u.Spend.Interrupted--
	}
}

func (u *usage) listing(model string) *eventlog.Listing {
	for i := range u.Listings {
		if u.Listings[i].Model == model {
			return &u.Listings[i]
		}
	}
	return nil
}

func (u *usage) keepListings(listings ...eventlog.Listing) {
	for _, listing := range listings {
		if u.listing(listing.Model) == nil {
			u.Listings = append(u.Listings, listing)
		}
	}
}

func (u *usage) fork() {
	u.Spend, u.ByModel, u.Assumed, u.Abandoned = Spend{}, nil, nil, assumedUsage{}
}

// addTo adds all that the session itself has used to a charge.
func (u *usage) addTo(sum *eventlog.Charge, mainModel string) {
	sum.Turns += u.Counts.Turns
	sum.ModelCalls += u.Counts.ModelCalls - u.Refusals
	sum.ToolCalls += u.Counts.ToolCalls
	sum.Unmetered += u.Spend.Unmetered
	for _, used := range u.ByModel {
		used.Listing = u.listing(used.Model)
		addUsage(&sum.Usage, used, 1)
	}
	for model, assumed := range u.Assumed {
		if assumed.Total() > 0 {
			model = cmp.Or(model, mainModel)
			addUsage(&sum.Usage, eventlog.ModelUsage{Model: model, Usage: assumed, Listing: u.listing(model)}, 1)
		}
	}
}

// Counts are the turns and calls so far.
func (s *State) Counts() Counts { return s.usage.Counts }

// Spend is the tokens and money so far.
func (s *State) Spend() Spend { return s.usage.Spend }

// ByModel is the usage that each model has reported, in the order of their names.
func (s *State) ByModel() []eventlog.ModelUsage { return s.usage.ByModel }

// Listing returns the list prices and window that the session has recorded for a model, or nil. A session keeps the first
// that it records, so that a later release does not change what it has spent.
func (s *State) Listing(model string) *eventlog.Listing { return s.usage.listing(model) }

// Charged is all that the session's budgets are charged with: what its descendants have used, and unless it is a
// program, what it has used itself. That includes an estimate for each model call that broke off.
func (s *State) Charged() (sum eventlog.Charge) {
	sum.Children = len(s.family.Children)
	AddCharge(&sum, &s.family.Spent, 1)
	if s.Mode().UsesModel() {
		s.usage.addTo(&sum, s.session.Setup.Model)
	}
	if s.Guarded() { // Its usage is a lower bound, since the transcript reports a reply's usage late, or never.
		sum.Unmetered = 0
	}
	return sum
}

// ChargedAlso returns the state as it would be if children had reported these charges, and the session had worked that
// much longer. It is for judging the budgets of an observed session, whose subagents report nothing. It shares memory with s.
func (s *State) ChargedAlso(charges []eventlog.Charge, worked time.Duration) *State {
	more := *s
	more.clock.Worked += eventlog.DurationOf(worked)
	more.family.Spent = eventlog.Charge{}
	for _, c := range append(slices.Clip(charges), s.family.Spent) {
		AddCharge(&more.family.Spent, &c, 1)
	}
	return &more
}

// AddCharge adds a multiple of a charge to a sum.
func AddCharge(sum, c *eventlog.Charge, times int) {
	sum.Turns += times * c.Turns
	sum.ModelCalls += times * c.ModelCalls
	sum.ToolCalls += times * c.ToolCalls
	sum.Children += times * c.Children
	sum.Unmetered += times * c.Unmetered
	for _, used := range c.Usage {
		addUsage(&sum.Usage, used, int64(times))
	}
}

// addUsage adds a multiple of one model's usage to the sums. It keeps them sorted, so that equal sums are the same bytes.
func addUsage(sums *[]eventlog.ModelUsage, used eventlog.ModelUsage, times int64) {
	byName := func(m eventlog.ModelUsage, model string) int { return cmp.Compare(m.Model, model) }
	i, found := slices.BinarySearchFunc(*sums, used.Model, byName)
	if !found {
		*sums = slices.Insert(*sums, i, eventlog.ModelUsage{Model: used.Model})
	}
	sum := &(*sums)[i]
	sum.Usage = sum.Plus(used.Times(times))
	sum.Long = addLong(sum.Long, used.Long, times)
	sum.Listing = cmp.Or(sum.Listing, used.Listing)
}

// longPrompts are the sizes of prompt above which some model has higher rates. The usage of the requests above each size
// is also added up separately, so that the fold needs no prices.
var longPrompts = []int64{200_000, 272_000}

// oneRequest is the usage of a single request, in the form in which it is added to a sum.
func oneRequest(model string, u eventlog.Usage) eventlog.ModelUsage {
	used := eventlog.ModelUsage{Model: model, Usage: u}
	for _, above := range longPrompts {
		if u.Input > above {
			used.Long = append(used.Long, eventlog.LongUsage{Above: above, Usage: u})
		}
	}
	return used
}

// addLong adds up the usage of long prompts. It returns a new list, since the one that it is given may be an event's.
func addLong(sum, more []eventlog.LongUsage, times int64) []eventlog.LongUsage {
	if len(more) == 0 {
		return sum
	}
	sum = slices.Clone(sum)
	for _, long := range more {
		i := slices.IndexFunc(sum, func(l eventlog.LongUsage) bool { return l.Above == long.Above })
		if i < 0 {
			i, sum = len(sum), append(sum, eventlog.LongUsage{Above: long.Above})
		}
		sum[i].Usage = sum[i].Plus(long.Times(times))
	}
	return sum
}

// clock is the part that follows the times that events record, and adds up the time spent on model and tool calls.
type clock struct {
	First, Last eventlog.Time // the earliest and the latest recorded time
	Now         eventlog.Time // Last, or zero if the latest event has no time

	Worked      eventlog.Duration
	WorkedUntil eventlog.Time // the time up to which the work in flight is counted
	Untimed     bool          // some work began or ended at an unknown time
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

func (c *clock) startWork() { c.WorkedUntil = c.Now }

// countWork counts the work in flight up to the latest event.
func (c *clock) countWork() {
	if c.Now == 0 || c.WorkedUntil == 0 {
		c.Untimed = true
	} else {
		c.Worked += c.Now.Sub(c.WorkedUntil)
	}
	c.WorkedUntil = c.Now
}

// countWorkUntil counts the work that an earlier driver is known to have done after its last event.
func (c *clock) countWorkUntil(t eventlog.Time) {
	if c.WorkedUntil != 0 && t > c.WorkedUntil {
		c.Worked, c.WorkedUntil = c.Worked+t.Sub(c.WorkedUntil), t
	}
}

func (c *clock) fork() { *c = clock{First: c.Now, Last: c.Last, Now: c.Now} }

// Now is the recorded time of the last event, or zero if that has none.
func (s *State) Now() eventlog.Time { return s.clock.Now }

// StartTime is the earliest recorded time, or for a fork, the time at which it was made.
func (s *State) StartTime() eventlog.Time { return s.clock.First }

// LatestTime is the latest recorded time. An event with an earlier time is taken to have this one.
func (s *State) LatestTime() eventlog.Time { return s.clock.Last }

// WorkedUntil is the time up to which the session's work is counted.
func (s *State) WorkedUntil() eventlog.Time { return s.clock.WorkedUntil }

// Worked is the time spent on model and tool calls. Waiting for a person, and time without a driver, do not count.
func (s *State) Worked() (worked time.Duration, known bool) {
	return s.clock.Worked.Duration(), !s.clock.Untimed
}
