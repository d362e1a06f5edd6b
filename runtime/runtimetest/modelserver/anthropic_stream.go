package modelserver

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

var anthropicStops = stopReasons{said: "end_turn", called: "tool_use", length: "max_tokens", refusal: "refusal", paused: "pause_turn"}

func (a *anthropic) content(out stream, from origin, reply runtime.Reply) {
	a.from = from
	var opening *eventlog.Usage
	if reply.Usage != nil {
		opening = new(*reply.Usage)
		opening.Output = min(opening.Output, 1)
	}
	out.event("message_start", `,"message":{"id":%s,"type":"message","role":"assistant","model":%s,"content":[],"usage":%s}`,
		from.replyID("msg"), from.model, anthropicUsage(opening))
	out.event("ping", "")
	for i, b := range reply.Content {
		a.follow("assistant", a.streamBlock(out, i, b))
		out.event("content_block_stop", `,"index":%s`, i)
	}
}

// streamBlock sends a block, and appends it to a.sent. It returns the part of the block that a signature covers.
func (a *anthropic) streamBlock(out stream, i int, b eventlog.Block) (sent block) {
	start := func(template string, values ...any) {
		out.event("content_block_start", `,"index":%s,"content_block":%s`, i, jsontext.Value(fill(template, values...)))
	}
	keep := func(template string, values ...any) {
		a.sent = append(a.sent, jsontext.Value(fill(template, values...)))
	}
	deltas := func(kind, field string, texts ...string) {
		for _, text := range texts {
			out.event("content_block_delta", `,"index":%s,"delta":{"type":%s,%s:%s}`, i, kind+"_delta", field, text)
		}
	}
	switch {
	case b.Reasoning != nil && b.Reasoning.Redacted:
		sent = block{Type: "redacted_thinking", Data: a.sign("")}
		start(`{"type":"redacted_thinking","data":%s}`, sent.Data)
		keep(`{"type":"redacted_thinking","data":%s}`, sent.Data)
	case b.Reasoning != nil:
		sent = block{Type: "thinking", Signature: a.sign(b.Reasoning.Text)}
		start(`{"type":"thinking","thinking":"","signature":""}`)
		deltas("thinking", "thinking", pieces(b.Reasoning.Text)...)
		deltas("signature", "signature", sent.Signature)
		keep(`{"type":"thinking","thinking":%s,"signature":%s}`, b.Reasoning.Text, sent.Signature)
	case b.Call != nil:
		sent = block{Type: "tool_use", Name: b.Call.Tool, Input: jsontext.Value("{}")}
		if b.Call.Args != "" {
			sent.Input = jsontext.Value(b.Call.Args)
		}
		start(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, a.from.callID(b.Call, "toolu", i), b.Call.Tool)
		deltas("input_json", "partial_json", pieces(b.Call.Args)...)
		input := sent.Input
		if !input.IsValid() { // only a stream can carry arguments that are cut off
			input = jsontext.Value("{}")
		}
		keep(`{"type":"tool_use","id":%s,"name":%s,"input":%s}`, a.from.callID(b.Call, "toolu", i), b.Call.Tool, input)
	case b.Text == "" && b.Opaque != nil:
		start(`%s`, jsontext.Value(b.Opaque.Data))
		keep(`%s`, jsontext.Value(b.Opaque.Data))
		_ = json.Unmarshal([]byte(b.Opaque.Data), &sent) // a block that this cannot read is rejected when it comes back
	default:
		sent = block{Type: "text", Text: b.Text}
		start(`{"type":"text","text":""}`)
		deltas("text", "text", pieces(b.Text)...)
		keep(`{"type":"text","text":%s}`, b.Text)
	}
	return sent
}

func (a *anthropic) finish(out stream, reply runtime.Reply) {
	if reply.Finish == eventlog.FinishPaused {
		a.pauses.Store(a.history, true)
	}
	usage := "null"
	if reply.Usage != nil {
		usage = fill(`{"output_tokens":%s}`, reply.Usage.Output)
	}
	out.event("message_delta", `,"delta":{"stop_reason":%s},"usage":%s`, anthropicStops.of(reply), jsontext.Value(usage))
	out.event("message_stop", "")
}

func (a *anthropic) unstreamedBody(reply runtime.Reply) string {
	return fill(`{"id":%s,"type":"message","role":"assistant","model":%s,"content":%s,"stop_reason":%s,"usage":%s}`,
		a.from.replyID("msg"), a.from.model, a.sent, anthropicStops.of(reply), anthropicUsage(reply.Usage))
}

func anthropicUsage(u *eventlog.Usage) jsontext.Value {
	if u == nil {
		return jsontext.Value("null")
	}
	return jsontext.Value(fill(`{"input_tokens":%s,"cache_read_input_tokens":%s,"cache_creation_input_tokens":%s,"output_tokens":%s}`,
		u.Input-u.CacheRead-u.CacheWrite, u.CacheRead, u.CacheWrite, u.Output))
}
