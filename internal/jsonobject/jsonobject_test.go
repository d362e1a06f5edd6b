package jsonobject_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/jsonobject"
)

func FuzzMembersAgreesWithUnmarshal(f *testing.F) {
	for _, seed := range []string{
		``, `null`, `[]`, `"a"`, `{}`, ` { "a" : 1 , "b\n" : [ {"c": null} ] } `, `{"a":"\u00e9\/\"","b":""}`, `{"a":1,"\u0061":2}`,
		`{"a":{"b":1,"b":2}}`, `{"a":1}{}`, `{"a":1} x`, `{"a":1} "`, `{"a":1},`, `{"a":1,}`, `{"a":}`, `{"a"}`, `{"a":1`, `{1:2}`, `{"a":1]`,
		"{\"a\":\"\xff\"}", `{"a":"\ud800"}`, `{"a":"` + strings.Repeat("x", 10_000) + `","b":2}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want map[string]jsontext.Value
		valid := json.Unmarshal([]byte(text), &want) == nil && want != nil
		members, ok := jsonobject.Members(text)
		if ok != valid || ok && len(members) != len(want) {
			t.Fatalf("got %q, %t; want %q, %t", members, ok, want, valid)
		}
		for _, m := range members {
			var wantText string
			isString := json.Unmarshal(want[m.Name], &wantText) == nil && m.Value != "null"
			if got, is := jsonobject.Text(m.Value); m.Value != string(want[m.Name]) || is != isString || got != wantText {
				t.Errorf("%q is %s, with the text %q; want %s", m.Name, m.Value, got, want[m.Name])
			}
		}
	})
}
