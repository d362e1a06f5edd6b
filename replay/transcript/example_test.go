package transcript_test

import (
	"fmt"

	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

func ExampleParse() {
	file, err := transcript.Parse([]byte(`[
		{"role": "user", "content": "Where is A-1?"},
		{"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "track", "arguments": "{}"}}]},
		{"role": "tool", "tool_call_id": "1", "content": "In Leeds."},
		{"role": "assistant", "content": "It is in Leeds."}
	]`))
	if err != nil {
		panic(err)
	}
	session := file.Sessions[0]
	state := projector.New(session.ID)
	for _, e := range session.Events {
		if err := state.Apply(e); err != nil {
			panic(err)
		}
	}
	summary := state.Summary()
	fmt.Println(summary.Format, summary.Turns, summary.Calls)
	// Output: openai-chat 2 map[track:1]
}
