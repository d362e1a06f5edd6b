package projector

// Totals adds up the summaries of sessions.
type Totals struct {
	Sessions  int
	Turns     int // of models, and not the steps of programs
	ToolCalls int
	Spend     Spend
	Calls     map[string]int // by tool
	Imported  int
	Statuses  map[Status]int // of those that were not imported
	Outcomes  map[Outcome]int
}

// TotalsOf adds up a session and its [Descendants].
func TotalsOf(top Summary, below []Summary) *Totals {
	totals := new(Totals)
	totals.Add(top)
	for _, sum := range below {
		totals.Add(sum)
	}
	return totals
}

// Add counts one more session.
func (t *Totals) Add(s Summary) {
	t.Sessions++
	if !s.Program {
		t.Turns += s.Turns
	}
	t.ToolCalls += s.ToolCalls()
	t.Spend = t.Spend.Plus(s.Spend)
	for tool, calls := range s.Calls {
		put(&t.Calls, tool, t.Calls[tool]+calls)
	}
	if s.Format != "" {
		t.Imported++
	} else {
		put(&t.Statuses, s.Status, t.Statuses[s.Status]+1)
	}
	put(&t.Outcomes, s.Outcome(), t.Outcomes[s.Outcome()]+1)
}
