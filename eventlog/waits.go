package eventlog

// CallSuspended is a tool's answer in place of a [ToolReturned]: its result will come later, from outside. The call
// stays open, and nothing runs for it meanwhile.
type CallSuspended struct {
	input
	Call string `json:"call"`
	// Within is how long the call waits, from the time of this event. Zero means for ever.
	Within Duration `json:"within,omitempty"`
	// Note says what the call waits for. If the call is a question to the user, Note is the question, and Choices are
	// the answers that it suggests.
	Note     string   `json:"note,omitempty"`
	Question bool     `json:"question,omitempty"`
	Choices  []string `json:"choices,omitempty"`
}

// CallCompleted gives a call that has started its result from outside. It may come before the call's [CallSuspended].
// It takes effect with a [CallClosed] whose Completed is set.
type CallCompleted struct {
	input
	Call    string  `json:"call"`
	Outcome Outcome `json:"outcome"` // OutcomeOK or OutcomeError
	Content Content `json:"content,omitempty"`
	// Late is set if the call had stopped waiting. The event is then only a record.
	Late bool `json:"late,omitempty"`
	Author
}

// InterimReplied accepts the answer to an auxiliary call for [PurposeInterim]. Text is what the agent has said to the
// user. It enters the history when the next turn begins, after the messages that it answers.
type InterimReplied struct {
	decision
	Text string `json:"text"`
}

// concernsWait reports whether a body is about a suspended call or an interim reply, which the first release lacked.
func concernsWait(body Body) bool {
	switch b := body.(type) {
	case *CallSuspended, *CallCompleted, *InterimReplied:
		return true
	case *UserSpoke:
		return b.Answers != ""
	case *AuxCallBegan:
		return b.Purpose == PurposeInterim
	}
	return false
}

func (*CallSuspended) Kind() string  { return "call_suspended" }
func (*CallCompleted) Kind() string  { return "call_completed" }
func (*InterimReplied) Kind() string { return "interim_replied" }
