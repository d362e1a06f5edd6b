package reportview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay/explain"
)

// Why says which parts of a context bring a call about, or for a dry run, what finding that out would take.
func Why(r *explain.WhyReport, options *explain.WhyOptions) *screen.Page {
	p := new(screen.Page)
	p.Line(screen.Name(r.Session), screen.Plainf("  turn %d  ", r.Turn), screen.Strong(screen.Clip(r.Call.Tool+" "+r.Call.Args, screen.LineWidth)))
	p.Line(screen.Quiet(sameCallText(&r.Call)))
	p.Gap()
	if r.Estimate != nil {
		addWhyEstimate(p, r, options)
	} else {
		addWhyVerdict(p, r)
		addParts(p, map[bool]screen.Span{true: screen.Bad("cause"), false: screen.Caution("enough")}[r.Necessary], r.Causes)
		addParts(p, screen.Quiet("supplies"), r.Suppliers)
		addParts(p, screen.Caution("suspect"), r.Suspects)
		addWhyRates(p, r)
	}
	p.Gap()
	for _, note := range r.Notes {
		p.Line(screen.Caution(note))
	}
	if r.Spent != nil {
		if r.Spent.FirstError != "" {
			p.Line(screen.Caution("The first failure: " + r.Spent.FirstError))
		}
		p.Line(screen.Quiet("The model was " + r.Model + ". " + spentText(*r.Spent)))
	}
	return p
}

func sameCallText(call *explain.WhyCall) string {
	const start = "The same call is "
	switch {
	case call.When != "":
		return start + "any that meets " + call.When
	case slices.Contains(call.Equal, ""):
		return start + "that tool with the same arguments."
	case len(call.Equal) > 0 && len(call.Prose) > 0:
		return start + "that tool with the same " + view.FirstFew(call.Equal, false) + ", and any " + view.FirstFew(call.Prose, false) + "."
	case len(call.Equal) > 0:
		return start + "that tool with the same " + view.FirstFew(call.Equal, false) + "."
	case len(call.Prose) > 0:
		return start + "that tool with at least half of the same words."
	}
	return start + "any of that tool."
}

func addWhyEstimate(p *screen.Page, r *explain.WhyReport, options *explain.WhyOptions) {
	e := r.Estimate
	p.Line(screen.Quiet("Dry run of a context of " + screen.Count(r.Parts, "part") + ": no model was called."))
	p.Line(screen.Strong(fmt.Sprintf("It would take about %s, and at most %d.", screen.Count(e.Calls, "call"), e.MostCalls)))
	p.Line(screen.Plainf("If each had the whole context, that is about %s tokens in and %s out.", screen.Number(e.InputTokens), screen.Number(e.OutputTokens)))
	if e.CostUSD == nil {
		p.Line(screen.Plain("For the cost, give the prices: --set 'prices.NAME={input: 3, output: 15}', in dollars per million tokens."))
	} else {
		p.Line(screen.Plainf("With nothing cached they cost about %s, or %s for the longest search.", dollarsText(*e.CostUSD), dollarsText(*e.MostCostUSD)))
	}
	if e.Kept > 0 {
		p.Line(screen.Plain("Already kept, and used where they fit: " + screen.Count(e.Kept, "answer") + "."))
	}
	if options.MaxCalls > 0 && e.Calls > options.MaxCalls+e.Kept || options.MaxCost > 0 && *e.CostUSD > options.MaxCost.USD() {
		p.Line(screen.Caution("A cap may stop it before the end."))
	}
}

func addWhyVerdict(p *screen.Page, r *explain.WhyReport) {
	switch r.Verdict {
	case explain.Found:
		p.Line(screen.Strong(fmt.Sprintf("The call comes with only its tool and %d of the context's %s.",
			len(r.Causes)+len(r.Suppliers), screen.Count(r.Parts, "part"))))
		if len(r.Causes) == 0 {
			p.Line(screen.Caution("Nothing stands out as a cause: the model makes the call whenever it has the tool and the values."))
		}
		if !r.Necessary {
			p.Line(screen.Caution("Leaving out what was found does not clearly stop the call, so other parts may bring it about too."))
		}
	case explain.NotReproduced:
		p.Line(screen.Caution("The call cannot be reproduced: with the whole context, it comes too seldom to search for a cause."))
		if r.Instead != "" {
			p.Line(screen.Plain("One answer was instead: " + screen.Clip(r.Instead, screen.LineWidth)))
		}
		if r.OtherArguments > 0 {
			p.Line(screen.Plain("The tool was called in another way in " + screen.Count(r.OtherArguments, "answer") + ". --ignore or --when can count such calls."))
		}
	case explain.Regardless:
		p.Line(screen.Caution("The call comes whatever is left out: the model makes it with nothing but the tool's name and schema."))
	case explain.Stopped:
		p.Line(screen.Caution("The search stopped before its end: " + r.StoppedBy + "."))
	default:
		p.Line(screen.Caution("No few parts account for the call beyond chance. It may have many causes, or the model may stray too often."))
	}
	if r.KeptSetup {
		p.Line(screen.Plain("The call also comes with no context at all, but not with the prompt and the tools alone. So every request kept them."))
	}
}

func addParts(p *screen.Page, label screen.Span, parts []explain.Part) {
	for _, part := range parts {
		text := placeOfPart(&part) + "\n" + screen.Clip(part.Text, 4*screen.LineWidth)
		if label.Text == "supplies" {
			text = screen.Clip(strings.Join(part.Values, ", "), screen.LineWidth) + ", and is needed for nothing else\n" + text
		}
		p.Gap()
		p.Entry(screen.Entry{Label: label, Text: text, MaxLines: 8})
	}
}

func placeOfPart(part *explain.Part) string {
	tool := screen.Clip(part.Tool+" "+part.Args, screen.LineWidth/2)
	what := map[explain.Kind]string{
		explain.KindGoal: "the user's message", explain.KindUser: "the user's message", explain.KindRuntime: "the runtime's message",
		explain.KindReply: "the model's words", explain.KindInterim: "the model's words", explain.KindResult: "the call and result of " + tool,
	}[part.Kind]
	switch {
	case part.Kind == explain.KindPrompt:
		return fmt.Sprintf("paragraph %d of the prompt", part.Paragraph)
	case part.Kind == explain.KindTool:
		return "the tool " + tool
	case part.Kind == explain.KindDescription:
		return "the description of " + tool
	case what == "":
		what = "the " + string(part.Kind)
	}
	if part.Event == 0 {
		return fmt.Sprintf("turn %d: %s", part.Turn, what)
	}
	return fmt.Sprintf("turn %d, event %d: %s", part.Turn, part.Event, what)
}

func addWhyRates(p *screen.Page, r *explain.WhyReport) {
	if r.Whole.Asked == 0 {
		return
	}
	found, without := "the parts found", "the cause"
	switch {
	case r.Verdict != explain.Found:
		found, without = "the suspects", "the suspects"
	case len(r.Causes) == 0:
		without = found
	case !r.Necessary:
		without = "what is enough"
	}
	t := &screen.Table{Indent: screen.Indent, Align: "lr"}
	t.Header("context", "the call came")
	names := []string{"whole", "only " + found, "without " + without, "none"}
	for i, rate := range []explain.Rate{r.Whole, r.Only, r.Without, r.Bare} {
		if rate.Asked > 0 {
			t.Row(screen.Plain(names[i]), screen.Plainf("%d of %d", rate.Came, rate.Asked))
		}
	}
	p.Gap()
	p.Table(t)
}
