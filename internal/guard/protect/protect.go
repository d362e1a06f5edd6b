// Package protect keeps a guarded agent from changing its own guard, whatever the policy says. It finds the calls that
// would change the guard's files (files.go), steer through agentlog (programs.go), or start a client without the hook
// (clients.go).
//
// It reads a call as the policy's rules do, and also looks at the disk, to see where links lead. It cannot see what a
// script does, so it stops an agent that takes a short cut, and is no sandbox.
package protect

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/shell"
)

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
func (g Guard) Check(call Call) (why string) {
	if slices.Contains(clients.Of(call.Client).Reads, call.Tool) {
		return ""
	}
	c := toolcall.Call{Tool: call.Tool, Args: withPatchAsInput(call), Folder: files.NewFolder(eventlog.Folder{Path: call.Folder}, "")}
	line, touched, script, err := read(c)
	if err != nil { // The client's shell may understand what we do not.
		return g.protectedIn(call.Folder).mentionedIn(call.Args, "agentlog")
	}
	programs := script.Invocations()
	for _, program := range programs {
		if why := cmp.Or(checkAgentlog(program, call.Folder), checkClient(program, script, call.Folder)); why != "" {
			return why
		}
	}
	inline := slices.ContainsFunc(programs, runsInlineCode)
	if !inline && !slices.ContainsFunc(touched, func(f files.File) bool { return f.Write || f.Guessed }) {
		return "" // Most calls end here, with no look at the disk.
	}
	p := g.protectedIn(call.Folder)
	if why = p.changedBy(touched, script); why != "" {
		return why
	}
	writesUnknown := slices.ContainsFunc(touched, func(f files.File) bool { return f.Write && f.Unknown })
	switch {
	case writesUnknown:
		return p.mentionedIn(line.Text, "which agentlog", "command -v agentlog")
	case inline:
		return p.mentionedIn(line.Text)
	}
	return ""
}

// read finds a call's command, and the files that the call touches.
func read(c toolcall.Call) (line toolcall.Command, touched []files.File, script *shell.Script, err error) {
	if line, err = toolcall.CommandOf(c.Tool, c.Args, c.Folder.IsWindows()); err != nil {
		return line, nil, nil, err
	}
	line.Bash = knownVariables(line.Bash) + line.Bash
	script, err = toolcall.Parse(line.Bash)
	touched, filesErr := c.Touched(line)
	return line, touched, script, cmp.Or(err, filesErr)
}

// knownVariables returns assignments for those variables of a command that lead to the guard's files. The hook has the
// same environment as the command will have.
func knownVariables(command string) (assignments string) {
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CODEX_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGENTLOG_LOG"} {
		if value := os.Getenv(name); value != "" && strings.Contains(command, name) {
			assignments += "export " + name + "=" + shell.Join([]string{value}) + "\n"
		}
	}
	return assignments
}

// withPatchAsInput returns the call's arguments. Codex gives a hook its patch under the name command, where it would be
// taken for a shell's.
func withPatchAsInput(call Call) string {
	var hooked struct {
		Command string `json:"command"`
	}
	if call.Tool != "apply_patch" || json.Unmarshal([]byte(call.Args), &hooked) != nil || hooked.Command == "" {
		return call.Args
	}
	args, _ := json.Marshal(map[string]string{"input": hooked.Command}) // It has just been read as valid text.
	return string(args)
}
