package when

import (
	"errors"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/agentlog/agentlog/internal/fold"
)

// ErrUnfinished is what a condition gets for the outcome of a call that has none yet.
var ErrUnfinished = errors.New("another call of this reply has not finished")

// calls is the value of the variable calls: those of earlier turns, and then the other calls of this reply.
func (s *Scope) calls() ref.Val {
	if unknown := s.whyCallsAreUnknown(); unknown != nil {
		return unknown
	}
	ran, _ := s.State.Ran()
	return callList(ran).Add(s.latestCalls())
}

// indexedCalls is the same calls for a [lookup]. Those of earlier turns are in the index, and the siblings follow.
func (s *Scope) indexedCalls() selection {
	if unknown := s.whyCallsAreUnknown(); unknown != nil {
		return selection{rest: unknown}
	}
	index := indexOf(s.State)
	return selection{index, index.all, s.latestCalls()}
}

// whyCallsAreUnknown returns an error value, or nil.
func (s *Scope) whyCallsAreUnknown() ref.Val {
	if s.IsAncestor() {
		return types.NewErr("a child does not know the calls of session %s; called and count work across sessions", s.Session())
	}
	if s.CallsUnknown != "" {
		return types.WrapErr(s.CallsUnknown)
	}
	if LacksContent(s.State) {
		return types.WrapErr(NoContent)
	}
	if _, whole := s.State.Ran(); !whole {
		return types.WrapErr(Unrecorded("the calls before a compaction were not kept"))
	}
	return nil
}

func callList(calls []*fold.Call) traits.Lister {
	return types.NewDynamicList(callAdapter{}, calls)
}

func (s *Scope) latestCalls() traits.Lister {
	return callList(append(s.siblingsThatMayHaveRun(), s.Unseen...))
}

func (s *Scope) siblingsThatMayHaveRun() []*fold.Call {
	return slices.DeleteFunc(slices.Clone(s.Siblings), func(c *fold.Call) bool { return !c.MayHaveRun() })
}

// onceFinished wraps the getter of a field that a call has only once it has finished.
func onceFinished(get func(*fold.Call) ref.Val) func(*fold.Call) ref.Val {
	return func(c *fold.Call) ref.Val {
		if !c.Finished() {
			return types.WrapErr(ErrUnfinished)
		}
		return get(c)
	}
}

// ranByTool is the counts by tool that the functions called and count add up.
func (s *Scope) ranByTool() ref.Val {
	if s.CallsUnknown != "" {
		return types.WrapErr(s.CallsUnknown)
	}
	if !s.Starting {
		return native(s.RanByTool())
	}
	ran := map[string]int{}
	maps.Copy(ran, s.RanByTool())
	for _, sibling := range s.siblingsThatMayHaveRun() {
		ran[sibling.Tool]++
	}
	for _, count := range s.State.ElsewhereFor(s.Session()) {
		ran[count.Tool] += count.Calls
	}
	return native(ran)
}

// toolCalls counts the calls before this one. By the time that a call starts, the session has been charged
// for that call and for the rest of its reply too, so those are taken off.
func (s *Scope) toolCalls() ref.Val {
	calls, share := s.Charged().ToolCalls, s.Share()
	if !s.Starting || !s.State.Mode().UsesModel() {
		return types.Int(calls)
	}
	for i, batch := 0, s.State.Batch(); i < len(batch); i++ {
		if isCharged(&batch[i]) {
			calls -= share
		}
	}
	for _, sibling := range s.Siblings {
		if isCharged(sibling) {
			calls += share
		}
	}
	return types.Int(calls)
}

func isCharged(c *fold.Call) bool { return c.Ruling.Verdict.Admits() && c.MayHaveRun() }
