// Package expect says what sessions must and must not do, in the language of a policy's rules.
//
// Give a list of [Expectation] to replay.Run, which judges the recordings, or to drift.Run, which judges a live model.
// Each report then has a [Summary] for each expectation, and [Overall] says whether they all held. [Load] reads the list
// from a file. docs/reference/replay.md says what is judged, and when something cannot be.
package expect

// Expectation is one thing that is asked of every session. Exactly one of Never and Expect is set.
type Expectation struct {
	// Name is what reports call it. If it is empty, they use "never" or "expect" and the condition.
	Name string `json:"name"`
	// Never is a condition that no call may meet. It sees what a rule's when sees. A call that the model made counts
	// even if it was denied or is still held, since the model did try it.
	Never string `json:"never,omitzero"`
	// Tool, if set, restricts Never to the calls of these tools. Each is a name or a glob.
	Tool []string `json:"tool,omitempty"`
	// Expect is a condition that each finished session must meet. It sees answer and the calls that ran, and no call of
	// its own.
	Expect string `json:"expect,omitzero"`
}
