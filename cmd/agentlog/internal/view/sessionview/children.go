package sessionview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// Tree is a session's descendants as JSON, with the totals of the session and all of them.
type Tree struct {
	Descendants []view.Session `json:"descendants"`
	// MissingChildren are those that a transcript names, and that the sources lack.
	MissingChildren []string       `json:"missing_children,omitempty"`
	Total           document.Total `json:"total"`
}

func treeOf(top projector.Summary, below []projector.Summary, source string) Tree {
	tree := Tree{Total: document.StatsOf(projector.TotalsOf(top, below)).Total}
	for _, sum := range below {
		tree.Descendants = append(tree.Descendants, view.SessionOf(sum, source))
	}
	return tree
}

// UsedText sums up what sessions have used. It leaves out tokens and cost if they are unknown.
func UsedText(t *projector.Totals) string {
	var used []string
	if t.Sessions > 1 {
		used = append(used, screen.Count(t.Sessions, "session"))
	}
	used = append(used, screen.Count(t.Turns, "turn"), screen.Count(t.ToolCalls, "tool call"))
	if t.Spend.Usage != nil {
		used = append(used, "tokens "+view.TokensText(t.Spend))
	}
	if t.Spend.Cost != nil {
		used = append(used, view.CostText(t.Spend))
	}
	return strings.Join(used, ", ")
}

// tree lists a session's descendants, each under its parent.
func (t *pageWriter) tree(top projector.Summary, below []projector.Summary) {
	if len(below) == 0 {
		return
	}
	table, left := screen.Table{Align: "llrrl"}, map[string]projector.Summary{}
	for _, sum := range below {
		left[sum.Session] = sum
	}
	var rows func(children []string, margin string)
	rows = func(children []string, margin string) {
		for _, id := range children {
			if sum, has := left[id]; has {
				delete(left, id)
				table.Row(screen.Name(margin+id), view.StatusSpan(sum), view.NumberSpan(sum.Turns),
					view.NumberSpan(sum.ToolCalls()), screen.Plain(screen.Clip(sum.Goal, 40)))
				rows(sum.Children, margin+screen.Indent)
			}
		}
	}
	table.Header("child", "status", "turns", "calls", "goal")
	rows(top.Children, "")
	t.Gap()
	t.Table(&table)
	t.Line(screen.Quiet("In all: " + UsedText(projector.TotalsOf(top, below))))
}

// MissingText names the children that the sources lack. It is empty if there are none.
func MissingText(tree *lineage.Tree) string {
	const listed = 10
	if len(tree.Missing) == 0 {
		return ""
	}
	ids := strings.Join(tree.Missing[:min(len(tree.Missing), listed)], ", ")
	if len(tree.Missing) > listed {
		ids += ", …"
	}
	return fmt.Sprintf("The totals leave out %s that the sources lack: %s", screen.Count(len(tree.Missing), "subagent"), ids)
}

// subagentsOf names the children that the calls of an imported reply started.
func (t *pageWriter) subagentsOf(calls []*timeline.Call, subagents *Subagents) {
	for _, call := range calls {
		for _, child := range subagents.Of(call.ID) {
			if child.Missing {
				t.entry(screen.Caution, "child"+t.callNumber(call), child.Session+notFound)
			} else {
				t.entry(screen.Name, "child"+t.callNumber(call), child.Session)
			}
		}
	}
}

const notFound = " (not among the sources)"

// childEvent words the events in which work passes between sessions.
func (t *pageWriter) childEvent(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.CallStarted:
		// The call starts again after each wait of its child, which is named only once.
		if b.Child != "" && !slices.Contains(t.childNamed, b.Call) {
			t.childNamed = append(t.childNamed, b.Call)
			t.entry(screen.Name, "child"+t.callNumber(step.NamedCall()), b.Child)
		}
	case *eventlog.HandedOver:
		t.handoff(b)
	case *eventlog.ChildReported:
		if len(b.Pending) > 0 {
			waiting := "for a person"
			if slices.ContainsFunc(b.Pending, func(p eventlog.PendingCall) bool { return p.Suspended }) {
				waiting = "waiting"
			}
			t.entry(screen.Caution, "waits"+t.callNumber(step.NamedCall()), fmt.Sprintf("%s has %s %s.", b.Child, screen.Count(len(b.Pending), "call"), waiting))
		}
	}
}

func (t *pageWriter) handoff(b *eventlog.HandedOver) {
	t.entry(screen.Strong, "handoff", "from "+b.From)
	var held []string
	for _, check := range b.Checked {
		if check.OK {
			held = append(held, check.What)
		} else {
			t.entry(screen.Bad, "failed", view.WithDetail(check.What, check.Detail))
		}
	}
	if len(held) > 0 {
		t.entry(screen.Good, "checked", strings.Join(held, "; "))
	}
}

// callName names a pending call, and also its session if that is not the one being shown.
func callName(p projector.Pending, shown string) string {
	if p.Session == shown {
		return p.Call
	}
	return p.Call + " in " + p.Session
}

// controlName names a control, and also the ancestor whose control it is, if any.
func controlName(control, ancestor string) string {
	if ancestor == "" {
		return control
	}
	return control + " of " + ancestor
}
