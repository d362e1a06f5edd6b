package control_test

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// The other tests hold the handler to the description. This keeps both from losing something together.
func TestTheAPIIsFrozen(t *testing.T) {
	const golden = "testdata/api.txt"
	have := description().promises()
	promised := strings.FieldsFunc(string(must(os.ReadFile(golden))), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !strings.HasPrefix(line, "#") && !slices.Contains(have, line) {
			t.Errorf("this is promised for good, and has gone or changed; put it back:\n%s", line)
		}
	}
	for _, line := range have {
		if !slices.Contains(promised, line) {
			t.Errorf("this is new; once its name can stay for good, add the line to %s:\n%s", golden, line)
		}
	}
}

func (a *api) promises() (lines []string) {
	addBody := func(lead string, p part) {
		for mediaType, content := range p.Content {
			if content.Schema != nil {
				mediaType = path.Base(content.Schema.Ref)
			}
			lines = append(lines, lead+" "+mediaType)
		}
	}
	for route, operation := range a.operations {
		for _, p := range operation.Parameters {
			p = p.from(a.Components.Parameters)
			lines = append(lines, route+" "+p.In+" "+p.Name)
		}
		if operation.RequestBody != nil {
			addBody(route+" takes", operation.RequestBody.from(a.Components.RequestBodies))
		}
		for status, response := range operation.Responses {
			if status != "default" {
				addBody(route+" answers "+status, response.from(a.Components.Responses))
			}
		}
	}
	for name, schema := range a.Components.Schemas {
		lines = append(lines, shapeOf(name, schema)...)
	}
	return slices.Sorted(slices.Values(lines))
}

// shapeOf has a line for each field and each value of an enumeration, so that adding one changes no other.
func shapeOf(name string, s *jsonschema.Schema) (lines []string) {
	for _, base := range s.AllOf {
		lines = append(lines, name+" has "+path.Base(base.Ref))
	}
	for field, schema := range s.Properties {
		lines = append(lines, shapeOf(name+"."+field, schema)...)
	}
	for _, value := range s.Enum {
		lines = append(lines, fmt.Sprint(name, " may be ", value))
	}
	switch {
	case s.Items != nil:
		return shapeOf(name+"[]", s.Items)
	case s.Ref != "":
		return []string{name + ": " + path.Base(s.Ref)}
	case len(lines) == 0:
		return []string{name + ": " + cmp.Or(s.Type, strings.Join(s.Types, " or "), "any")}
	}
	return lines
}
