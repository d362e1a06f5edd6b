package agentfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/strictyaml"
	"github.com/agentlog/agentlog/runtime/memory"
)

const maxFileSize = 1 << 20

var format = strictyaml.Format{Name: "an agent file", Hint: "agentlog init writes an example"}

// Load reads an agent file, and makes its paths absolute.
func Load(path string) (*Config, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the agent file: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the agent file: %w", err)
	}
	if err := controlfile.Check(path); err != nil {
		return nil, err
	}
	r, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.file = path
	return r, r.resolvePaths(path)
}

func parse(data []byte) (*Config, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("an agent file may be at most %d MiB", maxFileSize>>20)
	}
	r := New()
	return r, format.Unmarshal(data, r, r.checkKey)
}

// checkKey finds the mistakes in one top-level key that the decoder accepts: no value, or a value that cannot be used.
func (r *Config) checkKey(key string, value *yaml.Node) error {
	switch {
	case value.Tag == "!!null" && key == "tools":
		return errors.New("has no value; give [] for no tools, or leave the key out for all")
	case value.Tag == "!!null" || key == "name" && r.Name == "":
		return errors.New("has no value; give one, or leave the key out")
	case key == "revisions" && *r.Revisions < 0:
		return errors.New("cannot be negative")
	case key == "fallback" && r.Fallback.Model == "", key == "reviewer" && r.Reviewer.Model == "":
		return errors.New("needs a model")
	case key == "memory" && (r.Memory == "" || eventlog.CheckSessionID(memory.StreamPrefix+r.Memory) != nil):
		return errors.New("wants a short name without spaces")
	case key == "agents":
		return r.checkAgents()
	case key == "result" && !r.Result.ofObject():
		return errors.New("must be a JSON Schema with type: object")
	}
	return nil
}

// resolvePaths makes the paths absolute, starting from the agent file's folder, and protects that file.
func (r *Config) resolvePaths(file string) error {
	file, err := filepath.Abs(file)
	dir := filepath.Dir(file)
	r.dir = dir
	if r.Workspace != "" && !filepath.IsAbs(r.Workspace) {
		r.Workspace = filepath.Join(dir, r.Workspace)
	}
	var policyErr error
	r.Policy, policyErr = policyfile.Resolve(r.Policy, dir)
	for i := range r.MCP {
		r.MCP[i].Dir = dir
	}
	r.ProtectFile(file)
	return errors.Join(err, policyErr, r.Sandbox.resolvePaths(dir))
}
