package modelserver

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// event sends an event with its number in the stream.
func (s *responses) event(out stream, name, template string, values ...any) {
	out.event("response."+name, template+`,"sequence_number":%s`, append(values, s.events)...)
	s.events++
}

func (s *responses) content(out stream, from origin, reply runtime.Reply) {
	s.from = from
	s.event(out, "created", `,"response":{"id":%s,"object":"response","created_at":%s,"model":%s,"status":"in_progress","output":[]}`,
		from.replyID("resp"), createdAt, from.model)
	phase := "final_answer"
	if len(reply.Content.Calls()) > 0 {
		phase = "commentary"
	}
	for i, b := range reply.Content {
		it := s.itemOf(b, i, phase)
		s.event(out, "output_item.added", `,"output_index":%s,"item":%s`, i, jsontext.Value(it.render("", "in_progress")))
		for _, piece := range pieces(it.text) {
			s.event(out, it.deltas+".delta", `,"item_id":%s,"output_index":%s`+it.part+`,"delta":%s`, it.id, i, piece)
		}
		s.output = append(s.output, jsontext.Value(it.render(it.text, "completed")))
		s.event(out, "output_item.done", `,"output_index":%s,"item":%s`, i, s.output[i])
	}
}

// outputItem is a block of a reply, ready to be streamed.
type outputItem struct {
	id string
	// deltas is the type of the events that carry the text, and part is the member by which they name a part of the item.
	deltas, part, text string
	// render writes the item with any part of its text.
	render func(text, status string) string
}

func (s *responses) itemOf(b eventlog.Block, i int, phase string) outputItem {
	switch {
	case b.Reasoning != nil:
		id := s.from.blockID("rs", i)
		return outputItem{id, "reasoning_summary_text", `,"summary_index":0`, b.Reasoning.Text, func(text, _ string) string {
			summary, encrypted := "[]", ""
			if text != "" {
				summary = fill(`[{"type":"summary_text","text":%s}]`, text)
			}
			if s.encrypts {
				encrypted = encrypt(text)
			}
			return fill(`{"type":"reasoning","id":%s,"summary":%s,"encrypted_content":%s}`, id, jsontext.Value(summary), encrypted)
		}}
	case b.Call != nil:
		id := s.from.blockID("fc", i)
		return outputItem{id, "function_call_arguments", "", b.Call.Args, func(args, status string) string {
			return fill(`{"type":"function_call","id":%s,"status":%s,"call_id":%s,"name":%s,"arguments":%s}`,
				id, status, s.from.callID(b.Call, "call", i), b.Call.Tool, args)
		}}
	case b.Text == "" && b.Opaque != nil:
		return outputItem{render: func(string, string) string { return b.Opaque.Data }}
	}
	id := s.from.blockID("msg", i)
	return outputItem{id, "output_text", `,"content_index":0`, b.Text, func(text, status string) string {
		return fill(`{"type":"message","id":%s,"status":%s,"role":"assistant","phase":%s,"content":[{"type":"output_text","annotations":[],"text":%s}]}`,
			id, status, phase, text)
	}}
}

func (s *responses) finish(out stream, reply runtime.Reply) {
	status, _ := statusOf(reply)
	s.event(out, status, `,"response":%s`, jsontext.Value(s.unstreamedBody(reply)))
}

func (s *responses) unstreamedBody(reply runtime.Reply) string {
	status, details := statusOf(reply)
	return fill(`{"id":%s,"object":"response","created_at":%s,"model":%s,"status":%s,"incomplete_details":%s,"output":%s,"usage":%s}`,
		s.from.replyID("resp"), createdAt, s.from.model, status, jsontext.Value(details), s.output, openAIUsage(reply.Usage, "input", "output"))
}

func statusOf(reply runtime.Reply) (status, details string) {
	if reason := responsesStops.of(reply); reason != "" {
		return "incomplete", fill(`{"reason":%s}`, reason)
	}
	return "completed", "null"
}
