// Package userdir names the folders in which agentlog keeps a user's own files. They lie outside every project, so
// nothing that an agent does to its workspace reaches them.
package userdir

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
)

// Home is the user's home folder. A service or a cron job may have no $HOME, so the account's is used then.
func Home() (string, error) {
	if home, err := os.UserHomeDir(); err == nil {
		return home, nil
	}
	me, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("there is no home folder: $HOME is not set, and %w", err)
	}
	return me.HomeDir, nil
}

// Config is the folder with the user's signing key: ~/.config/agentlog on Linux. It may not exist yet.
func Config() (string, error) {
	if dir, err := os.UserConfigDir(); err == nil {
		return filepath.Join(dir, "agentlog"), nil
	}
	return inHome(".config")
}

// State is the folder with the user's default logs: $XDG_STATE_HOME/agentlog, or else ~/.local/state/agentlog. It may
// not exist yet.
func State() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "agentlog"), nil
	}
	return inHome(".local/state")
}

func inHome(dir string) (string, error) {
	home, err := Home()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, dir, "agentlog"), nil
}
