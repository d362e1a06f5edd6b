package canonical_test

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/canonical"
)

func TestEqualValuesAreSpelledTheSame(t *testing.T) {
	for text, want := range map[string]string{
		`{ "b": [2.0, 1e2], "a": "x" }`: `{"a":"x","b":[2,100]}`,
		`"\u0041\/"`:                    `"A/"`,
		`"a\n"`:                         `"a\n"`,
		`{"id": 9007199254740993}`:      `{"id":9007199254740993}`,
		`{"a": 1, "a": 1}`:              `{"a": 1, "a": 1}`,
		`not JSON`:                      `not JSON`,
	} {
		if got := canonical.JSON(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if got := canonical.JSON(`{"a": 1, "a": 1}`, jsontext.AllowDuplicateNames(true)); got != `{"a":1,"a":1}` {
		t.Errorf("with repeated names allowed: got %s", got)
	}
}
