package stream

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/chat"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

// chatCollector collects a reply of OpenAI's Chat Completions API. Only [DONE] ends its stream, because the usage comes
// after the finish_reason.
type chatCollector struct {
	ending     func()
	completion object
	choices    map[int]*partialChoice
}

type partialChoice struct {
	choice            object
	message, logprobs partial
	calls             []*partial
	joiner            *chat.Joiner
}

func (c *chatCollector) add(chunk object) (last bool, err error) {
	if c.choices == nil {
		c.choices = map[int]*partialChoice{}
	}
	c.completion = c.completion.updated(chunk.without("choices", "obfuscation")) // The obfuscation only pads a chunk.
	for _, raw := range chunk.list("choices") {
		choice := objectOf(raw)
		index := choice.number("index")
		if c.choices[index] == nil {
			c.choices[index] = &partialChoice{joiner: chat.NewJoiner()}
		}
		if err := c.choices[index].add(choice); err != nil {
			return true, err
		}
		if choice.text("finish_reason") != "" {
			c.ending()
		}
	}
	return false, nil
}

func (c *partialChoice) add(choice object) error {
	switch {
	case wire.IsSet(choice["error"]):
		return wire.ParseError(choice["error"])
	case choice.text("finish_reason") == "error":
		return openai.ErrUndescribed
	case openai.FinishOf(c.choice.text("finish_reason"), false) != eventlog.FinishComplete:
		delete(choice, "finish_reason") // A later "stop" does not undo a "length".
	}
	c.choice = c.choice.updated(choice.without("delta", "logprobs"))
	if choice["logprobs"] != nil {
		c.logprobs.add(choice["logprobs"])
	}
	delta := choice.object("delta")
	c.message.addMembers(delta.without("tool_calls", "reasoning_details"))
	for _, fragment := range delta.list("tool_calls") {
		position, err := c.joiner.AddCall(fragment)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
		if position == len(c.calls) {
			c.calls = append(c.calls, new(partial))
		}
		c.calls[position].addMembers(objectOf(fragment).without("index"))
	}
	if details := delta["reasoning_details"]; details != nil {
		if err := c.joiner.AddDetails(details); err != nil {
			return fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
	}
	return nil
}

func (c *partialChoice) object() object {
	message := object{"role": encode("assistant"), "content": null}.updated(c.message.object())
	message["reasoning_details"], _ = c.joiner.Details() // They were decoded from JSON, so they can be encoded.
	calls := make([]object, len(c.calls))
	for i, call := range c.calls {
		id, name, args := c.joiner.Call(i)
		calls[i] = object{"type": encode("function")}.updated(call.object()).with(object{"id": encode(id)})
		if function := calls[i].object("function"); function != nil {
			calls[i]["function"] = encode(function.with(object{"name": encode(name), "arguments": encode(args)}))
		}
	}
	if len(calls) > 0 {
		message["tool_calls"] = encode(calls)
	}
	return c.choice.with(object{"message": encode(object{}.with(message)), "logprobs": c.logprobs.value()})
}

func (c *chatCollector) result(done bool) (body object, whole bool) {
	if c.completion == nil {
		return nil, false
	}
	var choices []object
	for _, choice := range inOrder(c.choices) {
		choices = append(choices, choice.object())
	}
	// Some servers send no finish_reason and some no [DONE]. One of the two is enough.
	finished := !slices.ContainsFunc(choices, func(choice object) bool { return choice.text("finish_reason") == "" })
	return c.completion.with(object{"object": encode("chat.completion"), "choices": encode(choices)}), len(choices) > 0 && (done || finished)
}

// completion writes a reply of OpenAI's Chat Completions API. The usage has a chunk of its own only if the client asked
// for that, since other clients may not expect a chunk without a choice.
func (w *writer) completion(reply object, usageApart bool) {
	chunk := reply.without("choices", "usage").with(object{"object": encode("chat.completion.chunk")})
	choices := reply.list("choices")
	for i, raw := range choices {
		choice := objectOf(raw)
		open := object{"index": encode(i), "finish_reason": null}.with(object{"index": choice["index"]})
		message := choice.object("message")
		first := open.with(object{"delta": encode(message.without("tool_calls"))})
		w.data(chunk.with(object{"choices": encode([]object{first})}))
		for position, call := range message.list("tool_calls") {
			delta := object{"tool_calls": encode([]object{objectOf(call).with(object{"index": encode(position)})})}
			w.data(chunk.with(object{"choices": encode([]object{open.with(object{"delta": encode(delta)})})}))
		}
		end := open.with(choice.without("message")).with(object{"delta": jsontext.Value("{}")})
		last := chunk.with(object{"choices": encode([]object{end})})
		if !usageApart && i == len(choices)-1 {
			last = last.with(object{"usage": reply["usage"]})
		}
		w.data(last)
	}
	if usageApart && wire.IsSet(reply["usage"]) {
		w.data(chunk.with(object{"choices": emptyList, "usage": reply["usage"]}))
	}
	w.WriteString("data: [DONE]\n\n")
}
