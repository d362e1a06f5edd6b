package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/schema"
)

// Check has a shortcut for simple schemas. A comment in a schema changes nothing that it says, but the shortcut does not
// know that keyword, so then the validator decides alone.
func TestSimpleSchemasAreCheckedAsTheValidatorChecksThem(t *testing.T) {
	properties := []string{
		`{"type":"string","description":"d"}`, `{"type":["null","string"]}`, `{"type":"integer"}`, `{"type":"number"}`,
		`{"type":"boolean","default":true}`, `{"type":"array"}`, `{"type":"string","minLength":2}`, `{"type":"integer","minimum":0}`,
		`{"type":"string","enum":["x"]}`, `{"type":"string","const":null}`, `{}`, `true`, `false`,
	}
	keywords := []string{
		``, `,"additionalProperties":false`, `,"additionalProperties":{"type":"string"}`, `,"required":["a"]`,
		`,"required":["a","b"]`, `,"required":["a","a"]`, `,"maxProperties":1`, `,"patternProperties":{"^a":false}`,
		`,"$schema":"http://json-schema.org/draft-07/schema#"`,
	}
	arguments := []string{`{}`, `{"b":"x"}`, `[]`, `{"b":"x"} x`}
	for _, value := range []string{
		`"x"`, `"y"`, `""`, `"\ud800"`, `0`, `-0`, `-7`, `01`, `1.5`, `1e999`, strings.Repeat("9", 400), `true`, `false`, `null`, `[]`, `{}`,
	} {
		for _, others := range []string{``, `,"b":"x"`, `,"c":1`, `,"\u0061":` + value} {
			arguments = append(arguments, `{"a":`+value+others+`}`)
		}
	}
	for _, property := range properties {
		for _, keyword := range keywords {
			rest := fmt.Sprintf(`"type":"object","properties":{"a":%s,"b":{"type":"string"}}%s}`, property, keyword)
			simple, commented := "{"+rest, `{"$comment":"c",`+rest
			if err := schema.Usable(simple, ""); err != nil {
				t.Fatal(simple, err)
			}
			for _, args := range arguments {
				if got, want := schema.Check(simple, args), schema.Check(commented, args); (got == nil) != (want == nil) {
					t.Fatalf("%s against %s gives %v, and the validator says %v", args, simple, got, want)
				}
			}
		}
	}
}
