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

// Add counts one more session, with all that it used.
func (t *Totals) Add(s Summary) {
	if s.Program {
		s.Turns = 0
	}
	t.AddSession(&s)
	t.AddUse(s.Turns, s.Calls, s.Spend)
}

// AddSession counts one more session, but nothing that it used.
func (t *Totals) AddSession(s *Summary) {
	t.Sessions++
	if s.Observed() && s.Observer == "" {
		t.Imported++
	} else {
		put(&t.Statuses, s.Status, t.Statuses[s.Status]+1)
	}
	put(&t.Outcomes, s.Outcome(), t.Outcomes[s.Outcome()]+1)
}

// AddUse counts turns, calls by tool, and what they cost.
func (t *Totals) AddUse(turns int, calls map[string]int, spend Spend) {
	t.Turns += turns
	t.Spend = t.Spend.Plus(spend)
	for tool, n := range calls {
		t.ToolCalls += n
		put(&t.Calls, tool, t.Calls[tool]+n)
	}
}

// put sets a key in a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
