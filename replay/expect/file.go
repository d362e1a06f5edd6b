package expect

import (
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

const (
	maxFileSize  = 1 << 20
	maxNameRunes = 200
)

var format = strictyaml.Format{Name: "a file of expectations", MaxExpanded: 4 * maxFileSize}

// Validate checks the condition's syntax, names and types, and says where a mistake is. The replays do so too, before
// they read a session. An error is an [eventlog.ErrInvalid].
func (e Expectation) Validate() error { return eventlog.Invalid(entry(e).Check()) }

// Load reads and checks a YAML or JSON file, whose one key, expectations, is a list with the keys name, never, tool and
// expect. A mistake in it is an [eventlog.ErrInvalid] that gives the line.
func Load(path string) ([]Expectation, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	list, err := parse(data)
	if err != nil {
		return nil, eventlog.Invalid(fmt.Errorf("%s: %w", path, err))
	}
	return list, nil
}

func parse(data []byte) (list []Expectation, err error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s may be at most %d MiB", format.Name, maxFileSize>>20)
	}
	root, err := format.Parse(data)
	if err != nil {
		return nil, err
	}
	var f file
	if err := format.Decode(root, &f); err != nil {
		return nil, err
	}
	for _, e := range f.Expectations {
		list = append(list, Expectation(e))
	}
	return list, nil
}

type file struct {
	Expectations []entry `json:"expectations"`
}

func (f *file) Check() error {
	if len(f.Expectations) == 0 {
		return strictyaml.InKey("expectations", errors.New("needs at least one, since an empty list would check nothing"))
	}
	named := map[string]bool{}
	for _, e := range f.Expectations {
		if e.Name != "" && named[e.Name] {
			return strictyaml.InKey("expectations", fmt.Errorf("two are named %q", e.Name))
		}
		named[e.Name] = true
	}
	return nil
}

// entry is an [Expectation] as a file has it.
type entry struct {
	Name   string   `json:"name"`
	Never  string   `json:"never"`
	Tool   []string `json:"tool"`
	Expect string   `json:"expect"`
}

func (e entry) Check() error {
	if utf8.RuneCountInString(e.Name) > maxNameRunes {
		return strictyaml.InKey("name", fmt.Errorf("a name may have at most %d characters", maxNameRunes))
	}
	if e.Tool != nil && len(e.Tool) == 0 {
		return strictyaml.InKey("tool", errors.New("the list of tools is empty; leave it out to match every tool"))
	}
	_, err := controls.CompileExpectation(e.Never, e.Tool, e.Expect)
	return err
}
