package strictyaml_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/internal/strictyaml"
)

// The tests of policies cover Parse and Decode.

type settings struct {
	Name  string             `yaml:"name"`
	Tries strictyaml.Integer `yaml:"tries"`
	Wait  time.Duration      `yaml:"wait"`
	Tools []string           `yaml:"tools"`
	Inner inner              `yaml:"inner"`
}

type inner struct {
	On bool `yaml:"on"`
}

func TestUnmarshalNamesTheLineAndTheCause(t *testing.T) {
	format := strictyaml.Format{Name: "an agent file", Hint: "see the example"}
	notNull := func(_ string, value *yaml.Node) error {
		if value.Tag == "!!null" {
			return errors.New("has no value")
		}
		return nil
	}
	for text, want := range map[string]string{
		"":                           "usual 0",
		"tries: 3\n---\n":            "usual 3",
		"<<: {name: a}\ntries: 2.0":  "a 2",
		"inner: {on: }":              "usual 0",
		"name: a\ninner: {off: 1}":   `line 2: unknown key "off"; see the example`,
		"tries: 1.5":                 "line 1: want a whole number, not 1.5",
		"tries: secret":              "line 1: want a whole number",
		"wait: secret":               "line 1: want a duration such as 90s or 10m",
		"tools: secret":              "line 1: want a list",
		"name: [a]":                  "line 1: want one value",
		"inner: secret":              "line 1: want keys with values",
		"inner: {on: secret}":        "line 1: want true or false",
		"name: a\ntools:":            "line 2: tools: has no value",
		"name: a\n---\nname: b":      "line 2: a second YAML document begins; an agent file is one",
		"name: a\n---\n---\nname: b": "line 3: a second YAML document begins; an agent file is one",
	} {
		out := settings{Name: "usual"}
		err := format.Unmarshal([]byte(text), &out, notNull)
		got := fmt.Sprintf("%s %d", out.Name, out.Tries)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
