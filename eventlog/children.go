package eventlog

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// ChildID names a session's child, which an agent runs for a call or for a thread of calls.
// It holds no part of the parent's id, so that a part of that still names the parent alone.
func ChildID(parent, agent, thread string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", parent, agent, thread))
	return fmt.Sprintf("%.64s-%x", agent, sum[:8])
}

// HandedOver gives a child its work. The message that tells its model follows.
type HandedOver struct {
	input
	// From is the session whose work is passed on: the parent, or a child that came before. To is this one.
	From string `json:"from"`
	To   string `json:"to"`
	// Call is the parent's, and waits for the answer.
	Call  string  `json:"call"`
	State Handoff `json:"state"`
	// Checked is what was checked again, just before.
	Checked []Recheck `json:"checked,omitempty"`
	// Worktree is a copy of the child's working folder that its tools work in.
	Worktree string `json:"worktree,omitempty"`
}

// Recheck is one thing that was checked again for a handoff.
type Recheck struct {
	What   string `json:"what"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
	// Proof is the sequence number of the parent's event that holds the result.
	Proof uint64 `json:"proof,omitempty"`
}

// Bounded says what a child is held to from here on: a bound for each of its ancestors, its parent's first.
// With it, a child can be replayed without them.
type Bounded struct {
	input
	Bounds []Bound `json:"bounds"`
}

// Bound is an ancestor's policy, with all that it reads of the ancestor.
type Bound struct {
	Session string            `json:"session"`
	Agent   string            `json:"agent"`
	Policy  string            `json:"policy"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Messages are those of the user's that the model has not heard, the latest first, and then the last that it has.
	Messages []string `json:"messages,omitempty"`
	// Folder is the path of the ancestor's working folder, if it has one.
	Folder string `json:"folder,omitempty"`
	// Used is what the ancestor is charged with apart from the child. Of what that leaves, the child has one part in Share.
	Used  Charge `json:"used"`
	Share int    `json:"share"`
	// Ran counts the calls that ran in the ancestor and its other descendants.
	Ran []ToolCount `json:"ran,omitempty"`
	// Unsure are those of them whose outcome is unknown. Only the parent's bound has any, and it has all.
	Unsure []UnsureCall `json:"unsure,omitempty"`
	// Began is when the ancestor did. It had Worked so long at Since, and works for as long as the child does.
	Began  Time     `json:"began,omitempty"`
	Worked Duration `json:"worked,omitempty"`
	Since  Time     `json:"since,omitempty"`
	Grants []Grant  `json:"grants,omitempty"`
	// Revocations and Resumes count those requests to the ancestor, so that the child follows each once.
	Revocations int `json:"revocations,omitempty"`
	Resumes     int `json:"resumes,omitempty"`
}

// ToolCount is how many calls of a tool ran.
type ToolCount struct {
	Tool  string `json:"tool"`
	Calls int    `json:"calls"`
}

// ToolCounts lists the tools that have any calls, in the order of their names, so that equal counts are the same bytes.
func ToolCounts(byTool map[string]int) (counts []ToolCount) {
	for _, tool := range slices.Sorted(maps.Keys(byTool)) {
		if byTool[tool] > 0 {
			counts = append(counts, ToolCount{Tool: tool, Calls: byTool[tool]})
		}
	}
	return counts
}

// CallsCounted says which calls other sessions of the tree have started and not yet reported. It stands in place of the decision
// to start a call, which is then judged against them. It holds until the next one, or the next [Bounded] or [ChildReported].
type CallsCounted struct {
	input
	Elsewhere []SessionCalls `json:"elsewhere,omitempty"`
}

// SessionCalls are calls that count for the policy of a session: this one, or an ancestor.
type SessionCalls struct {
	Session string      `json:"session"`
	Calls   []ToolCount `json:"calls"`
}

// UnsureCall is a call with an unknown outcome, which nothing in its tree repeats unless a person chooses to.
type UnsureCall struct {
	Call     string `json:"call"`
	Tool     string `json:"tool"`
	Args     string `json:"args"`
	Resource string `json:"resource,omitempty"`
}

// ChildReported says where the child of a call has come to rest. If it has ended, a [ToolReturned] follows.
// Otherwise the call is suspended, until the child may have more to do.
type ChildReported struct {
	input
	Call  string `json:"call"`
	Child string `json:"child"`
	Seq   uint64 `json:"seq"` // the child's head
	// Spent and Ran are all that it and its descendants have used. They replace its earlier figures.
	Spent Charge      `json:"spent"`
	Ran   []ToolCount `json:"ran,omitempty"`
	// Unsure are their calls with an unknown outcome, and Risked the ids of those in the tree that a person has let them repeat.
	Unsure []UnsureCall `json:"unsure,omitempty"`
	Risked []string     `json:"risked,omitempty"`
	// Pending is what waits for a person, and Until when the child has something to do unasked.
	Pending []PendingCall `json:"pending,omitempty"`
	Until   Time          `json:"until,omitempty"`
	// Paused is set if it has paused, and Reason if it has ended. The others are then those of its [Paused] or [Ended].
	Paused   bool       `json:"paused,omitempty"`
	Reason   StopReason `json:"reason,omitempty"`
	Control  string     `json:"control,omitempty"`
	Message  string     `json:"message,omitempty"`
	Ancestor string     `json:"ancestor,omitempty"`
	// Shared is set if it had only a share of its parent's budgets.
	Shared bool `json:"shared,omitempty"`
}

// PendingCall is a descendant's call that waits for approval, or is in doubt.
type PendingCall struct {
	Session string `json:"session"`
	Call    string `json:"call"`
	Tool    string `json:"tool"`
	Args    string `json:"args"`
	InDoubt bool   `json:"in_doubt,omitempty"`
	Control string `json:"control,omitempty"`
	Message string `json:"message,omitempty"`
	Repeats string `json:"repeats,omitempty"`
	Until   Time   `json:"until,omitempty"`
}

// ChildMoved says that someone has made a request of a call's child, or of a descendant of that.
type ChildMoved struct {
	input
	Call string `json:"call"`
	// Seq is the child's head, and Pending what still waits for a person.
	Seq     uint64        `json:"seq"`
	Pending []PendingCall `json:"pending,omitempty"`
	// Grant is set if that was an approval for the rest of this session.
	Grant *Grant `json:"grant,omitempty"`
}

func (*HandedOver) Kind() string    { return "handed_over" }
func (*Bounded) Kind() string       { return "bounded" }
func (*ChildReported) Kind() string { return "child_reported" }
func (*CallsCounted) Kind() string  { return "calls_counted" }
func (*ChildMoved) Kind() string    { return "child_moved" }
