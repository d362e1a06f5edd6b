package eventlog

// Throttled says that a limit on all sessions together keeps this one from starting a call: of a tool, or with no Call, of the model.
type Throttled struct {
	input
	Control string `json:"control"`
	Call    string `json:"call,omitempty"`
	Message string `json:"message,omitempty"`
	// Until is when the wait is to end, one way or the other. Zero is whenever there is room.
	Until Time `json:"until,omitempty"`
	// Refused ends the session instead.
	Refused bool `json:"refused,omitempty"`
}

// Admitted ends the wait that began with a [Throttled].
type Admitted struct{ input }

// OutputLimit is the most tokens of a reply that can be paid for. The zero OutputLimit is no limit.
type OutputLimit struct {
	Tokens int `json:"tokens,omitempty"`
	// Control is what sets the limit, and Reason is why the session ends if the reply is cut off by it.
	Control string     `json:"control,omitempty"`
	Reason  StopReason `json:"reason,omitempty"`
	// Ancestor is the session whose policy has Control, if that is not this one.
	Ancestor string `json:"ancestor,omitempty"`
}

// Charge is what counts against a budget.
type Charge struct {
	Turns      int          `json:"turns,omitempty"`
	ModelCalls int          `json:"model_calls,omitempty"`
	ToolCalls  int          `json:"tool_calls,omitempty"`
	Children   int          `json:"children,omitempty"`
	Usage      []ModelUsage `json:"usage,omitempty"`
	// Unmetered counts the replies whose usage is not known.
	Unmetered int `json:"unmetered,omitempty"`
}

// ModelUsage is the usage of one model.
type ModelUsage struct {
	Model string `json:"model"`
	Usage
	// Long has the parts of a sum that came from requests with long prompts, which may have higher rates.
	Long []LongUsage `json:"long,omitempty"`
	// Listing has the list prices that were recorded for the model, if any were.
	Listing *Listing `json:"listing,omitempty"`
}

// LongUsage is the usage of the requests whose prompts had more than so many tokens.
type LongUsage struct {
	Above int64 `json:"above"`
	Usage
}

func (*Throttled) Kind() string { return "throttled" }
func (*Admitted) Kind() string  { return "admitted" }
