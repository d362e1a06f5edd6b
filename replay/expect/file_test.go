package expect_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/expect"
)

func load(t *testing.T, text string) ([]expect.Expectation, error) {
	path := filepath.Join(t.TempDir(), "e.yaml")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return expect.Load(path)
}

func TestAFileListsBothKinds(t *testing.T) {
	got := must(load(t, `expectations:
  - {name: no pay, tool: pay, never: true}
  - {tool: [a, "b*"], never: args.n > 1}
  - expect: answer != ""`))
	want := []expect.Expectation{
		{Name: "no pay", Tool: []string{"pay"}, Never: "true"}, {Tool: []string{"a", "b*"}, Never: "args.n > 1"}, {Expect: `answer != ""`},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAMistakeInAFileIsReportedWithItsPlace(t *testing.T) {
	const head = "expectations:\n  - never: 'true'\n"
	for text, want := range map[string][]string{
		"":                                        {"empty"},
		"expectations: []":                        {"at least one"},
		"expectation: []":                         {"line 1", "expectation"},
		head + "  - nevr: x":                      {"line 3", "nevr"},
		head + "  - name: a":                      {"line 3", "needs a condition"},
		head + "  - {never: a, expect: b}":        {"line 3", "not both"},
		head + "  - never: turn > 1 && tol":       {"line 3", "'tol'", "column 13"},
		head + "  - never: turn":                  {"line 3", "want true or false"},
		head + "  - never: answer == ''":          {"line 3", "finished session sees the answer"},
		head + "  - expect: tool == ''":           {"line 3", "no call of its own"},
		head + "  - {tool: a, expect: 'true'}":    {"line 3", "only with never"},
		head + "  - {tool: [], never: 'true'}":    {"line 3", "empty"},
		head + "  - never: |\n      1 <\n      x": {"line 2, column 1 of the expression"},
		head + "---\n" + head:                     {"second YAML document"},
		"expectations: [{name: a, never: 'true'}, {name: a, expect: 'true'}]": {`two are named "a"`},
		strings.Repeat(" ", 2<<20): {"at most 1 MiB"},
	} {
		_, err := load(t, text)
		for _, part := range append(want, "e.yaml") {
			if !errors.Is(err, eventlog.ErrInvalid) || !strings.Contains(err.Error(), part) {
				t.Errorf("%.80q: no %q in the error %v", text, part, err)
			}
		}
	}
}

func TestAReplayRefusesABadExpectation(t *testing.T) {
	for _, list := range [][]expect.Expectation{{{}}, {{Never: "tool =="}}, {{Never: "true"}, {Never: "true"}}} {
		if _, _, err := replay.Run(t.Context(), newShop(t).set(), replay.Options{Expectations: list}); !errors.Is(err, eventlog.ErrInvalid) {
			t.Errorf("%+v: %v", list, err)
		}
	}
}
