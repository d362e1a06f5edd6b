package eventlog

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
	// Child is set for a tool that delegates to a child session, and names the child's agent. If Threads is set too,
	// calls with the same Resource go to the same child.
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

// Builtin says what one of the runtime's own tools is for.
type Builtin string

// The built-in tools.
const (
	BuiltinOutput Builtin = "output" // reads the part of a result that was clipped
	// BuiltinProposal and BuiltinProgress take a [ProgressReport]. The second succeeds only if a check confirms it.
	BuiltinProposal Builtin = "proposal"
	BuiltinProgress Builtin = "progress"
	BuiltinQuestion Builtin = "question" // asks the user, and waits for the answer
)
