package proptest_test

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/proptest"
	"github.com/agentlog/agentlog/runtime"
)

// argumentsFor returns those with which a tool of this schema ran, a line each. Most calls must have fitted the schema.
func argumentsFor(t *testing.T, schema string, samples map[string][]any) string {
	t.Helper()
	var ran []string
	tool := runtime.FromSchema("order", "", schema, func(_ context.Context, c runtime.Call, _ json.RawMessage) (eventlog.Content, error) {
		ran = append(ran, c.Args)
		return eventlog.Text("ok"), nil
	})
	made := 0
	check(t, func() proptest.World {
		calls := 0
		w := worldOf(allow, func(s proptest.Session) error { calls = len(s.Calls); return nil }, tool)
		w.Close = func() { made += calls }
		return w
	}, proptest.Options{Cases: 60, Samples: samples}).passes()
	if len(ran) < made*3/4 || len(ran) == made {
		t.Errorf("%d of %d calls ran; most should, but not all", len(ran), made)
	}
	return strings.Join(ran, "\n")
}

func TestArgumentsCoverTheirSchema(t *testing.T) {
	for name, c := range map[string]struct {
		property string
		want     []string // patterns
	}{
		"bounds":           {`{"type":"integer","minimum":3,"exclusiveMaximum":900}`, []string{`:3}`, `:899}`}},
		"multiples":        {`{"type":"integer","multipleOf":250,"minimum":1,"maximum":1100}`, []string{`:250}`, `:1000}`}},
		"fractions":        {`{"type":"number","exclusiveMinimum":0,"maximum":1}`, []string{`:0\.01}`, `:1}`}},
		"a narrow range":   {`{"type":"number","exclusiveMinimum":0.001,"exclusiveMaximum":0.002}`, []string{`:0\.0015}`}},
		"no bounds":        {`{"type":"integer"}`, []string{`:0}`, `:-1}`, `:\d{16}}`}},
		"an enum":          {`{"enum":["low","high",7]}`, []string{`"low"`, `"high"`, `:7}`}},
		"lengths":          {`{"type":"string","minLength":20,"maxLength":22}`, []string{`:"[^"]{20}"`, `:"[^"]{22}"`}},
		"a pattern":        {`{"type":"string","pattern":"^A-[0-9]{4}$"}`, []string{`"A-\d{4}"`}},
		"a format":         {`{"type":"string","format":"date"}`, []string{`"\d{4}-\d\d-\d\d"`}},
		"null":             {`{"type":["null","boolean"]}`, []string{`null`, `true`, `false`}},
		"a set":            {`{"type":"array","items":{"enum":[1,2,3]},"minItems":2,"maxItems":3,"uniqueItems":true}`, []string{`\[\d,\d\]`, `\[\d,\d,\d\]`}},
		"a tuple":          {`{"type":"array","prefixItems":[{"const":"a"},{"type":"boolean"}],"items":false}`, []string{`\["a",true\]`}},
		"a map":            {`{"type":"object","additionalProperties":{"const":5}}`, []string{`:{}`, `"key2":5`}},
		"an optional part": {`{"type":"object","properties":{"a":{"const":1},"b":{"const":2}},"required":["a"]}`, []string{`{"a":1}`, `{"a":1,"b":2}`}},
		"a choice":         {`{"oneOf":[{"const":"x"},{"type":"array","items":{"const":1},"minItems":1}]}`, []string{`"x"`, `\[1`}},
		"allOf":            {`{"allOf":[{"properties":{"a":{"const":1}},"required":["a"]},{"properties":{"b":{"const":2}},"required":["b"]}]}`, []string{`{"a":1,"b":2}`}},
		"recursion":        {`{"$ref":"#/$defs/tree"}`, []string{`:{}`, `"kids":\[{`}},
		"not":              {`{"type":"integer","minimum":0,"maximum":2,"not":{"const":0}}`, []string{`:1}`, `:2}`}},
	} {
		t.Run(name, func(t *testing.T) {
			const tree = `{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/tree"}}}}`
			got := argumentsFor(t, `{"type":"object","required":["v"],"properties":{"v":`+c.property+`},"$defs":{"tree":`+tree+`}}`, nil)
			for _, want := range c.want {
				if !regexp.MustCompile(want).MatchString(got) {
					t.Errorf("nothing matches %s in:\n%.1000s", want, got)
				}
			}
		})
	}
}

type line struct {
	SKU   string `json:"sku"`
	Count int    `json:"count"`
	Note  string `json:"note,omitempty"`
}

type basket struct {
	SKU   string   `json:"sku,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	Lines []line   `json:"lines"`
}

func basketTool(run func(basket)) runtime.Tool {
	return runtime.Func("order", "", func(_ context.Context, _ runtime.Call, b basket) (string, error) { run(b); return "ok", nil })
}

func TestSamplesGoWhereTheirKeysSay(t *testing.T) {
	schema := basketTool(nil).Def().Schema
	got := argumentsFor(t, schema, map[string][]any{
		"sku": {"outer"}, "lines.sku": {"inner"}, "order.tags": {"gift", []string{"a", "list"}}, "count": {rapid.IntRange(7001, 7009)},
	})
	for _, want := range []string{`],"sku":"outer"`, `"sku":"inner"}`, `"tags":["gift"`, `"tags":["a","list"]`, `"count":700`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in:\n%.1000s", want, got)
		}
	}
	if strings.Contains(got, `],"sku":"inner"`) {
		t.Error("the sample for the lines went to the basket")
	}
	whole := argumentsFor(t, schema, map[string][]any{"order": {basket{Lines: []line{{SKU: "whole", Count: 2}}}}})
	if !strings.Contains(whole, `{"lines":[{"count":2,"sku":"whole"}]}`) {
		t.Errorf("the sample for the tool is not in:\n%.1000s", whole)
	}
}

func TestNestedArgumentsShrink(t *testing.T) {
	check(t, func() proptest.World {
		var err error
		return worldOf(allow, func(proptest.Session) error { return err }, basketTool(func(b basket) {
			if slices.ContainsFunc(b.Lines, func(l line) bool { return l.SKU == "nail" && l.Count > 77 }) {
				err = errors.New("too many nails")
			}
		}))
	}, proptest.Options{Samples: map[string][]any{"sku": {"saw", "nail"}}}).says(`#1 order {"lines":[{"count":78,"sku":"nail"}]}`, "Calls: 1,")
}
