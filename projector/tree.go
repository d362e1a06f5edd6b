package projector

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Descendants returns the summaries of some children of a session and of theirs, each parent before its children.
// A child that has not begun is left out.
func Descendants(ctx context.Context, log eventlog.Log, parent string, children []string) (all []Summary, err error) {
	type link struct{ parent, child string }
	var stack []link
	push := func(parent string, children []string) {
		for _, child := range slices.Backward(children) {
			stack = append(stack, link{parent, child})
		}
	}
	seen := map[string]bool{parent: true}
	for push(parent, children); len(stack) > 0; {
		next := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		head, err := log.Head(ctx, next.child)
		if err != nil {
			return nil, err
		}
		if head.Seq == 0 || seen[next.child] {
			continue
		}
		sum, err := Summarize(ctx, log, eventlog.Stream{Session: next.child, Head: head})
		if err != nil {
			return nil, err
		}
		if sum.Parent == next.parent {
			all, seen[sum.Session] = append(all, sum), true
			push(sum.Session, sum.Children)
		}
	}
	return all, nil
}
