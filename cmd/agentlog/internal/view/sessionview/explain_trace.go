package sessionview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/explain"
)

// Trace says where a text entered the context, and what took it out. Unless full is set, it lists only the first and
// the last few places.
func Trace(trace *explain.Trace, full bool) *screen.Page {
	const atEachEnd = 8
	p := new(screen.Page)
	p.Line(screen.Name(trace.Session), screen.Plainf("  %q", screen.Clip(trace.Text, screen.LineWidth)),
		screen.Quiet("  in "+screen.Count(len(trace.Places), "place")))
	p.Line(traceHeadline(trace))
	for i := range trace.Places {
		if full || i < atEachEnd || i >= len(trace.Places)-atEachEnd {
			addPlace(p, &trace.Places[i])
		} else if i == atEachEnd {
			p.Gap()
			p.Line(screen.Quiet("… " + screen.Count(len(trace.Places)-2*atEachEnd, "more place") + "; --full lists them"))
		}
	}
	var auxCalls []string
	for _, e := range trace.AuxCalls {
		auxCalls = append(auxCalls, fmt.Sprintf("a %s (turn %d, event %d)", e.Purpose, e.Turn, e.Event))
	}
	if len(auxCalls) > 0 {
		p.Gap()
		p.Line(screen.Plain("It was in the request for " + view.FirstFew(auxCalls, full) + "."))
	}
	if trace.Imported {
		p.Gap()
		p.Line(screen.Caution("This goes by a transcript, which may lack the prompt, the tools, or what its harness added or cut."))
	}
	return p
}

func traceHeadline(t *explain.Trace) screen.Span {
	where := "the context now"
	if t.Turn > 0 {
		where = fmt.Sprint("the request of turn ", t.Turn)
	}
	switch {
	case len(t.Places) == 0 && len(t.AuxCalls) == 0 && t.Turn > 0:
		return screen.Caution("Nothing up to " + where + " has it. The search is by case.")
	case len(t.Places) == 0 && len(t.AuxCalls) == 0:
		return screen.Caution("No prompt, tool, message or result has it. The search is by case.")
	case t.InContext == nil:
		return screen.Caution("The context was cut in a way that is not recorded, so it is not known whether " + where + " has it.")
	case *t.InContext:
		return screen.Good("It is in " + where + ".")
	case slices.ContainsFunc(t.Places, func(p explain.Place) bool { return p.State == explain.Struck }):
		return screen.Caution("It has been struck, and leaves the context before the next request.")
	case t.Shown:
		return screen.Bad("The model was shown it, but it is not in " + where + ".")
	case slices.ContainsFunc(t.Places, func(p explain.Place) bool { return p.State == explain.Removed }):
		return screen.Bad("The model may have been shown it, but it is not in " + where + ".")
	}
	return screen.Bad("It is in the log, but never reached the model in a turn.")
}

func addPlace(p *screen.Page, place *explain.Place) {
	t, kind := pageWriter{Page: p}, string(place.Kind)
	if place.Tool != "" {
		kind += " (" + place.Tool + ")"
	}
	p.Gap()
	p.Line(screen.Strong(fmt.Sprintf("event %d, turn %d: ", place.Event, place.Turn)), screen.Name(kind))
	t.entry(screen.Quiet, "text", screen.Clip(place.Excerpt, 2*screen.LineWidth))
	t.entry(screen.Quiet, "shown", shownText(place))
	switch exit := place.Exit; {
	case place.State == explain.Uncertain:
		t.entry(screen.Caution, "cut", fmt.Sprintf("at event %d, turn %d, by %s\nwhat that took out or put in is not recorded", exit.Event, exit.Turn, exit.Reason))
	case exit != nil:
		label := map[bool]string{true: "taken out", false: "kept out"}[place.State == explain.Removed]
		t.entry(screen.Bad, label, fmt.Sprintf("%s, event %d, turn %d\n%s", exitText(exit), exit.Event, exit.Turn, exit.Reason))
		if carried := carriedText(exit); carried != "" {
			t.entry(screen.Caution, "carried", carried)
		}
	case place.State == explain.Present:
		t.entry(screen.Good, "still", "in the context")
	case place.State == explain.Struck:
		t.entry(screen.Caution, "struck", "it leaves before the next request")
	}
}

func exitText(exit *explain.Exit) string {
	if exit.Action == new(eventlog.AgentChanged).Kind() {
		return "the agent was changed"
	}
	return exit.Action + " by " + controlText(exit.Control)
}

func shownText(p *explain.Place) string {
	switch {
	case p.FirstShown < p.LastShown:
		return fmt.Sprintf("in turns %d to %d", p.FirstShown, p.LastShown)
	case p.FirstShown > 0:
		return fmt.Sprint("in turn ", p.FirstShown)
	case p.State == explain.Present:
		return "not yet"
	case p.State == explain.Uncertain, p.State == explain.Removed:
		return "not known"
	}
	return view.WithDetail("never", map[explain.Kind]string{
		explain.KindRecord:   "this event is only a record",
		explain.KindAnswer:   "it is in a summary, a handoff or a review, and is no part of the context",
		explain.KindSubagent: "it is in a subagent's turn, and no part of this context",
	}[p.Kind])
}

func carriedText(exit *explain.Exit) string {
	var kinds []string
	for _, kind := range exit.CarriedBy {
		kinds = append(kinds, "the "+string(kind))
	}
	if len(kinds) > 0 {
		return fmt.Sprintf("on by %s of event %d", strings.Join(kinds, " and "), exit.Event)
	}
	if slices.Contains([]string{"summarize", "reset", "compact", "drop", "rollback"}, exit.Action) {
		return "no: that event left no summary or note with these words"
	}
	return ""
}
