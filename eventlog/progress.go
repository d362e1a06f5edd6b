package eventlog

// ProgressReport is the arguments of a call by which a model reports its progress.
type ProgressReport struct {
	Done    string   `json:"done,omitempty" jsonschema:"One thing that is now done or known, worded so that it can be checked"`
	Open    []string `json:"open_tasks,omitempty" jsonschema:"All that is still to do. It replaces the earlier list"`
	Lesson  string   `json:"lesson,omitempty" jsonschema:"What a failure has taught, so that it is not repeated"`
	Recheck []string `json:"recheck,omitempty" jsonschema:"What may change while the work is interrupted, and must then be checked again. It replaces the earlier list"`
}

// Fact is something that a model has reported as done or known.
type Fact struct {
	// ID counts a session's facts from 1.
	ID   int    `json:"id"`
	Text string `json:"text"`
	Turn int    `json:"turn"`
	// Proof is the sequence number of the event by which a check or a person confirmed it. Until then it is zero.
	Proof uint64 `json:"proof,omitempty"`
}

// FactJudged is a person's finding on a fact. One that does not hold is withdrawn, even if it had been confirmed.
type FactJudged struct {
	input
	Fact  int  `json:"fact"`
	Holds bool `json:"holds"`
	// Message tells the model of a withdrawal.
	Message string `json:"message,omitempty"`
	Author
}

// Handoff is the state that a fresh context starts from. Only Account, Noted, Open and Lessons are written by a model.
type Handoff struct {
	Goal        string   `json:"goal"`
	Criteria    []string `json:"criteria,omitempty"`
	Constraints []string `json:"constraints,omitempty"`
	Verified    []Fact   `json:"verified,omitempty"`
	// Account describes the progress that has not been verified. Noted lists the constraints that were discovered along
	// the way.
	Account string   `json:"account"`
	Noted   []string `json:"noted,omitempty"`
	Open    []string `json:"open_tasks"`
	Lessons []string `json:"lessons,omitempty"`
}

// Memo is a fact in long-term memory, which outlasts its session.
type Memo struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	// Session is the session that wrote the memo, and Labels are that session's labels.
	Session string            `json:"session,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
}

// Remembered adds a memo to a memory. Like [Forgot], it is stored in one of the log's own streams.
type Remembered struct {
	input
	Memo
}

// Forgot keeps a memo from being recalled.
type Forgot struct {
	input
	ID string `json:"id"`
	// Erased is set if a prune has replaced the memo's [Remembered] event with this one.
	Erased *ErasedEvent `json:"erased,omitempty"`
}

// ErasedEvent is all that is left of an erased event: the chain's hashes before and after it, in hexadecimal.
type ErasedEvent struct {
	After string `json:"after"`
	Hash  string `json:"hash"`
}

func (*FactJudged) Kind() string { return "fact_judged" }
func (*Remembered) Kind() string { return "remembered" }
func (*Forgot) Kind() string     { return "forgot" }
