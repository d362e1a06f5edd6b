package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// threadReader tells a thread as a conversation.
type threadReader struct {
	*conversation
	said    recollection
	prompts map[string]bool // the system messages so far
	// earlierCalls has the ids of the calls that were made before the trace began.
	earlierCalls map[string]bool
	toolsTraced  bool
}

// conversation adds to callOfRun the call that each of the thread's tool spans belongs to.
func (t *thread) conversation(callOfRun map[*operation]*call) *conversation {
	r := threadReader{
		conversation: newConversation(formatOTLP), said: newRecollection(), prompts: map[string]bool{}, earlierCalls: map[string]bool{},
		toolsTraced: len(t.tools) > 0 || t.requests[0].isOurs(),
	}
	r.id = t.id
	r.describe(t)
	replies := slices.DeleteFunc(slices.Clone(t.requests), func(o *operation) bool { return !o.isTurn() })
	recoverReplies(replies)
	calls, early := joinCalls(replies, t.tools)
	for _, run := range early {
		r.add(spanTime(run.Start), &eventlog.Noted{About: "a call before any reply", Content: eventlog.Text(run.ran.call.Tool + " " + run.ran.call.Args)})
		r.start.Origin.HiddenCalls = true
	}
	var turns []*turn
	for _, o := range t.requests {
		if o.isTurn() {
			r.addInput(o)
			turns = append(turns, r.addReply(o, calls[len(turns)]))
		} else {
			r.addOtherRequest(o, len(replies) == 0)
		}
	}
	for i, made := range turns {
		for j, traced := range calls[i] {
			if traced.run == nil {
				continue
			}
			made.calls[j].settle(traced.run)
			callOfRun[traced.run] = made.calls[j]
			if child := traced.run.Attributes["agentlog.child"]; child != "" { // The file may not have its spans.
				r.children = append(r.children, subagent{id: child, call: made.calls[j]})
			}
		}
	}
	return r.conversation
}

// isTurn is false for a request that failed, and in our own spans for a summary, a review and a reply that was rejected.
func (o *operation) isTurn() bool {
	return !o.exchanged.failed && o.Attributes.First("agentlog.purpose", "agentlog.rejected", "agentlog.unfinished") == ""
}

// hasReply reports whether the span has all of what the model said. Some keep a reply's shape when content is turned off.
func (x *modelExchange) hasReply() bool {
	return x.output != nil && len(x.output.blocks) > 0 && !slices.ContainsFunc(x.output.blocks, lacksArguments)
}

// recoverReplies takes a reply that its own span lacks, as that of a stream may, from the request that repeats it.
func recoverReplies(replies []*operation) {
	for i := 1; i < len(replies); i++ {
		x := replies[i-1].exchanged
		if x.output != nil && len(x.output.blocks) > 0 {
			continue
		}
		asked, next := x.history, replies[i].exchanged.history
		if n := len(asked.messages); n > 0 && n < len(next.messages) && next.upTo[n-1] == asked.whole() && next.messages[n].role == eventlog.RoleAssistant {
			x.output = &next.messages[n]
		}
	}
}

// describe takes the session's agent, labels and tools from all of its spans.
func (r *threadReader) describe(t *thread) {
	if service := t.requests[0].Resource["service.name"]; !strings.HasPrefix(service, "unknown_service") && !t.requests[0].isOurs() {
		r.label("project", scalar(service))
	}
	for _, o := range slices.Concat(t.agents, t.requests) {
		r.start.Agent = cmp.Or(r.start.Agent, o.Attributes.First("gen_ai.agent.name", "agent.name"))
		r.start.Parent = cmp.Or(r.start.Parent, o.Attributes["agentlog.parent"])
		for key, value := range o.Attributes {
			if name, ok := strings.CutPrefix(key, "agentlog.label."); ok && name != projector.LabelSuperseded {
				r.label(name, scalar(value))
			}
		}
	}
	for _, o := range t.requests {
		r.addTools(o.exchanged.tools)
	}
	reads := slices.Clone(r.client.reads)
	for _, o := range t.tools {
		if eventlog.Effect(o.Attributes["agentlog.effect"]) == eventlog.EffectRead {
			reads = append(reads, o.ran.call.Tool)
		}
	}
	slices.Sort(reads)
	r.start.Origin.Reads = slices.Compact(reads)
}

// addInput adds what is new in a request. Our own spans hold nothing else.
func (r *threadReader) addInput(o *operation) {
	x, at := o.exchanged, spanTime(o.Start)
	if len(x.instructions) == 0 && o.within != nil && !slices.ContainsFunc(x.input, func(m spanMessage) bool { return m.role == eventlog.RoleSystem }) {
		x.instructions = instructionsOf(o.within.Attributes)
	}
	r.addSystem(at, x.instructions)
	if o.isOurs() {
		for _, m := range x.input {
			r.addNews(at, m, false)
		}
		return
	}
	for _, m := range x.input {
		if m.role == eventlog.RoleSystem {
			r.addSystem(at, m.blocks)
		}
	}
	h := x.history
	old, cut := r.said.split(h)
	if cut {
		r.add(at, &eventlog.Noted{About: "a request that left out earlier messages", Cut: true})
	}
	for i, m := range h.messages {
		if i >= old {
			r.addNews(at, m, old > 0 && r.latest != nil)
		} else if m.role == eventlog.RoleUser && !r.said.messages[h.digests[i]] { // It stands in for others, as a summary does.
			r.addContext(at, m.role, slices.DeleteFunc(slices.Clone(m.blocks), isResultBlock))
		}
	}
	r.said.add(h, x.output)
}

func (r *threadReader) addSystem(at eventlog.Time, blocks eventlog.Content) {
	text := blocks.Text()
	switch {
	case r.prompts[text]:
	case r.latest == nil:
		r.prompt = append(r.prompt, eventlog.Text(text)...)
	default:
		r.addContext(at, eventlog.RoleSystem, eventlog.Text(text))
	}
	r.prompts[text] = true
}

// addNews adds a message that the session has not had. One of the assistant's is from before the trace, or an example,
// and so is context. But if it makes calls in the midst of the session, it is a reply whose span was lost.
func (r *threadReader) addNews(at eventlog.Time, m spanMessage, inMidst bool) {
	if m.role == eventlog.RoleAssistant && inMidst && len(m.blocks.Calls()) > 0 {
		r.extend(r.beginTurn(), &message{content: m.content}, at)
		r.noteMissing(slices.ContainsFunc(m.blocks, lacksArguments))
		return
	}
	var rest, earlier eventlog.Content
	for _, b := range m.blocks {
		switch {
		case b.Call != nil:
			r.earlierCalls[b.Call.ProviderID] = true
			rest = append(rest, b)
		case b.Result == nil:
			rest = append(rest, b)
		case r.earlierCalls[b.Result.Call] && r.callFor(b.Result.Call) == nil:
			earlier = append(earlier, b.Result.Content...)
		default:
			r.addResult(at, b.Result)
		}
	}
	r.addContext(at, eventlog.RoleUser, earlier)
	if m.role == eventlog.RoleUser {
		r.addTyped(at, retoldContent(rest), splitChat)
	} else {
		r.addContext(at, m.role, retoldContent(rest))
	}
}

func (r *threadReader) addReply(o *operation, calls []tracedCall) *turn {
	x, origin := o.exchanged, r.start.Origin
	reply := message{Model: scalar(x.model), StopReason: scalar(strings.ToLower(string(x.finish)))}
	if x.output != nil {
		reply.content = x.output.content
	}
	blocks := slices.Clone(reply.content.blocks)
	for _, extra := range calls[len(blocks.Calls()):] {
		blocks = append(blocks, eventlog.Block{Call: extra.ToolCall})
		// A span's own arguments are not valid only if a limit on its size has cut them short.
		r.noteMissing(!jsontext.Value(extra.Args).IsValid(lenient))
	}
	reply.content.blocks = blocks
	t := r.beginTurn()
	r.extend(t, &reply, spanTime(o.End))
	t.reply.Usage, t.reply.Cost, t.identity = x.usage, x.cost, x.identity
	r.noteMissing(o.lacksContent() || slices.ContainsFunc(blocks, lacksArguments))

	// A reply that is not recorded may have made calls, unless it says that it made none or the tools have spans.
	finish := string(reply.StopReason)
	saysCalls := strings.HasPrefix(finish, "tool") || finish == "function_call"
	origin.HiddenCalls = origin.HiddenCalls || len(calls) == 0 && (saysCalls || x.output == nil && finish == "" && !r.toolsTraced)
	return t
}

// lacksContent reports whether the span of a turn lacks its input or its reply, or has only a part of either.
func (o *operation) lacksContent() bool {
	x := o.exchanged
	hasInput := slices.ContainsFunc(x.input, func(m spanMessage) bool { return m.role == eventlog.RoleUser && len(retoldContent(m.blocks)) > 0 })
	if !o.isOurs() {
		return !hasInput || x.output == nil
	}
	// Our own spans leave out an input or a reply that is empty, and mark what they cut short.
	isCut := func(m spanMessage) bool {
		return slices.ContainsFunc(retoldContent(m.blocks), func(b eventlog.Block) bool { return strings.HasSuffix(b.Text, cutMark) })
	}
	return len(x.input) == 0 && x.output == nil || slices.ContainsFunc(x.input, isCut)
}

func (r *threadReader) noteMissing(missing bool) {
	r.start.Origin.MissingContent = r.start.Origin.MissingContent || missing
}

// addOtherRequest keeps a request that is no turn, with what it cost. In a session with no turn, it also has the input.
func (r *threadReader) addOtherRequest(o *operation, withInput bool) {
	x, at := o.exchanged, spanTime(o.End)
	if withInput && len(r.steps) == 0 {
		r.addInput(o)
	}
	if x.failed {
		r.add(at, &eventlog.ModelFailed{Model: x.model, Error: failureOf(o.Span), Usage: x.usage, Cost: x.cost})
	} else if x.usage != nil {
		r.add(at, &eventlog.ModelReplied{Model: x.model, Usage: x.usage, Cost: x.cost, Identity: x.identity})
	}
}
