package traces

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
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

// branchesOf assigns each operation to a branch. Parents must come before their children. A tool that asks a model
// starts a branch, and so does an agent inside another agent that asks a model itself. Agents that only take turns
// under a workflow do not.
func branchesOf(operations []*operation) map[*operation]*branch {
	asks, delegates := map[*operation]bool{}, map[*operation]bool{}
	for _, o := range slices.Backward(operations) {
		asks[o.parent] = asks[o.parent] || o.kind == modelSpan
		delegates[o.parent] = delegates[o.parent] || o.kind == modelSpan || delegates[o]
	}
	branches, byID := map[*operation]*branch{}, map[spanID]*branch{}
	for _, o := range operations {
		outer := branches[o.parent]
		begins := spanID{trace: o.Trace}
		switch {
		case outer == nil:
		case o.parent.kind == toolSpan && delegates[o.parent]:
			begins.span = o.parent.ID
		case o.parent.kind == agentSpan && o.kind == agentSpan && asks[o.parent] && delegates[o]:
			begins.span = o.ID
		default:
			branches[o] = outer
			continue
		}
		if byID[begins] == nil && outer == nil {
			byID[begins] = &branch{id: o.Trace}
		} else if byID[begins] == nil {
			byID[begins] = &branch{id: "agent-" + begins.span, caller: o.parent, outer: outer}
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

// ownID returns an operation's conversation id, or "" if it only inherited that from the branch's caller.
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
	sorting.Func(operations, compareOperations)
	calledBy := map[*operation]*thread{}
	for _, o := range operations {
		switch o.kind {
		case modelSpan:
			r.addRequest(o)
		case toolSpan:
			calledBy[o] = r.callers[o.run.call.ProviderID]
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
	b, x := r.branches[o], o.exchange
	key := b.keyOf(o)
	x.history = historyOf(x.input)
	t := r.byKey[key]
	if t == nil && key.branch != nil && b.caller == nil {
		t = r.continued(x)
	}
	if t == nil {
		t = &thread{id: key.conversationID}
		if !convo.IsUsableID(t.id) {
			t.id = b.id
		}
		r.threads = append(r.threads, t)
	}
	r.byKey[key], t.requests = t, append(t.requests, o)
	if x.output == nil || len(x.output.Blocks) == 0 {
		return
	}
	if b.caller == nil {
		end := x.history.whole().then(x.output.digest())
		r.ends[end] = append(r.ends[end], t)
	}
	for _, call := range x.output.Blocks.Calls() {
		if call.ProviderID != "" {
			r.callers[call.ProviderID] = t
		}
	}
}

// continued finds the thread that a trace continues, since a program with no spans of its own makes a trace of each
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
		} else if i := slices.IndexFunc(m.Blocks, isResultBlock); i >= 0 {
			return r.callers[m.Blocks[i].Result.Call]
		}
	}
	return nil
}
