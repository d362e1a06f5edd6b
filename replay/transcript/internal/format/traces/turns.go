package traces

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// threadReader converts a thread to a conversation.
type threadReader struct {
	*convo.Conversation
	seen    seenHistory
	prompts map[string]bool // the system messages so far
	// earlierCalls has the ids of the calls that were made before the trace began.
	earlierCalls map[string]bool
	toolsTraced  bool
}

// conversation converts the thread. It adds to callOfRun the call that each of the thread's tool spans belongs to.
func (t *thread) conversation(callOfRun map[*operation]*observed.Call) *convo.Conversation {
	r := threadReader{
		Conversation: convo.New(clients.OTLP), seen: newSeenHistory(), prompts: map[string]bool{}, earlierCalls: map[string]bool{},
		toolsTraced: len(t.tools) > 0 || t.requests[0].isOurs(),
	}
	r.ID = t.id
	r.describe(t)
	replies := slices.DeleteFunc(slices.Clone(t.requests), func(o *operation) bool { return !o.isTurn() })
	recoverReplies(replies)
	calls, early := joinCalls(replies, t.tools)
	for _, o := range early {
		call := o.run.call
		r.Add(spanTime(o.Start), &eventlog.Noted{About: "a call before any reply", Content: eventlog.Text(call.Tool + " " + call.Args)})
		r.Start.Origin.HiddenCalls = true
	}
	var turns []*observed.Turn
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
			applyRun(made.Calls[j], traced.run)
			callOfRun[traced.run] = made.Calls[j]
			if child := traced.run.Attributes["agentlog.child"]; child != "" { // The file may not have its spans.
				r.Children = append(r.Children, convo.Subagent{ID: child, Call: made.Calls[j]})
			}
		}
	}
	return r.Conversation
}

// isTurn is false for a request that failed, and in our own spans for a summary, a review and a reply that was rejected.
func (o *operation) isTurn() bool {
	return !o.exchange.failed && o.Attributes.First("agentlog.purpose", "agentlog.rejected", "agentlog.unfinished") == ""
}

// hasReply reports whether the span has all of what the model said. Some keep a reply's shape when content is turned off.
func (x *modelExchange) hasReply() bool {
	return x.output != nil && len(x.output.Blocks) > 0 && !slices.ContainsFunc(x.output.Blocks, lacksArguments)
}

// recoverReplies fills in a reply that its own span lacks, as a stream's span may, from the next request, which repeats
// it.
func recoverReplies(replies []*operation) {
	for i := 1; i < len(replies); i++ {
		x := replies[i-1].exchange
		if x.output != nil && len(x.output.Blocks) > 0 {
			continue
		}
		asked, next := x.history, replies[i].exchange.history
		n := len(asked.messages)
		if n > 0 && n < len(next.messages) && next.upTo[n-1] == asked.whole() && next.messages[n].role == eventlog.RoleAssistant {
			x.output = &next.messages[n]
		}
	}
}

// describe takes the session's agent, labels and tools from all of its spans.
func (r *threadReader) describe(t *thread) {
	if service := t.requests[0].Resource["service.name"]; !strings.HasPrefix(service, "unknown_service") && !t.requests[0].isOurs() {
		r.SetLabel("project", loose.Scalar(service))
	}
	for _, o := range slices.Concat(t.agents, t.requests) {
		r.Start.Agent = cmp.Or(r.Start.Agent, o.Attributes.First("gen_ai.agent.name", "agent.name"))
		r.Start.Parent = cmp.Or(r.Start.Parent, o.Attributes["agentlog.parent"])
		for key, value := range o.Attributes {
			if name, ok := strings.CutPrefix(key, "agentlog.label."); ok && name != projector.LabelSuperseded {
				r.SetLabel(name, loose.Scalar(value))
			}
		}
	}
	for _, o := range t.requests {
		r.AddTools(o.exchange.tools)
	}
	reads := slices.Clone(r.Client.Reads)
	for _, o := range t.tools {
		if eventlog.Effect(o.Attributes["agentlog.effect"]) == eventlog.EffectRead {
			reads = append(reads, o.run.call.Tool)
		}
	}
	sorting.Strings(reads)
	r.Start.Origin.Reads = slices.Compact(reads)
}

// addInput adds what is new in a request. Our own spans hold nothing else.
func (r *threadReader) addInput(o *operation) {
	x, at := o.exchange, spanTime(o.Start)
	isSystem := func(m spanMessage) bool { return m.role == eventlog.RoleSystem }
	if len(x.instructions) == 0 && o.parent != nil && !slices.ContainsFunc(x.input, isSystem) {
		x.instructions = instructionsOf(o.parent.Attributes)
	}
	r.addSystem(at, x.instructions)
	if o.isOurs() {
		for _, m := range x.input {
			r.addNewMessage(at, m, false)
		}
		return
	}
	for _, m := range x.input {
		if m.role == eventlog.RoleSystem {
			r.addSystem(at, m.Blocks)
		}
	}
	h := x.history
	old, cut := r.seen.split(h)
	if cut {
		r.Add(at, &eventlog.Noted{About: "a request that left out earlier messages", Cut: true})
	}
	for i, m := range h.messages {
		if i >= old {
			r.addNewMessage(at, m, old > 0 && r.Latest != nil)
		} else if m.role == eventlog.RoleUser && !r.seen.messages[h.digests[i]] { // It stands in for others, as a summary does.
			r.AddContext(at, m.role, slices.DeleteFunc(slices.Clone(m.Blocks), isResultBlock))
		}
	}
	r.seen.add(h, x.output)
}

func (r *threadReader) addSystem(at eventlog.Time, blocks eventlog.Content) {
	text := blocks.Text()
	switch {
	case r.prompts[text]:
	case r.Latest == nil:
		r.Prompt = append(r.Prompt, eventlog.Text(text)...)
	default:
		r.AddContext(at, eventlog.RoleSystem, eventlog.Text(text))
	}
	r.prompts[text] = true
}

// addNewMessage adds a message that the session has not had yet. An assistant message is from before the trace, or is
// an example, and so becomes context. But if it makes calls in the middle of the session, it is a reply whose span was
// lost.
func (r *threadReader) addNewMessage(at eventlog.Time, m spanMessage, midSession bool) {
	if m.role == eventlog.RoleAssistant && midSession && len(m.Blocks.Calls()) > 0 {
		r.ExtendTurn(r.BeginTurn(), &chatmsg.Message{Content: m.Content}, at)
		r.noteMissing(slices.ContainsFunc(m.Blocks, lacksArguments))
		return
	}
	var rest, earlier eventlog.Content
	for _, b := range m.Blocks {
		switch {
		case b.Call != nil:
			r.earlierCalls[b.Call.ProviderID] = true
			rest = append(rest, b)
		case b.Result == nil:
			rest = append(rest, b)
		case r.earlierCalls[b.Result.Call] && r.CallFor(b.Result.Call) == nil:
			earlier = append(earlier, b.Result.Content...)
		default:
			r.AddResult(at, b.Result)
		}
	}
	r.AddContext(at, eventlog.RoleUser, earlier)
	if m.role == eventlog.RoleUser {
		r.AddUserMessage(at, chatmsg.AsContext(rest), clients.SplitChat)
	} else {
		r.AddContext(at, m.role, chatmsg.AsContext(rest))
	}
}

func (r *threadReader) addReply(o *operation, calls []tracedCall) *observed.Turn {
	x, origin := o.exchange, r.Start.Origin
	reply := chatmsg.Message{Model: loose.Scalar(x.model), StopReason: loose.Scalar(strings.ToLower(string(x.finish)))}
	if x.output != nil {
		reply.Content = x.output.Content
	}
	blocks := slices.Clone(reply.Content.Blocks)
	for _, extra := range calls[len(blocks.Calls()):] {
		blocks = append(blocks, eventlog.Block{Call: extra.ToolCall})
		// A span's own arguments are not valid only if a limit on its size has cut them short.
		r.noteMissing(!jsontext.Value(extra.Args).IsValid(loose.Lenient))
	}
	reply.Content.Blocks = blocks
	t := r.BeginTurn()
	r.ExtendTurn(t, &reply, spanTime(o.End))
	t.Reply.Usage, t.Reply.Cost, t.Identity = x.usage, x.cost, x.identity
	r.noteMissing(o.lacksContent() || slices.ContainsFunc(blocks, lacksArguments))

	// A reply that is not recorded may have made calls, unless it says that it made none or the tools have spans.
	finish := string(reply.StopReason)
	saysCalls := strings.HasPrefix(finish, "tool") || finish == "function_call"
	origin.HiddenCalls = origin.HiddenCalls || len(calls) == 0 && (saysCalls || x.output == nil && finish == "" && !r.toolsTraced)
	return t
}

// lacksContent reports whether the span of a turn lacks its input or its reply, or has only a part of either.
func (o *operation) lacksContent() bool {
	x := o.exchange
	hasInput := slices.ContainsFunc(x.input, func(m spanMessage) bool { return m.role == eventlog.RoleUser && len(chatmsg.AsContext(m.Blocks)) > 0 })
	if !o.isOurs() {
		return !hasInput || x.output == nil
	}
	// Our own spans leave out an input or a reply that is empty, and mark what they cut short.
	isCut := func(m spanMessage) bool {
		return slices.ContainsFunc(chatmsg.AsContext(m.Blocks), func(b eventlog.Block) bool { return strings.HasSuffix(b.Text, cutMark) })
	}
	return len(x.input) == 0 && x.output == nil || slices.ContainsFunc(x.input, isCut)
}

func (r *threadReader) noteMissing(missing bool) {
	r.Start.Origin.MissingContent = r.Start.Origin.MissingContent || missing
}

// addOtherRequest records a request that is not a turn, with its cost. In a session with no turns, it also records the
// input.
func (r *threadReader) addOtherRequest(o *operation, withInput bool) {
	x, at := o.exchange, spanTime(o.End)
	if withInput && len(r.Steps) == 0 {
		r.addInput(o)
	}
	if x.failed {
		r.Add(at, &eventlog.ModelFailed{Model: x.model, Error: failureOf(o.Span), Usage: x.usage, Cost: x.cost})
	} else if x.usage != nil {
		r.Add(at, &eventlog.ModelReplied{Model: x.model, Usage: x.usage, Cost: x.cost, Identity: x.identity})
	}
}
