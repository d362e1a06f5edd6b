package sessionview

import (
	"fmt"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Checkpoint shows a session's goal and progress. It keeps confirmed facts apart from those that the model has only
// claimed.
func Checkpoint(s *fold.State) *screen.Page {
	t, c := pageWriter{Page: new(screen.Page)}, (*projector.State)(s).Checkpoint()
	t.Line(screen.Name(s.Session()), screen.Plainf("  after %s, at event %d", screen.Count(c.Turns, "turn"), c.Seq))
	list := func(style func(string) screen.Span, label string, items ...string) {
		for _, item := range items {
			t.entry(style, label, item)
		}
	}
	list(screen.Strong, "goal", c.Goal)
	list(screen.Quiet, "criterion", c.Criteria...)
	list(screen.Quiet, "keep to", c.Constraints...)
	for _, fact := range c.Facts {
		list(screen.Good, "confirmed", fmt.Sprintf("%d. (turn %d, proved by event %d) %s", fact.ID, fact.Turn, fact.Proof, fact.Text))
	}
	for _, fact := range c.Proposed {
		list(screen.Caution, "proposed", fmt.Sprintf("%d. (turn %d) %s", fact.ID, fact.Turn, fact.Text))
	}
	list(screen.Plain, "open", c.Open...)
	list(screen.Plain, "lesson", c.Lessons...)
	list(screen.Caution, "recheck", c.Recheck...)
	for _, call := range c.Unsure {
		list(screen.Caution, "unknown", "whether this took effect: "+screen.Clip(call.Tool+" "+call.Args, screen.LineWidth))
	}
	for _, grant := range c.Grants {
		list(screen.Caution, "approved", GrantText(grant))
	}
	list(screen.Quiet, "used", fmt.Sprintf("%s, %s; tokens %s; cost %s",
		screen.Count(c.Counts.ModelCalls, "model call"), screen.Count(c.Counts.ToolCalls, "tool call"),
		view.TokensText(c.Spend), view.CostText(c.Spend)))
	return t.Page
}
