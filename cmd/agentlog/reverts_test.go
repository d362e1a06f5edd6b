package main_test

import (
	"fmt"
	"strings"
	"testing"
)

const thread = "01a08a8b-9a80-7bd9-be31-8ad63a0ea6e1"

// rolloutOf is a file of a Codex thread, with a task of one call and two replies for each request. Each reply has 100
// tokens of input. A file of a later hour goes on from the first task of the first.
func rolloutOf(hour int, requests ...string) (name, content string) {
	var lines []string
	add := func(kind, payload string, args ...any) {
		lines = append(lines, fmt.Sprintf(`{"timestamp":"2026-09-10T%02d:00:%02dZ","type":%q,"payload":{%s}}`, hour, len(lines), kind, fmt.Sprintf(payload, args...)))
	}
	total := 0
	count := func(more int) {
		total += more
		add("event_msg", `"type":"token_count","info":{"total_token_usage":{"input_tokens":%d,"output_tokens":0},"last_token_usage":{"input_tokens":100,"output_tokens":0}}`, total)
	}
	name = fmt.Sprintf("rollout-2026-09-10T%02d-00-00-%s", hour, thread)
	if header := `"id":%q,"cwd":"/w","history_mode":"paginated"`; hour == 1 {
		add("session_meta", header, thread)
	} else {
		name += fmt.Sprintf("_01a08a8b-9a80-7bd9-be31-%012d", hour)
		add("session_meta", header+`,"history_base":{"thread_id":%[1]q,"end_ordinal_exclusive":8,"end_byte_offset":900}`, thread)
		count(200)
	}
	for _, request := range requests {
		add("event_msg", `"type":"task_started","turn_id":"the-task-that-is-%s"`, request)
		add("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":%q}]`, request)
		add("response_item", `"type":"function_call","name":"exec_command","arguments":"{}","call_id":"call_%s"`, request)
		add("response_item", `"type":"function_call_output","call_id":"call_%s","output":"ran %[1]s"`, request)
		count(100)
		add("response_item", `"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]`)
		if count(100); request == "compacting" { // a count that is no reply's
			count(100)
		}
	}
	return name + ".jsonl", strings.Join(lines, "\n") + "\n"
}

// writeThread puts each file of a thread that was reverted twice in a folder of its own: all/1, all/2 and all/3.
func (u *user) writeThread() {
	for hour, requests := range [][]string{{"kept", "undone"}, {"compacting"}, {"last"}} {
		name, content := rolloutOf(hour+1, requests...)
		u.write(fmt.Sprintf("all/%d/%s", hour+1, name), content)
	}
}

type counts struct {
	Sessions, Turns int
	ToolCalls       int `json:"tool_calls"`
	InputTokens     int `json:"input_tokens"`
}

func (u *user) counts(want counts, args ...string) outcome {
	u.Helper()
	o := u.run(0, append([]string{"stats", "--json"}, args...)...)
	if got := decode[counts](o); got != want {
		u.Errorf("agentlog %s: got %+v, want %+v", o.command, got, want)
	}
	return o
}

// hasWholeThread expects one session with every turn, in order.
func (u *user) hasWholeThread(sources ...string) {
	u.Helper()
	u.counts(counts{Sessions: 1, Turns: 8, ToolCalls: 4, InputTokens: 900}, sources...)
	rest := u.run(0, append([]string{"show", thread}, sources...)...).stdout
	for _, text := range []string{"ran kept", "ran undone", "a revert", "ran compacting", "turn 7", "a revert", "ran last"} {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			u.Fatalf("the session lacks %q at its place", text)
		}
	}
}

func TestARevertedCodexThreadIsOneSession(t *testing.T) {
	u := newUser(t)
	u.writeThread()
	u.hasWholeThread("all")
	u.hasWholeThread("all/3", "all/1", "all/2")
	u.counts(counts{Sessions: 1, Turns: 2, ToolCalls: 1, InputTokens: 200}, "all/3").complains("first turns is not among the sources")

	name, _ := rolloutOf(4)
	u.write("all/4/"+name, `{"type":"session_meta","payload":{"id":"`+thread+`"}}`+"\n") // reverted, and nothing said since
	u.hasWholeThread("all")
}

func TestARevertedCodexThreadImportsInAnyOrder(t *testing.T) {
	for _, order := range []string{"all", "all/1 all/2 all/3", "all/3 all/2 all/1", "all/1 all/3 all/2", "all/2 all", "early all/2 all/3 all/1"} {
		t.Run(order, func(t *testing.T) {
			u := newUser(t)
			u.writeThread()
			name, content := rolloutOf(1, "kept")
			u.write("early/"+name, content)
			for i, source := range strings.Fields(order) {
				if u.run(0, "import", source); i == 0 {
					u.run(0, "label", thread, "outcome=passed")
				}
			}
			u.hasWholeThread()
			u.run(0, "show", thread).says("outcome=passed")
			before := u.run(0, "export").stdout
			for _, again := range []string{"all/2", "all", "early", "all/3", "all/1"} {
				u.run(0, "import", again)
			}
			if u.run(0, "export").stdout != before {
				t.Error("importing again changed the log")
			}
			u.run(0, "verify")
		})
	}
}
