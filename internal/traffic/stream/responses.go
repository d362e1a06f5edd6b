package stream

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

// responseCollector collects a reply of OpenAI's Responses API.
type responseCollector struct {
	response object
	items    map[int]*partialItem
	ended    bool
}

// partialItem is an item of the output. Its deltas matter only if the stream breaks off before the item is done.
type partialItem struct {
	item   object
	deltas partial
	done   bool
}

func (c *responseCollector) add(event object) (last bool, err error) {
	if event["response"] != nil {
		c.response = event.object("response")
	}
	switch kind := strings.TrimPrefix(event.text("type"), "response."); kind {
	case "output_item.added", "output_item.done":
		at := c.itemAt(event.number("output_index"))
		if id := at.item.text("id"); at.done && (event["output_index"] == nil || id != "" && id != event.object("item").text("id")) {
			at = c.itemAfterAll() // Some servers do not number their items.
		}
		at.item, at.done = event.object("item"), kind == "output_item.done"
	case "output_text.delta", "refusal.delta", "reasoning_text.delta", "reasoning_summary_text.delta",
		"function_call_arguments.delta", "custom_tool_call_input.delta":
		if event["delta"].Kind() == '"' {
			c.itemAt(event.number("output_index")).deltas.add(event["delta"])
		}
	case "completed", "incomplete", "failed", "cancelled":
		c.response = c.response.with(object{"status": encode(cmp.Or(c.response.text("status"), kind))})
		switch {
		case wire.IsSet(c.response["error"]):
			return true, wire.ParseError(c.response["error"])
		case kind == "failed":
			return true, openai.ErrUndescribed
		}
		c.ended = true
	}
	return c.ended, nil
}

func (c *responseCollector) itemAt(index int) *partialItem {
	if c.items == nil {
		c.items = map[int]*partialItem{}
	}
	if c.items[index] == nil {
		c.items[index] = new(partialItem)
	}
	return c.items[index]
}

// itemAfterAll returns the last item if that is not done, and otherwise a new one after it.
func (c *responseCollector) itemAfterAll() *partialItem {
	index := len(c.items) - 1
	for c.items[index] != nil && c.items[index].done {
		index++
	}
	return c.itemAt(index)
}

// result prefers the streamed items to those of the last event, which some servers leave out.
func (c *responseCollector) result(bool) (body object, whole bool) {
	if c.response == nil && c.items == nil {
		return nil, false
	}
	var output []object
	done := 0
	for _, at := range inOrder(c.items) {
		if at.done {
			done++
		}
		if at.item != nil {
			output = append(output, at.object())
		}
	}
	if len(c.response.list("output")) > done {
		return c.response, c.ended
	}
	return c.response.with(object{"output": encode(output)}), c.ended
}

func (p *partialItem) object() object {
	if p.done {
		return p.item
	}
	item, text := p.item.with(object{"status": encode("incomplete")}), p.deltas.value()
	if text == nil {
		return item
	}
	switch kind := item.text("type"); kind {
	case "message":
		item["content"] = encode([]object{{"type": encode("output_text"), "text": text, "annotations": emptyList}})
	case "reasoning":
		item["summary"] = encode([]object{{"type": encode("summary_text"), "text": text}})
	case "function_call", "custom_tool_call":
		item[callInputs[kind]] = text
	}
	return item
}

// callInputs names the member of each kind of call that is streamed.
var callInputs = map[string]string{"function_call": "arguments", "custom_tool_call": "input"}

// response writes a reply of OpenAI's Responses API.
func (w *writer) response(reply object) {
	start := encode(reply.with(object{
		"status": encode("in_progress"), "output": emptyList, "usage": null, "error": null, "incomplete_details": null,
	}))
	w.event("response.created", object{"response": start})
	w.event("response.in_progress", object{"response": start})
	for i, item := range reply.list("output") {
		w.item(encode(i), objectOf(item))
	}
	last := "response.completed"
	if status := reply.text("status"); status == "incomplete" || status == "failed" {
		last = "response." + status
	}
	w.event(last, object{"response": encode(reply)})
}

func (w *writer) item(index jsontext.Value, item object) {
	kind, at := item.text("type"), object{"output_index": index, "item_id": item["id"]}
	start, input := item.with(nil), callInputs[kind]
	if item["status"] != nil {
		start["status"] = encode("in_progress")
	}
	var content, summary []jsontext.Value
	if kind == "message" || kind == "reasoning" {
		content, summary = item.list("content"), item.list("summary")
	}
	if len(content) > 0 {
		start["content"] = emptyList
	}
	if len(summary) > 0 {
		start["summary"] = emptyList
	}
	if input != "" {
		start[input] = emptyText
	}
	w.event("response.output_item.added", object{"output_index": index, "item": encode(start)})
	for i, part := range summary {
		w.part("response.reasoning_summary_part", at.with(object{"summary_index": encode(i)}), objectOf(part))
	}
	for i, part := range content {
		w.part("response.content_part", at.with(object{"content_index": encode(i)}), objectOf(part))
	}
	if input != "" {
		w.event("response."+kind+"_"+input+".delta", at.with(object{"delta": item[input]}))
		w.event("response."+kind+"_"+input+".done", at.with(object{input: item[input], "name": item["name"]}))
	}
	w.event("response.output_item.done", object{"output_index": index, "item": encode(item)})
}

// partTexts has, for each kind of part whose text is streamed, the name of its events and the member that holds the text.
var partTexts = map[string]struct{ event, member string }{
	"output_text":    {"response.output_text", "text"},
	"refusal":        {"response.refusal", "refusal"},
	"reasoning_text": {"response.reasoning_text", "text"},
	"summary_text":   {"response.reasoning_summary_text", "text"},
}

func (w *writer) part(event string, at, part object) {
	text, streamed := partTexts[part.text("type")]
	start, textAt := part.with(nil), at
	if streamed {
		start[text.member] = emptyText
	}
	if part.text("type") == "output_text" {
		start["annotations"], textAt = emptyList, at.with(object{"logprobs": encode(part.list("logprobs"))})
	}
	w.event(event+".added", at.with(object{"part": encode(start)}))
	if streamed {
		w.event(text.event+".delta", textAt.with(object{"delta": part[text.member]}))
		for i, annotation := range part.list("annotations") {
			w.event(text.event+".annotation.added", at.with(object{"annotation_index": encode(i), "annotation": annotation}))
		}
		w.event(text.event+".done", textAt.with(object{text.member: part[text.member]}))
	}
	w.event(event+".done", at.with(object{"part": encode(part)}))
}
