package subject_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// grandchild is a session that has taken one turn, and has two ancestors.
func grandchild(t *testing.T) *fold.State {
	s, call := fold.New("child"), idgen.Call("child", 1, 1)
	for _, body := range []eventlog.Body{
		&eventlog.Started{Labels: map[string]string{"of": "child"}},
		&eventlog.Bounded{Bounds: []eventlog.Bound{
			{Session: "parent", Share: 1, Folder: "/parent"},
			{
				Session: "root", Share: 3, Labels: map[string]string{"of": "root"}, Messages: []string{"No."},
				Used: eventlog.Charge{Turns: 10}, Ran: []eventlog.ToolCount{{Tool: "pay", Calls: 4}},
			},
		}},
		&eventlog.UserSpoke{Content: eventlog.Text("Yes.")},
		&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1},
		&eventlog.ModelReplied{Request: 1, Content: eventlog.Content{{Call: &eventlog.ToolCall{Tool: "pay", Args: "{}"}}}},
		&eventlog.ReplyCommitted{Calls: []string{call}}, &eventlog.Ruled{Call: call, Verdict: eventlog.VerdictAllow},
		&eventlog.CallStarted{Call: call}, &eventlog.ToolReturned{Call: call, Outcome: eventlog.OutcomeOK}, &eventlog.TurnEnded{},
	} {
		if err := s.Apply(eventlog.Event{Head: eventlog.Head{Seq: s.Head().Seq + 1}, Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestEachGenerationAnswersForItself(t *testing.T) {
	s := grandchild(t)
	var got []string
	for of, ok := subject.Self(s), true; ok; of, ok = of.Parent() {
		got = append(got, fmt.Sprintf("%d %s: share %d, turns %d, %v, %q, %v, %q", of.Generation(), of.Session(),
			of.Share(), of.Charged().Turns, of.RanByTool(), of.UserMessages(), of.Labels(), of.AncestorFolder()))
	}
	want := []string{
		`0 child: share 1, turns 1, map[pay:1], ["Yes."], map[of:child], ""`,
		`1 parent: share 1, turns 1, map[pay:1], [""], map[], "/parent"`,
		`2 root: share 3, turns 13, map[pay:5], ["No."], map[of:root], ""`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestGoingThroughTheAncestorsAllocatesNothing(t *testing.T) {
	s, shares := grandchild(t), 0
	allocations := testing.AllocsPerRun(10, func() {
		shares = 0
		for ancestor := range subject.Ancestors(s) {
			shares += ancestor.Share()
		}
	})
	if allocations != 0 || shares != 4 {
		t.Errorf("got %v allocations and %d shares, want 0 and 4", allocations, shares)
	}
}
