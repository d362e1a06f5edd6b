package model_test

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

func TestAnthropicsOneHourWritesAndIterationsAreRead(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		const start = `{"input_tokens":1,"cache_creation_input_tokens":9,"cache_creation":{"ephemeral_1h_input_tokens":6,"ephemeral_5m_input_tokens":3}}`
		own := eventlog.Usage{Input: 10, Output: 2, CacheWrite: 9, CacheWrite1h: 6}
		for last, want := range map[string]runtime.Reply{
			`{"output_tokens":2,"cache_creation_input_tokens":9,"cache_creation":null,"iterations":null}`: {Usage: &own},
			`{"output_tokens":2,"iterations":[{"type":"message","input_tokens":1,"output_tokens":2}]}`:    {Usage: &own},
			`{"output_tokens":2,"iterations":[{"type":"message","model":"m-20260101","input_tokens":1,"cache_creation_input_tokens":9,"output_tokens":2},` +
				`{"type":"compaction","input_tokens":100,"output_tokens":20},{"type":"advisor_message","model":"wise","input_tokens":1000}]}`: {
				Usage: &eventlog.Usage{Input: 1110, Output: 22, CacheWrite: 9, CacheWrite1h: 6},
				Passes: []eventlog.ModelUsage{
					{Usage: eventlog.Usage{Input: 100, Output: 20}}, {Model: "wise", Usage: eventlog.Usage{Input: 1000}}, {Usage: own},
				},
			},
			`{"output_tokens":2,"iterations":[{"type":"compaction","input_tokens":-100}]}`: {},
		} {
			body := `data: {"type":"message_start","message":{"usage":` + start + "}}\n" +
				`data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":` + last + "}\n" + `data: {"type":"message_stop"}` + "\n"
			reply, err := messages.reading(func() io.Reader { return strings.NewReader(body) }).Reply(t.Context(), hello(), ignore)
			if diff := cmp.Diff(want, runtime.Reply{Usage: reply.Usage, Passes: reply.Passes}); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", last, err, diff)
			}
		}
	})
}
