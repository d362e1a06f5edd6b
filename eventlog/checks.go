package eventlog

// Point is a place at which the runtime asks the agent's own code. That code may do anything,
// so its answer is recorded as an input, and a replay does not need it.
type Point string

// The points.
const (
	PointBeforeModel  Point = "before_model"
	PointBeforeCommit Point = "before_commit"
	PointValidate     Point = "validate"
	PointBeforeTool   Point = "before_tool"
	PointAfterTool    Point = "after_tool"
	PointReconcile    Point = "reconcile"
	PointGoal         Point = "goal"
	PointTaskEnd      Point = "task_end"
	PointResume       Point = "resume"
	PointRecall       Point = "recall"
)

// CheckAsked asks the agent's code at a [Point]. Call is set if the point concerns a call.
type CheckAsked struct {
	decision
	Point Point  `json:"point"`
	Call  string `json:"call,omitempty"`
	// Limit, at PointRecall, is how many memos are wanted.
	Limit int `json:"limit,omitempty"`
}

// Checked is the answer to a [CheckAsked].
type Checked struct {
	input
	Point Point  `json:"point"`
	Call  string `json:"call,omitempty"`
	// Verdict is allow, ask, deny or stop. At PointReconcile there is an Outcome instead: ok, not_run or unknown.
	Verdict Verdict `json:"verdict,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	Message string  `json:"message,omitempty"`
	// Content, at PointAfterTool, is what the model is shown in place of the result, if Replaces is set.
	// At PointRecall, it is what the model is shown of the memos.
	Replaces bool    `json:"replaces,omitempty"`
	Content  Content `json:"content,omitempty"`
}

func (*CheckAsked) Kind() string { return "check_asked" }
func (*Checked) Kind() string    { return "checked" }
