package transcript_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/replay/transcript"
)

func atif(agent string, steps ...string) string {
	return fmt.Sprintf(`{"schema_version":"ATIF-v1.7","session_id":"s","agent":{"name":%q,"version":null},"steps":[`+"\n%s]}", agent, strings.Join(steps, ",\n"))
}

var atifSamples = map[string]sample{
	"atif": {atif("x", `{"source":"system","message":"P"}`,
		`{"step_id":"u","source":"user","message":[{"type":"text","text":"see"},{"type":"image","source":{"media_type":"image/png","path":"a.png"}}]}`,
		`{"source":"agent","model_name":"m","message":"","reasoning_content":"hm","metrics":{"prompt_tokens":9,"completion_tokens":2,"cached_tokens":4},
		  "tool_calls":[{"tool_call_id":"1","function_name":"a","arguments":{"k": 1}},{"tool_call_id":"2","function_name":"b","arguments":"text"}],
		  "observation":{"results":[{"content":"unnamed"},{"source_call_id":"1","content":"no","extra":{"is_error":true}}]}}`,
		`{"source":"system","message":"later"}`,
	), []string{
		"atif map[model:m] prompt=P turns=1 usage=&{9 2 4 0} last=see", "user: see image/png(a.png)",
		`assistant: think(hm|) a{"k":1} b{"input":"text"}`, "tool: error(no) ok(unnamed)", "system: later",
	}},
	"atif, continued, with calls as text": {atif("x",
		`{"source":"agent","is_copied_context":true,"message":"old","tool_calls":[{"function_name":"rm","arguments":{}}],"observation":{"results":[{"content":"gone"}]}}`,
		`{"source":"agent","message":"ls","observation":{"results":[{"content":"a.py"}]}}`,
	), []string{"atif map[] prompt= turns=1 usage=<nil> last=", "assistant: old rm {}", "user: gone", "assistant: ls", "user: a.py", "hidden calls"}},
	"atif, compacted, from codex": {atif("codex", `{"source":"user","message":"go"}`,
		`{"source":"system","message":"x","observation":{"results":[{"content":"so far"}]},"extra":{"context_management":{"type":"compaction","boundary":"replace"}}}`,
		`{"source":"user","message":"<environment_context></environment_context>"}`,
	), []string{"atif map[] prompt= turns=0 usage=<nil> last=go", "user: so far", "user: <environment_context></environment_context>"}},
	"atif, with totals and a reward": {`{"schema_version":"ATIF-v1.0","extra":{"task_id":7,"reward":1},"steps":[{"source":"agent","message":"a"}],
		"final_metrics":{"total_prompt_tokens":9,"total_completion_tokens":2}}`, []string{
		"atif map[outcome:passed reward:1 task:7] prompt= turns=1 usage=&{9 2 0 0} last=", "assistant: a",
	}},
}

func TestSubagentsNameTheirParents(t *testing.T) {
	const (
		root  = `{"schema_version":"ATIF-v1.7","session_id":`
		steps = `"steps":[{"source":"user","message":"a"}]`
	)
	for text, want := range map[string]string{
		root + `"p",` + steps + `,"subagent_trajectories":[{"session_id":"p","trajectory_id":"c",` + steps + `}]}`:                                                     "p< c<p ",
		`[` + root + `"c",` + steps + `},` + root + `"p","steps":[{"source":"system","observation":{"results":[{"subagent_trajectory_ref":[{"session_id":"c"}]}]}}]}]`: "c<p p< ",
		root + `"c","parent_trajectory_ref":{"session_id":"p"},` + steps + `}`:                                                                                         "c<p ",
		codex(`"type":"session_meta","payload":{"id":"c","source":{"subagent":{"thread_spawn":{"parent_thread_id":"p"}}}}`, codexSays("user", "a")):                    "c<p ",
	} {
		var got strings.Builder
		for _, session := range must(transcript.Parse([]byte(text))).Sessions {
			fmt.Fprintf(&got, "%s<%s ", session.ID, fold(session).Started().Parent)
		}
		if got.String() != want {
			t.Errorf("%s:\n got %s\nwant %s", text, &got, want)
		}
	}
}
