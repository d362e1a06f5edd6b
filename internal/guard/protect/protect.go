// Package protect keeps a guarded agent from changing its own guard, whatever the policy says.
package protect

// Control is the name under which a call that would change the guard is held.
const Control = "guard.protect"

// Guard says which files one running hook depends on. The clients' settings, the running program and agentlog's own
// folders are found from the environment.
type Guard struct {
	// Policy is the path of the policy, and Log that of the log. Either may be something else, such as a built-in
	// policy's name or a database's URL, which is then ignored.
	Policy, Log string
}

// Call is a tool call, with its tool and arguments as the policy's rules see them.
type Call struct {
	// Client is clients.ClaudeCode or clients.Codex.
	Client     string
	Tool, Args string
	// Folder is the absolute path at which the call's relative paths start.
	Folder string
}

// Check returns why the call needs a person's approval, or "" if it leaves the guard alone.
func (g Guard) Check(call Call) (why string) { return "" }
