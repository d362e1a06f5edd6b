package recipe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/runtime/memory"
)

const maxFileSize = 1 << 20

// Load reads an agent file, and makes its paths absolute.
func Load(path string) (*Recipe, error) {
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

func parse(data []byte) (*Recipe, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("an agent file may be at most %d MiB", maxFileSize>>20)
	}
	r, dec := New(), yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	if err := dec.Decode(r); err != nil && !errors.Is(err, io.EOF) {
		return nil, plainError(err)
	}
	return r, checkNodes(data, r)
}

// checkNodes finds the mistakes that the decoder ignores: a second document, a key with no value, and a value that
// cannot be used.
func checkNodes(data []byte, r *Recipe) error {
	dec := yaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return plainError(err)
		}
		root := doc.Content[0]
		if !first && root.Tag != "!!null" {
			return fmt.Errorf("line %d: a second YAML document begins; an agent file is one", doc.Line)
		}
		for pair := range slices.Chunk(root.Content, 2) {
			if err := r.checkKey(pair[0].Value, pair[1]); err != nil {
				return fmt.Errorf("line %d: %s: %w", pair[0].Line, pair[0].Value, err)
			}
		}
	}
}

func (r *Recipe) checkKey(key string, value *yaml.Node) error {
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

// Integer is a whole number in an agent file. It rejects a fraction, which the decoder would silently cut off an int.
type Integer int

// UnmarshalYAML implements yaml.Unmarshaler.
func (w *Integer) UnmarshalYAML(node *yaml.Node) error {
	var exact float64
	if node.Decode(&exact) == nil && exact != math.Trunc(exact) {
		return fmt.Errorf("line %d: want a whole number, not %.20s", node.Line, node.Value)
	}
	return node.Decode((*int)(w))
}

var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type \S+`)
	wrongValue = regexp.MustCompile("cannot unmarshal !!\\w+ (`.*` )?into (\\S+)")
)

// plainError rewords the decoder's errors in terms of the file, without the names of Go types.
func plainError(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if all, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = all.Errors[0]
	}
	text = unknownKey.ReplaceAllString(text, `unknown key "$1"; agentlog init writes an example`)
	return errors.New(wrongValue.ReplaceAllStringFunc(text, func(match string) string {
		switch want := wrongValue.FindStringSubmatch(match)[2]; {
		case want == "time.Duration":
			return "want a duration such as 90s or 10m"
		case want == "int":
			return "want a whole number"
		case want == "float64":
			return "want a number"
		case want == "bool":
			return "want true or false"
		case want == "string":
			return "want one value"
		case strings.HasPrefix(want, "[]"):
			return "want a list"
		}
		return "want keys with values"
	}))
}

// resolvePaths makes the paths absolute, starting from the agent file's folder, and protects that file.
func (r *Recipe) resolvePaths(file string) error {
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
