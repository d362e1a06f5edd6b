package eventlog

// Setup is the part of an agent that may change while a session lasts.
type Setup struct {
	Model    string `json:"model,omitempty"`
	Fallback string `json:"fallback,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	// Settings, FallbackSettings and ReviewerSettings are those of the models above, as far as they tell them.
	Settings         Settings `json:"settings,omitempty"`          //nolint:modernize // the log's codec leaves out an empty struct by this tag
	FallbackSettings Settings `json:"fallback_settings,omitempty"` //nolint:modernize // as above
	ReviewerSettings Settings `json:"reviewer_settings,omitempty"` //nolint:modernize // as above
	// Provider, FallbackProvider and ReviewerProvider serve the models above, as far as those tell.
	Provider         Provider `json:"provider,omitempty"`          //nolint:modernize // as above
	FallbackProvider Provider `json:"fallback_provider,omitempty"` //nolint:modernize // as above
	ReviewerProvider Provider `json:"reviewer_provider,omitempty"` //nolint:modernize // as above
	// Program is set if Model is the host's own code. Its steps cost nothing, and are no turns to a budget.
	Program bool      `json:"program,omitempty"`
	Prompt  string    `json:"prompt,omitempty"`
	Tools   []ToolDef `json:"tools,omitempty"`
	// Instructions repeats the end of Prompt that came with the tools, such as what an MCP server says of its own.
	Instructions string `json:"instructions,omitempty"`
	// Folder is where the tools work, if any of them says.
	Folder *Folder `json:"folder,omitempty"`
	// Checks are the points at which the agent has code to ask.
	Checks []Point `json:"checks,omitempty"`
	// Revisions is how many times in a row a reply may be rejected, or finished work sent back.
	Revisions int `json:"revisions,omitempty"`
	// Recipe is the host program's own note of how to make the agent again. The runtime does not read it.
	Recipe string `json:"recipe,omitempty"`
	// Listings are the built-in prices and windows of the models above, for those that have some.
	Listings []Listing `json:"listings,omitempty"`
}

// Effect is what running a tool does to the world. The empty Effect is undeclared:
// the policy may classify such a tool, and otherwise it counts as a write.
type Effect string

// The effects.
const (
	EffectRead       Effect = "read"
	EffectIdempotent Effect = "idempotent" // safe to run again under the same key
	EffectWrite      Effect = "write"
)

// Repeatable reports whether a call with this effect may be run again when its outcome is lost.
func (e Effect) Repeatable() bool { return e == EffectRead || e == EffectIdempotent }

// ToolDef describes a tool to the model and to the runtime.
type ToolDef struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Schema      string `json:"schema,omitempty"` // JSON Schema text for the arguments
	Effect      Effect `json:"effect,omitempty"`
	Concurrent  bool   `json:"concurrent,omitempty"` // may run beside other concurrent calls
	// Resource is the argument that names what a concurrent call works on.
	Resource string   `json:"resource,omitempty"`
	Timeout  Duration `json:"timeout,omitempty"`
	// Validates and Reconciles say that the tool has a check at [PointValidate] and at [PointReconcile].
	Validates  bool `json:"validates,omitempty"`
	Reconciles bool `json:"reconciles,omitempty"`
	// Ends is set for a tool whose successful call ends the task.
	Ends StopReason `json:"ends,omitempty"`
	// Child names the agent of a tool that hands its work to a child. With Threads, calls with one Resource go to one child.
	Child   string `json:"child,omitempty"`
	Threads bool   `json:"threads,omitempty"`
	// Builtin is set for the tools that serve the runtime's own controls.
	Builtin Builtin `json:"builtin,omitempty"`
	// Sandbox is set for a tool that runs commands.
	Sandbox Sandbox `json:"sandbox,omitempty"`
}

// Sandbox is how a tool confines the commands that no person has approved.
type Sandbox string

// The sandboxes.
const (
	SandboxLandlock    Sandbox = "landlock"
	SandboxUnavailable Sandbox = "unavailable" // the system has none
	SandboxOff         Sandbox = "off"         // the agent's settings turn it off
)

// Sandbox is the weakest that any of the tools has, or is empty if none runs commands.
func (s *Setup) Sandbox() (weakest Sandbox) {
	for i := range s.Tools {
		if sandbox := s.Tools[i].Sandbox; sandbox != "" && (weakest == "" || weakest == SandboxLandlock) {
			weakest = sandbox
		}
	}
	return weakest
}

// Builtin is what a tool of the runtime's own is for.
type Builtin string

// The built-in tools.
const (
	BuiltinOutput Builtin = "output" // reads on in what was clipped
	// BuiltinProposal and BuiltinProgress take a [ProgressReport]. The second succeeds only if a check confirms it.
	BuiltinProposal Builtin = "proposal"
	BuiltinProgress Builtin = "progress"
)
