package setup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/agentlog/agentlog/internal/clients"
)

// Problem is a reason why a guard does not work, or not as the user means it to.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Message says what is wrong, and what to do about it.
	Message string `json:"message"`
}

// ProblemKind names a problem for scripts.
type ProblemKind string

// The kinds of problem. [Target.Status] finds the first five, and leaves the policy, the log and the sessions to its caller.
const (
	BadSettings  ProblemKind = "settings"
	Incomplete   ProblemKind = "incomplete"
	NoProgram    ProblemKind = "program"
	Disabled     ProblemKind = "disabled"
	Untrusted    ProblemKind = "untrusted"
	BadPolicy    ProblemKind = "policy"
	PolicyEdited ProblemKind = "policy_edited"
	NotFiring    ProblemKind = "not_firing"
	BadLog       ProblemKind = "log"
	Failing      ProblemKind = "failing"
	Killed       ProblemKind = "killed"
	CapReached   ProblemKind = "cap"
)

func problem(kind ProblemKind, format string, args ...any) Problem {
	return Problem{kind, fmt.Sprintf(format, args...)}
}

// Status is what a client's settings say of one guard.
type Status struct {
	File      string
	Installed bool
	Hook      Hook
	// Since is when the hook was installed or last changed. Fired is when the client last ran one of the guard's hooks.
	// Each is zero if it is not known.
	Since, Fired time.Time
	// Failure is why the hook could not judge the latest call. It is empty if the hook could.
	Failure  string
	Problems []Problem
}

// Status finds out whether the client will run the target's hook in a session that works in a project's folder.
func (t Target) Status(project string) (st Status) {
	st.File, _ = t.File() // begin meets the same error
	if t.Project != "" && t.isUsers() {
		return st
	}
	_, s, err := t.begin()
	if err != nil {
		st.Problems = []Problem{problem(BadSettings, "%v.", err)}
		return st
	}
	handlers := s.ours()
	if len(handlers) == 0 {
		return st
	}
	st.Installed, st.Hook, st.Since, st.Fired = true, handlers[0].Hook, t.record().Time, lastFired(t.Client)
	st.Failure = lastFailure(t.Client, st.Since)
	for _, event := range events[t.Client] {
		works := func(p placed) bool {
			return p.event.name == event && !s.narrowed(p) && string(s.source(p.handler.member("async"))) != "true"
		}
		if !slices.ContainsFunc(handlers, works) {
			st.Problems = append(st.Problems, problem(Incomplete, "The hook for %s is missing, or does not hold every call. Install the guard again.", event))
		}
	}
	if _, err := exec.LookPath(st.Hook.Program); err != nil {
		st.Problems = append(st.Problems, problem(NoProgram,
			"%s is gone or cannot be run, so every call is blocked. Install the guard again, or uninstall it.", st.Hook.Program))
	}
	if t.Client == clients.Codex {
		st.Problems = append(st.Problems, t.codexProblems(s, st.File, project)...)
	} else {
		st.Problems = append(st.Problems, claudeCodeProblems(project)...)
	}
	return st
}

// claudeCodeProblems finds the settings that turn hooks off. The first file that sets a key decides.
func claudeCodeProblems(project string) (problems []Problem) {
	managed := filepath.Join(ManagedFolder(clients.ClaudeCode), "managed-settings.json")
	users, _ := Target{Client: clients.ClaudeCode}.File() // The caller has read settings, so there is a home folder.
	own := filepath.Join(project, FolderName(clients.ClaudeCode))
	for _, key := range []struct {
		name  string
		files []string
	}{
		{"allowManagedHooksOnly", []string{managed}},
		{"disableAllHooks", []string{managed, filepath.Join(own, "settings.local.json"), filepath.Join(own, "settings.json"), users}},
	} {
		for _, file := range key.files {
			data, _ := readFile(file) // A file that cannot be read sets nothing.
			s, err := parseSettings(clients.ClaudeCode, data)
			if err != nil || s.root.member(key.name) == nil {
				continue
			}
			if s.root.member(key.name).kind == 't' {
				problems = append(problems, problem(Disabled, "%s is set in %s, so Claude Code does not run the hook.", key.name, file))
			}
			break
		}
	}
	if value := os.Getenv("CLAUDE_CODE_SIMPLE"); value == "1" || value == "true" {
		problems = append(problems, problem(Disabled, "CLAUDE_CODE_SIMPLE is set, so Claude Code runs no hooks."))
	}
	return problems
}
