package setup

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/userdir"
)

// Clients are those that a guard can be installed in.
var Clients = []string{clients.ClaudeCode, clients.Codex}

// layout says where a client keeps its files.
type layout struct {
	title string
	// variable names the client's own folder. Without it, that is folder in the home folder. A project has one too.
	variable, folder string
	// userHooks and projectHooks are the files that we put the hook in.
	userHooks, projectHooks string
	// settings are all the files of either folder that can add, change or disable a hook.
	settings []string
	// transcripts is the subfolder that has the sessions.
	transcripts string
}

var layouts = map[string]layout{
	clients.ClaudeCode: {
		title: "Claude Code", variable: "CLAUDE_CONFIG_DIR", folder: ".claude", transcripts: "projects",
		// A hook names paths of this machine, so it goes in the project's file that is not shared.
		userHooks: "settings.json", projectHooks: "settings.local.json", settings: []string{"settings.json", "settings.local.json"},
	},
	clients.Codex: {
		title: "Codex", variable: "CODEX_HOME", folder: ".codex", transcripts: "sessions",
		userHooks: "hooks.json", projectHooks: "hooks.json", settings: []string{"hooks.json", "config.toml"},
	},
}

// Title is a client's name as its makers write it.
func Title(client string) string { return layouts[client].title }

// FolderName is the name of the folder in which a project has its settings for a client.
func FolderName(client string) string { return layouts[client].folder }

// SettingsNames are the names of the files in a client's folder that decide which hooks run.
func SettingsNames(client string) []string { return layouts[client].settings }

// Target is where a guard is installed.
type Target struct {
	Client string
	// Project is the real path of a project's folder, or empty for all of the user's sessions.
	Project string
}

// Folder returns the folder with the target's settings. It may not exist.
func (t Target) Folder() (string, error) {
	l := layouts[t.Client]
	if t.Project != "" {
		return filepath.Join(t.Project, l.folder), nil
	}
	if named := os.Getenv(l.variable); named != "" {
		return filepath.Abs(named)
	}
	home, err := userdir.Home()
	return filepath.Join(home, l.folder), err
}

// File returns the settings file that has the hook, or would have it.
func (t Target) File() (string, error) {
	folder, err := t.Folder()
	if t.Project != "" {
		return filepath.Join(folder, layouts[t.Client].projectHooks), err
	}
	return filepath.Join(folder, layouts[t.Client].userHooks), err
}

// Transcripts returns the folder in which a client keeps its sessions.
func Transcripts(client string) (string, error) {
	folder, err := Target{Client: client}.Folder()
	return filepath.Join(folder, layouts[client].transcripts), err
}

// ManagedFolder returns the folder in which an administrator keeps a client's settings for the whole machine.
func ManagedFolder(client string) string {
	switch {
	case client == clients.Codex:
		return "/etc/codex"
	case runtime.GOOS == "darwin":
		return "/Library/Application Support/ClaudeCode"
	case runtime.GOOS == "windows":
		return `C:\Program Files\ClaudeCode`
	}
	return "/etc/claude-code"
}
