package main_test

import (
	"fmt"
	"strings"
	"testing"
)

type searched struct {
	Matches []struct {
		ID      string `json:"id"`
		Turn    int    `json:"turn"`
		Kind    string `json:"kind"`
		Excerpt string `json:"excerpt"`
	} `json:"matches"`
	More   bool `json:"more"`
	Copies int  `json:"copies"`
}

func (u *user) search(args ...string) searched {
	u.Helper()
	return decode[searched](u.run(0, append([]string{"search", "--json"}, args...)...))
}

func TestSearchFindsTextAsAPersonWouldTypeIt(t *testing.T) {
	u := newUser(t)
	u.write("a.jsonl", `{"role":"user","content":"İyi: ΟΔΟΣ or Straße? See postgres://kim:word@db/shop and C:\\new"}
{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"bash","arguments":"{\"command\":\"say \\\"Caf\\u00e9 \\ud83d\\ude00\\\" --force\\node\"}"}}]}
{"role":"tool","tool_call_id":"1","content":"Output: {\"body\":\"{\\\"name\\\":\\\"Zo\\\\u00eb\\\"}\"}"}
{"role":"assistant","content":"`+strings.Repeat("é ", 99)+`All\ndone\u001b[2J, all done `+strings.Repeat("é ", 99)+`"}
`)
	for text, want := range map[string]string{
		"οδος":                        "1 user İyi: ΟΔΟΣ or Straße?",
		"STRASSE?":                    "1 user İyi: ΟΔΟΣ or Straße?",
		"postgres://kim:word@db/shop": "1 user",
		`c:\new`:                      "1 user",
		`say "CAFÉ 😀"`:                `1 arguments {"command":"say "Café 😀" --force ode"}`,
		`caf\u00e9`:                   "1 arguments",
		"--force":                     "1 arguments",
		`"name":"zoë"`:                "1 result",
		"DONE":                        "2 assistant …é é é é é é é é é é é é é All done",
		"node":                        "",
	} {
		got := ""
		for _, m := range u.search("--", text, "a.jsonl").Matches {
			got += fmt.Sprintln(m.Turn, m.Kind, m.Excerpt)
		}
		if !strings.HasPrefix(got, want) || strings.Count(got, "\n") != min(len(want), 1) || len(got) > 200 {
			t.Errorf("%s finds %q, want %q", text, got, want)
		}
	}

	o := u.run(0, "search", "done", "a.jsonl").says(`assistant: …`, `done\x1b[2J`, "Found 1 match")
	command, _, _ := strings.Cut(o.stdout, "\n")
	u.run(0, append(strings.Fields(command)[1:], "--full")...).says("all done")
	u.run(0, "search", "absent", "a.jsonl", "--json").says(`"matches": []`)
	u.run(2, "search", " ", "a.jsonl").complains("is empty")
	u.run(2, "search", "a", "a.jsonl", "--limit", "-1").complains("negative")
	u.run(2, "search").complains("needs a text")
}

func TestSearchReportsACopiedTurnOnceAndStopsAtItsLimit(t *testing.T) {
	u := newUser(t)
	u.write("runs/a.jsonl", claudeReplies("first", 1, 2, 3))
	u.write("runs/b.jsonl", claudeReplies("resumed", 1, 2, 3, 4, 5))
	u.run(0, "import", "runs")
	for _, sources := range [][]string{{"runs"}, {"agentlog.db"}, {"runs", "agentlog.db"}} {
		for text, want := range map[string]int{"rm f": 3, "go on": 5} {
			if got := u.search(append([]string{text}, sources...)...); len(got.Matches) != want || got.Copies == 0 || got.More {
				t.Errorf("%q in %v finds %+v, want %d", text, sources, got, want)
			}
		}
	}
	if got := u.search("rm f", "--session", "first"); len(got.Matches) != 2 || got.Matches[1].ID != "first" || got.Matches[1].Turn != 3 {
		t.Errorf("one session has %+v", got)
	}
	for limit, more := range map[int]bool{2: true, 3: false} {
		if got := u.search("rm f", "runs", "--limit", fmt.Sprint(limit)); len(got.Matches) != limit || got.More != more {
			t.Errorf("--limit %d finds %+v", limit, got)
		}
	}
}

func TestSearchReportsWhatAForkCopiedOnce(t *testing.T) {
	u := newUser(t)
	u.run(0, append(u.scripted(say("Hello there."), say("Hello there, again.")), "--id", "first")...)
	u.run(0, "fork", "first", "--at", "1", "--id", "second", "Otherwise.")
	if got := u.search("hello there"); len(got.Matches) != 2 || got.Copies != 1 {
		t.Errorf("got %+v, want the shared reply and the fork's own", got)
	}
}
