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

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/userdir"
)

const (
	logName      = "log.db"
	metadataName = "project.json"
)

// metadata is stored beside a log, and says which project the log belongs to.
type metadata struct {
	Root     string `json:"root"`
	Identity string `json:"identity,omitzero"`
	// Used are the subfolders, by their paths from the root, in which sessions have been started or imported.
	Used []string `json:"used,omitempty"`
	// Left are the old logs, by their paths from the root, that the user has chosen to leave where they are.
	Left []string `json:"left,omitempty"`
	// MovedFrom is the real path that the log had before it was migrated.
	MovedFrom string `json:"moved_from,omitzero"`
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
		// A project whose metadata is unreadable still finds its log by the name that newProject gives, and writes it
		// again.
		if n, err := readMetadata(filepath.Join(dir, entry.Name())); err == nil {
			projects = append(projects, &Project{Root: n.Root, Log: filepath.Join(dir, entry.Name(), logName), stored: n})
		}
	}
	return projects, nil
}

// Register makes the folder for the project's log. It records where the project is now, and that the log is used in dir.
func (p *Project) Register(dir string) error {
	const maxUsed = 1024
	dir, err := RealPath(dir)
	if err != nil {
		return err
	}
	n := p.stored
	if fromRoot, _ := filepath.Rel(p.Root, dir); dir != p.Root && filepath.IsLocal(fromRoot) && !p.hasRunIn(dir) {
		n.Used = append(slices.Clone(n.Used[max(0, len(n.Used)-maxUsed+1):]), fromRoot)
	} else if n.Root == p.Root && n.Identity == identity(p.Root) {
		return nil
	}
	return p.save(n)
}

// SetFormerPath records that the project's log was moved here from path.
func (p *Project) SetFormerPath(path string) error {
	n := p.stored
	n.MovedFrom = path
	return p.save(n)
}

// FormerPath is where a project's log was before it was migrated. It is empty for any other log.
func FormerPath(log string) string {
	dir, err := projectsDir()
	if err != nil || filepath.Dir(filepath.Dir(log)) != realpath.Of(dir) || filepath.Base(log) != logName {
		return ""
	}
	n, _ := readMetadata(filepath.Dir(log))
	return n.MovedFrom
}

func readMetadata(dir string) (n metadata, err error) {
	data, err := os.ReadFile(filepath.Join(dir, metadataName))
	if err == nil {
		err = json.Unmarshal(data, &n)
	}
	return n, err
}

// hasRunIn reports whether the log has been used in a subfolder, or below it.
func (p *Project) hasRunIn(dir string) bool {
	return slices.ContainsFunc(p.stored.Used, func(used string) bool {
		below, _ := filepath.Rel(dir, filepath.Join(p.Root, used))
		return filepath.IsLocal(below)
	})
}

func (p *Project) save(n metadata) error {
	n.Root, n.Identity = p.Root, identity(p.Root)
	dir := filepath.Dir(p.Log)
	data, err := json.Marshal(n, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = atomicfile.Write(filepath.Join(dir, metadataName), data)
	}
	if err != nil {
		return fmt.Errorf("the project's log cannot be kept in the state folder: %w; set XDG_STATE_HOME, or name a log with --log", err)
	}
	p.stored = n
	return nil
}
