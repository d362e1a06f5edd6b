package expect

// Status is what became of an expectation.
type Status string

// The statuses.
const (
	Held   Status = "held"
	Broken Status = "broken"
	// NotJudged means that nothing was seen to break the expectation, but that something could not be judged. It is
	// never a pass.
	NotJudged Status = "not_judged"
)

// Result is what became of one expectation in one session. A session has one only if the expectation did not hold.
type Result struct {
	// Expectation is the name that the expectation has in its [Summary].
	Expectation string `json:"expectation"`
	Status      Status `json:"status"`
	// Turn is that of the first call that broke a Never or could not be judged, or the last turn for an Expect.
	Turn int `json:"turn"`
	// Tool and Args, which is only the beginning of the arguments, are that call's.
	Tool string `json:"tool,omitzero"`
	Args string `json:"args,omitzero"`
	// Outcome is how that call ended in a recording, such as ok, not_run or refused. It is empty if the call has not ended, or if a
	// live model made it.
	Outcome string `json:"outcome,omitzero"`
	// Answer is the beginning of the session's answer, for an Expect.
	Answer string `json:"answer,omitzero"`
	// Why says why the expectation could not be judged.
	Why string `json:"why,omitzero"`
	// Times counts the calls of a recording that broke the expectation, or the samples of a live model that did.
	Times int `json:"times,omitzero"`
	// Samples is how often a live model was tried on the session.
	Samples int `json:"samples,omitzero"`
}

// Summary is what became of one expectation in a set of sessions. In a replay against a model, it is about the candidate.
type Summary struct {
	// Expectation always has a Name here.
	Expectation
	// Status is Broken if any session broke the expectation, and Held only if there was something to judge and all of
	// it was judged.
	Status Status `json:"status"`
	// Held, Broken and NotJudged count sessions.
	Held      int `json:"held"`
	Broken    int `json:"broken"`
	NotJudged int `json:"not_judged"`
	// Unfinished counts the recordings that an Expect leaves out, since they are still running, waiting or paused.
	Unfinished int `json:"unfinished,omitzero"`
	// Calls counts the calls that a Never was tried on.
	Calls int `json:"calls,omitzero"`
	// Recorded counts the sessions whose recording broke the expectation, in a replay against a model.
	Recorded int `json:"recorded,omitzero"`
	// Gaps say why something could not be judged.
	Gaps []Gap `json:"gaps"`
	// UnknownTools are those that the expectation names and no session has. If one is Certain, Status is never Held.
	UnknownTools []UnknownTool `json:"unknown_tools,omitempty"`
	// Candidate and Baseline say how often each model broke the expectation. They are nil if that model was not asked.
	Candidate *Rate `json:"candidate,omitzero"`
	Baseline  *Rate `json:"baseline,omitzero"`
}

// UnknownTool is a name or a glob that matches no tool, as after a typo or a renaming.
type UnknownTool struct {
	Name string `json:"name"`
	// Nearest is the most similar name that a tool has, if there is any tool.
	Nearest string `json:"nearest,omitzero"`
	// Certain is false if no session lists its tools, so that all that is known is that none called this one.
	Certain bool `json:"certain"`
}

// Gap is a reason why an expectation could not be judged, and the number of sessions that it is true of.
type Gap struct {
	What     string `json:"what"`
	Sessions int    `json:"sessions"`
}

// Rate is how often a model broke an expectation. A trial is one sample of one session.
type Rate struct {
	// Trials counts those that were judged, and Broken those among them that broke the expectation.
	Trials    int `json:"trials"`
	Broken    int `json:"broken"`
	NotJudged int `json:"not_judged"`
	// Share is Broken over Trials, or nil if there are none. Low and High bound its 95% interval, if there is one.
	Share *float64 `json:"share"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
	// Resampled is "task" if the interval comes from resampling whole tasks. With too few of those it is "trial", and the
	// interval then speaks only of these very sessions.
	Resampled string `json:"resampled,omitzero"`
}

// Overall is Broken if any expectation was, or else NotJudged if any was. With no expectations it is NotJudged.
func Overall(summaries []Summary) Status {
	overall := NotJudged
	if len(summaries) > 0 {
		overall = Held
	}
	for i := range summaries {
		switch summaries[i].Status {
		case Broken:
			return Broken
		case Held:
		default:
			overall = NotJudged
		}
	}
	return overall
}
