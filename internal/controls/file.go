package controls

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/glob"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

// file is the policy file. Its JSON names are the file's keys, in YAML too. A value whose type has a Check method is
// checked, and compiled, as soon as it has been read.
type file struct {
	Default  eventlog.Verdict `json:"default"`
	Effects  effects          `json:"effects"`
	Rules    []rule           `json:"rules"`
	Budget   budget           `json:"budget"`
	Prices   prices           `json:"prices"`
	Drift    drift            `json:"drift"`
	Context  *contextLimits   `json:"context"`
	Memory   *memory          `json:"memory"`
	Children children         `json:"children"`
	System   *system          `json:"system"`
	Approval approval         `json:"approval"`
	Retry    *retry           `json:"retry"`
}

// format is how a policy file is read.
var format = strictyaml.Format{
	Name:        "a policy",
	MaxExpanded: 4 * MaxFileSize,
	Keywords:    []reflect.Type{reflect.TypeFor[eventlog.Verdict](), reflect.TypeFor[eventlog.Method]()},
}

func parseTree(data []byte) (*yaml.Node, error) {
	root, err := format.Parse(data)
	return root, explainEmpty(err)
}

func explainEmpty(err error) error {
	if errors.Is(err, strictyaml.ErrEmpty) {
		return errors.New(`the policy is empty; the least it must say is "default: allow", or ask, or deny`)
	}
	return err
}

func (f *file) Check() error {
	names := map[string]bool{}
	for _, r := range f.Rules {
		if names[r.Name] {
			return strictyaml.InKey("rules", fmt.Errorf("two rules are named %q", r.Name))
		}
		names[r.Name] = true
	}
	return oneOf("default", f.Default, eventlog.VerdictAllow, eventlog.VerdictAsk, eventlog.VerdictDeny)
}

// dropEmpty removes the sections that have no control left in them.
func (f *file) dropEmpty() {
	if len(f.System.controls()) == 0 {
		f.System = nil
	}
	if f.Context != nil && *f.Context == (contextLimits{}) {
		f.Context = nil
	}
	if f.Memory != nil && f.Memory.Recall == nil {
		f.Memory = nil
	}
}

type effects struct {
	Read       patterns `json:"read"`
	Idempotent patterns `json:"idempotent"`
}

type approval struct {
	Timeout durationText `json:"timeout"`
}

// durationText is a length of time as the file spells it, such as 90s. It is empty if it is not set.
type durationText string

func (s durationText) Check() error {
	const longest = 100 * 365 * 24 * time.Hour
	if d, err := time.ParseDuration(string(s)); err != nil || d < 0 || d > longest {
		return fmt.Errorf("want a duration such as 90s, 30m or 2h, not %.40q", string(s))
	}
	return nil
}

func (s durationText) duration() time.Duration {
	d, _ := time.ParseDuration(string(s)) // it has been checked
	return d
}

func oneOf[Word ~string](key string, got Word, want ...Word) error {
	if slices.Contains(want, got) {
		return nil
	}
	names := make([]string, len(want))
	for i, v := range want {
		names[i] = string(v)
	}
	choice := strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
	if got == "" {
		return strictyaml.InKey(key, errors.New("is required: "+choice))
	}
	return strictyaml.InKey(key, fmt.Errorf("want %s, not %.40q", choice, got))
}

// pattern is a glob over the names of tools or models.
type pattern string

func (p pattern) Check() error {
	if err := glob.Check(string(p)); err != nil {
		return fmt.Errorf("%w; write several as a list, such as [a, b*]", err)
	}
	return nil
}

func (p pattern) matches(name string) bool { return glob.Match(string(p), name) }

type patterns []pattern

func (ps patterns) match(name string) bool {
	return slices.ContainsFunc(ps, func(p pattern) bool { return p.matches(name) })
}
