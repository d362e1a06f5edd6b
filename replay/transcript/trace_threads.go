package transcript

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// thread is the operations of one session, each list in order of time.
type thread struct {
	id string
	// A subagent's thread was started by caller, which is a tool or an agent of the thread parent.
	parent *thread
	caller *operation

	requests, tools, agents []*operation
}

// branch is a part of a trace in which one agent works: the top of it, or all that is inside a call to another agent.
type branch struct {
	// id is that of the trace, or of the span at which the branch begins.
	id string
	// caller is the tool or the agent that started the work. It is in the branch outer.
	caller *operation
	outer  *branch
	// conversationID is the first that the branch's own spans name, and stands for those that name none.
	conversationID string
}

// branchesOf takes operations with each one after those above it. A tool under which a model is asked starts a branch.
// So does an agent inside another that asks a model itself. Agents that only take turns under a workflow do not.
func branchesOf(operations []*operation) map[*operation]*branch {
	asks, delegates := map[*operation]bool{}, map[*operation]bool{}
	for _, o := range slices.Backward(operations) {
		asks[o.within] = asks[o.within] || o.kind == modelSpan
		delegates[o.within] = delegates[o.within] || o.kind == modelSpan || delegates[o]
	}
	branches, byID := map[*operation]*branch{}, map[spanID]*branch{}
	for _, o := range operations {
		outer := branches[o.within]
		begins := spanID{trace: o.Trace}
		switch {
		case outer == nil:
		case o.within.kind == toolSpan && delegates[o.within]:
			begins.span = o.within.ID
		case o.within.kind == agentSpan && o.kind == agentSpan && asks[o.within] && delegates[o]:
			begins.span = o.ID
		default:
			branches[o] = outer
			continue
		}
		if byID[begins] == nil && outer == nil {
			byID[begins] = &branch{id: o.Trace}
		} else if byID[begins] == nil {
			byID[begins] = &branch{id: "agent-" + begins.span, caller: o.within, outer: outer}
		}
		branches[o] = byID[begins]
	}
	for _, o := range operations {
		if b := branches[o]; b.conversationID == "" {
			b.conversationID = b.ownID(o)
		}
	}
	return branches
}

// ownID is the conversation id of an operation in the branch, unless that is only its caller's.
func (b *branch) ownID(o *operation) string {
	if b.caller != nil && o.conversationID == cmp.Or(b.caller.conversationID, b.outer.conversationID) {
		return ""
	}
	return o.conversationID
}

// threadKey names a thread by its conversation id, or else by a branch.
type threadKey struct {
	conversationID string
	branch         *branch
}

func (b *branch) keyOf(o *operation) threadKey {
	if id := cmp.Or(b.ownID(o), b.conversationID); id != "" {
		return threadKey{conversationID: id}
	}
	return threadKey{branch: b}
}

// threader sorts operations into threads.
type threader struct {
	branches map[*operation]*branch
	threads  []*thread
	byKey    map[threadKey]*thread
	// ends has the threads that a later trace may continue, by the digest of all that they have said.
	ends map[digest][]*thread
	// callers has the thread that last made a call with each id.
	callers map[string]*thread
}

// threadsOf returns the threads in which a model was asked.
func threadsOf(operations []*operation) []*thread {
	r := threader{branches: branchesOf(operations), byKey: map[threadKey]*thread{}, ends: map[digest][]*thread{}, callers: map[string]*thread{}}
	slices.SortFunc(operations, operationsInTime)
	calledBy := map[*operation]*thread{}
	for _, o := range operations {
		switch o.kind {
		case modelSpan:
			r.addRequest(o)
		case toolSpan:
			calledBy[o] = r.callers[o.ran.call.ProviderID]
		}
	}
	threadOf := func(o *operation) *thread { return cmp.Or(r.byKey[r.branches[o].keyOf(o)], calledBy[o]) }
	for _, o := range operations {
		switch t := threadOf(o); {
		case t == nil:
		case o.kind == toolSpan:
			t.tools = append(t.tools, o)
		case o.kind == agentSpan:
			t.agents = append(t.agents, o)
		}
	}
	began := map[*thread]bool{} // A parent begins before its child, which also rules out a loop.
	for _, t := range r.threads {
		if caller := r.branches[t.requests[0]].caller; caller != nil && began[threadOf(caller)] {
			t.parent, t.caller = threadOf(caller), caller
		}
		began[t] = true
	}
	return r.threads
}

func (r *threader) addRequest(o *operation) {
	b, x := r.branches[o], o.exchanged
	key := b.keyOf(o)
	x.history = historyOf(x.input)
	t := r.byKey[key]
	if t == nil && key.branch != nil && b.caller == nil {
		t = r.continued(x)
	}
	if t == nil {
		t = &thread{id: key.conversationID}
		if !isUsableID(t.id) {
			t.id = b.id
		}
		r.threads = append(r.threads, t)
	}
	r.byKey[key], t.requests = t, append(t.requests, o)
	if x.output == nil || len(x.output.blocks) == 0 {
		return
	}
	if b.caller == nil {
		end := x.history.whole().then(x.output.digest())
		r.ends[end] = append(r.ends[end], t)
	}
	for _, call := range x.output.blocks.Calls() {
		if call.ProviderID != "" {
			r.callers[call.ProviderID] = t
		}
	}
}

// continued finds the thread that a trace goes on with, since a program with no span of its own makes a trace of each
// request. Either the request repeats all that the thread has said, or it has no history and answers the thread's call.
func (r *threader) continued(x *modelExchange) *thread {
	h := x.history
	for i := range slices.Backward(h.messages) {
		threads := r.ends[h.upTo[i]]
		if len(threads) == 0 {
			continue
		}
		if len(threads) > 1 && !x.failed { // Runs that were alike so far are continued once each.
			r.ends[h.upTo[i]] = threads[:len(threads)-1]
		}
		return threads[len(threads)-1]
	}
	for _, m := range h.messages {
		if m.role == eventlog.RoleAssistant {
			break
		} else if i := slices.IndexFunc(m.blocks, isResultBlock); i >= 0 {
			return r.callers[m.blocks[i].Result.Call]
		}
	}
	return nil
}
