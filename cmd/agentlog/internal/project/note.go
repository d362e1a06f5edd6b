package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/userdir"
)

const (
	logName  = "log.db"
	noteName = "project.json"
)

// note lies beside a log, and says which project the log belongs to.
type note struct {
	Root     string `json:"root"`
	Identity string `json:"identity,omitzero"`
	// Left are the old logs, by their paths from the root, that the user has chosen to leave where they are.
	Left []string `json:"left,omitempty"`
}

func projectsDir() (string, error) {
	state, err := userdir.State()
	return filepath.Join(state, "projects"), err
}

// All returns the projects that are on record, each with the root that it had when a session last ran in it.
func All() (projects []*Project, err error) {
	dir, err := projectsDir()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	for _, entry := range entries {
		// A project whose note is unreadable still finds its log by the name that fresh gives, and writes the note again.
		var n note
		if data, err := os.ReadFile(filepath.Join(dir, entry.Name(), noteName)); err == nil && json.Unmarshal(data, &n) == nil {
			projects = append(projects, &Project{Root: n.Root, Log: filepath.Join(dir, entry.Name(), logName), stored: n})
		}
	}
	return projects, nil
}

// Register makes the folder for the project's log, and records where the project is now.
func (p *Project) Register() error {
	if p.stored.Root == p.Root && p.stored.Identity == identity(p.Root) {
		return nil
	}
	return p.save(p.stored.Left)
}

func (p *Project) save(left []string) error {
	n, dir := note{Root: p.Root, Identity: identity(p.Root), Left: slices.Clip(left)}, filepath.Dir(p.Log)
	data, err := json.Marshal(n, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = replaceFile(filepath.Join(dir, noteName), data)
	}
	if err != nil {
		return fmt.Errorf("the project's log cannot be kept in the state folder: %w; set XDG_STATE_HOME, or name a log with --log", err)
	}
	p.stored = n
	return nil
}

// replaceFile never lets another process read half a note.
func replaceFile(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".note")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
