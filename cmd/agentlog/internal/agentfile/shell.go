package agentfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/userdir"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

// Sandbox widens what a command may reach when it runs without a person's approval.
type Sandbox struct {
	Read     []string `yaml:"read" json:"read"`
	Write    []string `yaml:"write" json:"write"`
	Disabled bool     `yaml:"disabled" json:"disabled"`
}

// resolvePaths makes the paths absolute. They start at the agent file's folder, or with ~ at the user's home.
func (s *Sandbox) resolvePaths(dir string) error {
	for _, paths := range [][]string{s.Read, s.Write} {
		for i, path := range paths {
			switch {
			case path == "" || strings.Contains(path, "$"):
				return fmt.Errorf("sandbox: %.80q is no path; write it out, or begin it with ~/", path)
			case path == "~" || strings.HasPrefix(path, "~/"):
				home, err := userdir.Home()
				if err != nil {
					return fmt.Errorf("sandbox: %w", err)
				}
				paths[i] = filepath.Join(home, path[1:])
			case !filepath.IsAbs(path):
				paths[i] = filepath.Join(dir, path)
			}
		}
	}
	return nil
}

// Env is the variables to give a command or a server. In a value, ${NAME} stands for a variable of the environment.
// The file may also list names, each of which is passed on as it is.
type Env map[string]string

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// UnmarshalYAML implements yaml.Unmarshaler.
func (e *Env) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode {
		return node.Decode((*map[string]string)(e))
	}
	var names []string
	if node.Decode(&names) != nil || slices.ContainsFunc(names, func(name string) bool { return !variableName.MatchString(name) }) {
		// The entry is not quoted, since it may be the secret itself.
		return fmt.Errorf("line %d: env: want a list of names such as [GITHUB_TOKEN], or names with values such as {CI: true}", node.Line)
	}
	*e = Env{}
	for _, name := range names {
		(*e)[name] = "${" + name + "}"
	}
	return nil
}

// pairs returns the variables as NAME=VALUE.
func (e Env) pairs() (pairs []string, err error) {
	values, err := expandVariables(e)
	for _, name := range sorting.Keys(values) {
		pairs = append(pairs, name+"="+values[name])
	}
	return pairs, err
}

// initFiles returns the agent.yaml and policy.yaml that init has written in a folder. They set an agent's limits, so
// they are guarded even before a run has used them. Many programs have files of those names, so they count only if they
// parse as ours.
func initFiles(dir string) (files []string) {
	for name, parses := range map[string]func([]byte) bool{
		"policy.yaml": func(data []byte) bool { _, err := policy.Parse(data); return err == nil },
		"agent.yaml":  func(data []byte) bool { r, err := parse(data); return err == nil && r.Policy != "" },
	} {
		// Both parsers refuse a file that is too large.
		if file := filepath.Join(dir, name); parses(peek.File(file, maxFileSize+1)) {
			files = append(files, file)
		}
	}
	return files
}

// workspaceOptions returns the options for the agent's workspace, which a team's worktree gets too.
func (b *Built) workspaceOptions(r *Config) ([]workspace.Option, error) {
	env, err := r.Env.pairs()
	if err != nil {
		return nil, fmt.Errorf("env: %w", err)
	}
	for _, path := range r.Sandbox.Write {
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) { // Landlock can allow only a path that exists.
			return nil, fmt.Errorf("sandbox: there is no %s to write in; make it first", path)
		}
	}
	options := []workspace.Option{
		workspace.Protect(r.protected()...), workspace.Controls(slices.Concat(r.Protect, initFiles(r.Workspace))...),
		workspace.Secrets(b.Secrets...),
		workspace.Env(env...), workspace.Readable(r.Sandbox.Read...), workspace.Writable(r.Sandbox.Write...),
	}
	if r.Sandbox.Disabled {
		options = append(options, workspace.NoSandbox())
	}
	return append(options, ifSet(workspace.ShellTimeout, r.ShellTimeout)...), nil
}

// ifSet returns the option for a value, or no option if the value is zero.
func ifSet[V comparable, O any](option func(V) O, value V) []O {
	var unset V
	if value == unset {
		return nil
	}
	return []O{option(value)}
}
