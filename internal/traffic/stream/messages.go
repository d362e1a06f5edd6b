package stream

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/wire"
)

// messageCollector collects a reply of Anthropic's Messages API.
type messageCollector struct {
	message, usage object
	blocks         []*partialBlock
	open           map[int]*partialBlock
	stopped        bool
}

type partialBlock struct {
	start  object
	deltas partial
}

func (c *messageCollector) add(event object) (last bool, err error) {
	index := event.number("index")
	switch event.text("type") {
	case "message_start":
		c.message = event.object("message")
		c.usage = c.message.object("usage")
		for _, block := range c.message.list("content") {
			c.blocks = append(c.blocks, &partialBlock{start: objectOf(block)})
		}
	case "content_block_start":
		if c.open == nil {
			c.open = map[int]*partialBlock{}
		}
		c.open[index] = &partialBlock{start: event.object("content_block")}
		c.blocks = append(c.blocks, c.open[index])
	case "content_block_delta":
		if c.open[index] == nil {
			return true, fmt.Errorf("%w: it goes on with block %d, which it never began", ErrUnreadable, index)
		}
		c.open[index].add(event.object("delta"))
	case "message_delta":
		c.message = c.message.updated(event.object("delta")).updated(event.without("type", "delta", "usage"))
		c.usage = c.usage.updated(event.object("usage"))
	case "message_stop":
		c.stopped = true
	}
	return c.stopped, nil
}

func (b *partialBlock) add(delta object) {
	delete(delta, "type")
	if citation := delta["citation"]; citation != nil {
		delete(delta, "citation")
		delta["citations"] = encode([]jsontext.Value{citation})
	}
	if input := delta["partial_json"]; input.Kind() == '{' { // Some compatible servers send the arguments unquoted.
		delta["partial_json"] = encode(string(input))
	}
	b.deltas.addMembers(delta)
}

// object returns the block. Arguments that are not JSON, as when they were cut off, are kept as a string.
func (b *partialBlock) object() object {
	var whole partial
	deltas := b.deltas.object()
	whole.addMembers(b.start.without("input"))
	whole.addMembers(deltas.without("partial_json"))
	input := b.start["input"]
	if args := deltas.text("partial_json"); wire.IsJSON(args) {
		input = jsontext.Value(args)
	} else if args != "" {
		input = deltas["partial_json"]
	}
	return whole.object().with(object{"input": input})
}

func (c *messageCollector) result(bool) (body object, whole bool) {
	if c.message == nil && c.blocks == nil {
		return nil, false
	}
	content := make([]object, len(c.blocks))
	for i, block := range c.blocks {
		content[i] = block.object()
	}
	body = c.message.with(object{"content": encode(content)})
	if len(c.usage) > 0 {
		body["usage"] = encode(c.usage)
	}
	return body, c.stopped
}

// message writes a reply of Anthropic's Messages API.
func (w *writer) message(reply object) {
	start := reply.with(object{"content": emptyList, "stop_reason": null})
	end := object{}
	for _, name := range []string{"stop_reason", "stop_sequence", "stop_details", "container"} {
		if reply[name] != nil {
			start[name], end[name] = null, reply[name]
		}
	}
	w.event("message_start", object{"message": encode(start)})
	for i, block := range reply.list("content") {
		at := object{"index": encode(i)}
		first, deltas := splitBlock(objectOf(block))
		w.event("content_block_start", at.with(object{"content_block": encode(first)}))
		for _, delta := range deltas {
			w.event("content_block_delta", at.with(object{"delta": encode(delta)}))
		}
		w.event("content_block_stop", at)
	}
	w.event("message_delta", object{"delta": encode(end), "usage": reply["usage"], "context_management": reply["context_management"]})
	w.event("message_stop", nil)
}

// splitBlock returns a block as it starts, and the deltas that complete it. A block of an unknown kind starts whole.
func splitBlock(block object) (start object, deltas []object) {
	start = block.with(nil)
	move := func(name string) {
		if block[name].Kind() == '"' {
			start[name] = emptyText
			deltas = append(deltas, object{"type": encode(block.text("type") + "_delta"), name: block[name]})
		}
	}
	switch kind := block.text("type"); {
	case kind == "text":
		for _, citation := range block.list("citations") {
			start["citations"] = emptyList
			deltas = append(deltas, object{"type": encode("citations_delta"), "citation": citation})
		}
		move("text")
	case kind == "thinking":
		move("thinking")
		if block.text("signature") != "" {
			start["signature"] = emptyText
			deltas = append(deltas, object{"type": encode("signature_delta"), "signature": block["signature"]})
		}
	case kind == "compaction":
		move("content")
	case strings.HasSuffix(kind, "tool_use") && wire.IsSet(block["input"]):
		args := block["input"]
		if args.Kind() != '"' {
			args = encode(string(args))
		}
		start["input"] = jsontext.Value("{}")
		deltas = append(deltas, object{"type": encode("input_json_delta"), "partial_json": args})
	}
	return start, deltas
}
