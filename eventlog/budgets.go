package eventlog

// Throttled says that a limit shared by all sessions keeps this one from starting a tool call or, if Call is empty, a
// model call.
type Throttled struct {
	input
	Control string `json:"control"`
	Call    string `json:"call,omitempty"`
	Message string `json:"message,omitempty"`
	// Until is when the wait ends at the latest, whether or not there is room by then. Zero means to wait until there
	// is room.
	Until Time `json:"until,omitempty"`
	// Refused is set if the session ends instead of waiting.
	Refused bool `json:"refused,omitempty"`
}

// Admitted ends the wait that began with a [Throttled].
type Admitted struct{ input }

// OutputLimit is the longest reply, in tokens, that the budget can still pay for. The zero OutputLimit is no limit.
type OutputLimit struct {
	Tokens int `json:"tokens,omitempty"`
	// Control is the control that sets the limit. Reason is why the session ends if the limit cuts a reply off.
	Control string     `json:"control,omitempty"`
	Reason  StopReason `json:"reason,omitempty"`
	// Ancestor is the session whose policy has Control. It is empty for this session's own policy.
	Ancestor string `json:"ancestor,omitempty"`
}

// Charge is the usage that counts against a budget.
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
	// Long is the part of the usage that came from requests with long prompts, which may have higher rates.
	Long []LongUsage `json:"long,omitempty"`
	// Listing has the list prices that were recorded for the model, if any were.
	Listing *Listing `json:"listing,omitempty"`
}

// LongUsage is the usage of the requests whose prompts had more than Above tokens.
type LongUsage struct {
	Above int64 `json:"above"`
	Usage
}

func (*Throttled) Kind() string { return "throttled" }
func (*Admitted) Kind() string  { return "admitted" }
