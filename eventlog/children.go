package eventlog

// HandedOver gives a child its work. It is followed by the message that tells the child's model.
type HandedOver struct {
	input
	// From is the session whose work is passed on: the parent, or an earlier child. To is this session.
	From string `json:"from"`
	To   string `json:"to"`
	// Call is the parent's call that waits for the answer.
	Call  string  `json:"call"`
	State Handoff `json:"state"`
	// Checked lists what was checked again just before the handoff.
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

// Bounded records the limits that a child inherits from here on: one [Bound] for each ancestor, the parent first. With
// it, a child can be replayed without its ancestors.
type Bounded struct {
	input
	Bounds []Bound `json:"bounds"`
}

// Bound is an ancestor's policy, with all of the ancestor's state that the policy reads.
type Bound struct {
	Session string            `json:"session"`
	Agent   string            `json:"agent"`
	Policy  string            `json:"policy"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Messages are the user's messages that the ancestor's model has not seen yet, the latest first, followed by the
	// last one that it has seen.
	Messages []string `json:"messages,omitempty"`
	// Folder is the path of the ancestor's working folder, if it has one.
	Folder string `json:"folder,omitempty"`
	// Used is the ancestor's usage apart from this child's. The child may use 1/Share of the budget that remains.
	Used  Charge `json:"used"`
	Share int    `json:"share"`
	// Ran counts the calls that ran in the ancestor and its other descendants.
	Ran []ToolCount `json:"ran,omitempty"`
	// Unsure are those calls whose outcome is unknown. The parent's bound lists them for all ancestors, and the other
	// bounds list none.
	Unsure []UnsureCall `json:"unsure,omitempty"`
	// Began is the ancestor's start time. Worked is its working time as of Since. From then on, it counts as working
	// whenever the child is.
	Began  Time     `json:"began,omitempty"`
	Worked Duration `json:"worked,omitempty"`
	Since  Time     `json:"since,omitempty"`
	Grants []Grant  `json:"grants,omitempty"`
	// Revocations and Resumes count how often the ancestor was asked to revoke approvals and to resume, so that the
	// child follows each request once.
	Revocations int `json:"revocations,omitempty"`
	Resumes     int `json:"resumes,omitempty"`
}

// ToolCount is how many calls of a tool ran.
type ToolCount struct {
	Tool  string `json:"tool"`
	Calls int    `json:"calls"`
}

// CallsCounted lists the calls that other sessions of the tree have started and not yet reported. The driver appends it
// in place of the decision to start a call, and that call is then judged against them. It holds until the next
// CallsCounted, [Bounded] or [ChildReported].
type CallsCounted struct {
	input
	Elsewhere []SessionCalls `json:"elsewhere,omitempty"`
}

// SessionCalls are the calls that count against the policy of one session, which is this session or an ancestor.
type SessionCalls struct {
	Session string      `json:"session"`
	Calls   []ToolCount `json:"calls"`
}

// UnsureCall is a call with an unknown outcome. No session of its tree repeats it unless a person allows that.
type UnsureCall struct {
	Call     string `json:"call"`
	Tool     string `json:"tool"`
	Args     string `json:"args"`
	Resource string `json:"resource,omitempty"`
}

// ChildReported says that a call's child has ended, paused or begun to wait. If it has ended, a [ToolReturned] follows.
// Otherwise the call is suspended until the child may have more to do.
type ChildReported struct {
	input
	Call  string `json:"call"`
	Child string `json:"child"`
	Seq   uint64 `json:"seq"` // the child's head
	// Spent and Ran are the totals of the child and its descendants. They replace the child's earlier figures.
	Spent Charge      `json:"spent"`
	Ran   []ToolCount `json:"ran,omitempty"`
	// Unsure are their calls with an unknown outcome. Risked has the ids of such calls, anywhere in the tree, that a
	// person has allowed them to repeat.
	Unsure []UnsureCall `json:"unsure,omitempty"`
	Risked []string     `json:"risked,omitempty"`
	// Pending are the calls that wait for a person. Until is when the child next has something to do by itself.
	Pending []PendingCall `json:"pending,omitempty"`
	Until   Time          `json:"until,omitempty"`
	// Paused is set if the child has paused, and Reason if it has ended. Control, Message and Ancestor are then copied
	// from its [Paused] or [Ended] event.
	Paused   bool       `json:"paused,omitempty"`
	Reason   StopReason `json:"reason,omitempty"`
	Control  string     `json:"control,omitempty"`
	Message  string     `json:"message,omitempty"`
	Ancestor string     `json:"ancestor,omitempty"`
	// Shared is set if the child had only a share of its parent's budgets.
	Shared bool `json:"shared,omitempty"`
}

// PendingCall is a descendant's call that waits for approval, is in doubt, or is suspended.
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
	// Suspended is set if the call waits for a result from outside. Message, Question and Choices are then from its
	// [CallSuspended].
	Suspended bool     `json:"suspended,omitempty"`
	Question  bool     `json:"question,omitempty"`
	Choices   []string `json:"choices,omitempty"`
}

// ChildMoved says that someone has sent a request, such as an approval, to a call's child or to one of its descendants.
type ChildMoved struct {
	input
	Call string `json:"call"`
	// Seq is the child's head, and Pending what still waits for a person.
	Seq     uint64        `json:"seq"`
	Pending []PendingCall `json:"pending,omitempty"`
	// Grant is set if the request was an approval for the rest of this session.
	Grant *Grant `json:"grant,omitempty"`
}

func (*HandedOver) Kind() string    { return "handed_over" }
func (*Bounded) Kind() string       { return "bounded" }
func (*ChildReported) Kind() string { return "child_reported" }
func (*CallsCounted) Kind() string  { return "calls_counted" }
func (*ChildMoved) Kind() string    { return "child_moved" }
