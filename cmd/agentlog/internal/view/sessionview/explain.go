package sessionview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/explain"
)

// ExplainDocument is the JSON of explain.
type ExplainDocument struct {
	*explain.Turn
	// Attempt is the model call whose request is shown, counted from 1.
	Attempt *int             `json:"attempt"`
	Request *explain.Request `json:"request"`
}

// ExplanationOf returns a turn with the request of the attempt shown, which may be nil.
func ExplanationOf(turn *explain.Turn, shown *explain.Attempt) ExplainDocument {
	doc := ExplainDocument{Turn: turn}
	for i := range turn.Attempts {
		if &turn.Attempts[i] == shown {
			doc.Attempt, doc.Request = new(i+1), shown.Request()
		}
	}
	return doc
}

// Explanation puts the long request first, so that the decisions are what stays on the screen.
func Explanation(doc ExplainDocument) *screen.Page {
	p := new(screen.Page)
	p.Line(screen.Name(doc.Session), screen.Strong(fmt.Sprint("  turn ", doc.Turn.Turn)))
	if doc.CopiedFrom != "" {
		p.Line(screen.Quiet("It took place in " + doc.CopiedFrom + ", and this fork has a copy."))
	}
	p.Gap()
	switch {
	case doc.Attempt == nil:
		p.Line(screen.Caution("The model was not asked in this turn."))
	case doc.Request == nil:
		p.Line(screen.Caution("This turn is a subagent's, and the transcript does not say what that was shown."))
	default:
		p.Line(screen.Strong(fmt.Sprintf("The request of model call %d: %s, %s", *doc.Attempt,
			screen.Count(len(doc.Request.Tools), "tool"), screen.Count(len(doc.Request.Messages), "message"))))
		addRequest(p, doc.Request, &fileMarker{leftOut: doc.Attempts[*doc.Attempt-1].FilesLeftOut})
	}
	addAttempts(p, doc)
	addDecisions(p, doc.Turn)
	return p
}

// addQuoted prints every line of a text behind a bar, so that the text cannot pose as the report.
func addQuoted(p *screen.Page, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		p.Line(screen.Quiet(screen.Indent+"│ "), screen.Plain(strings.ReplaceAll(line, "\t", "    ")))
	}
}

func addRequest(p *screen.Page, r *explain.Request, files *fileMarker) {
	if r.Prompt != "" {
		p.Gap()
		p.Line(screen.Strong("prompt"))
		addQuoted(p, r.Prompt)
	}
	for _, tool := range r.Tools {
		p.Gap()
		p.Line(screen.Strong("tool "), screen.Name(tool.Name))
		addQuoted(p, strings.TrimSpace(tool.Description+"\n"+tool.Schema))
	}
	for _, m := range r.Messages {
		origin := ""
		if m.Kind != "" {
			origin = fmt.Sprintf("  %s, turn %d, event %s", m.Kind, m.Turn, strings.Trim(fmt.Sprint(m.Events), "[]"))
		}
		p.Gap()
		p.Line(screen.Strong(string(m.Role)), screen.Quiet(origin))
		addBlocks(p, m.Content, files)
	}
}

func addBlocks(p *screen.Page, content eventlog.Content, files *fileMarker) {
	label := func(format string, args ...any) {
		p.Line(screen.Quiet(strings.TrimRight(screen.Indent+fmt.Sprintf(format, args...), " ")))
	}
	for _, b := range content {
		switch {
		case b.Reasoning != nil:
			label("thinking")
			addQuoted(p, b.Reasoning.Text)
		case b.Call != nil:
			label("call %s", b.Call.ID)
			addQuoted(p, b.Call.Tool+" "+b.Call.Args)
		case b.Result != nil:
			label("result of %s: %s", b.Result.Call, b.Result.Outcome)
			addBlocks(p, b.Result.Content, files)
		case b.Media != nil:
			label("attachment of %s: %s%s", screen.Count(len(b.Media.Data), "byte"), mediaText(b.Media), files.next())
		case b.Text != "":
			addQuoted(p, b.Text)
		}
		if b.Opaque != nil {
			label("%s that only %s reads; --json has them", screen.Count(len(b.Opaque.Data), "byte"), b.Opaque.Provider)
		}
	}
}

func addAttempts(p *screen.Page, doc ExplainDocument) {
	if doc.Attempt == nil {
		return
	}
	if reply := doc.Attempts[*doc.Attempt-1].Reply; len(reply) > 0 {
		p.Gap()
		p.Line(screen.Strong("The model's answer"))
		addBlocks(p, reply, new(fileMarker))
	}
	p.Gap()
	p.Line(screen.Strong("Model calls"))
	table := screen.Table{Indent: screen.Indent, Align: "rrllll"}
	table.Header("", "event", "for", "model", "request", "result")
	for i, a := range doc.Attempts {
		check := map[explain.Check]screen.Span{
			explain.Matches:    screen.Good("matches digest " + a.Digest),
			explain.Differs:    screen.Bad("differs from digest " + a.Digest),
			explain.Unrecorded: screen.Caution("no digest to check"),
		}[a.Check]
		table.Row(view.NumberSpan(i+1), screen.Plainf("%d", a.Event), screen.Plain(cmp.Or(string(a.Purpose), "reply")),
			screen.Plain(cmp.Or(a.Model, view.Unknown)), check,
			screen.Plain(view.WithDetail(string(a.Result), screen.Clip(a.Error, screen.LineWidth))))
	}
	p.Table(&table)
	shown := doc.Attempts[*doc.Attempt-1]
	if settings := SettingsText(shown.Settings); settings != "" {
		p.Line(screen.Plainf("%sCall %d had the settings %s.", screen.Indent, *doc.Attempt, settings))
	}
	for _, text := range LeftOut(shown.FilesLeftOut, shown.ThinkingOff) {
		p.Line(screen.Caution(screen.Indent + text))
	}
	if shown.MaxOutput > 0 {
		p.Line(screen.Quiet(fmt.Sprintf("%sThe reply to call %d could have up to %s tokens.", screen.Indent, *doc.Attempt,
			screen.Number(shown.MaxOutput))))
	}
	if len(doc.Attempts) > 1 {
		p.Line(screen.Quiet(screen.Indent + "--attempt N shows another's request."))
	}
	if doc.Imported {
		p.Line(screen.Caution(screen.Indent + "The request is rebuilt from a transcript, which may lack the prompt, the tools, or what its harness added or cut."))
	}
}

func addDecisions(p *screen.Page, turn *explain.Turn) {
	p.Gap()
	p.Line(screen.Strong("Decisions"))
	if len(turn.Decisions) == 0 {
		p.Line(screen.Quiet(screen.Indent + "No control acted in this turn."))
	}
	t := pageWriter{Page: p}
	for _, d := range turn.Decisions {
		where := fmt.Sprint("event ", d.Event)
		if d.Turn != turn.Turn {
			where += fmt.Sprint(", before turn ", d.Turn)
		}
		action := d.Action
		if d.Kind == new(eventlog.Ended).Kind() {
			action = "end (" + action + ")"
		}
		p.Gap()
		p.Line(screen.Plain(screen.Indent), view.VerdictSpan(action), screen.Plain(" by "),
			screen.Name(controlText(d.Control)), screen.Quiet("  "+where))
		for _, part := range [][2]string{{"call", screen.Clip(d.Tool+" "+d.Args, screen.LineWidth)}, {"person", d.By}, {"says", d.Message}, {"policy", settingText(&d)}} {
			if part[1] != "" {
				t.entry(screen.Quiet, screen.Indent+part[0], part[1])
			}
		}
	}
}

func controlText(control string) string { return cmp.Or(control, "the transcript's harness") }

// settingText quotes the part of the policy behind a decision, and says since when it has applied.
func settingText(d *explain.Decision) string {
	switch {
	case d.PolicyEvent > 1 && d.Followed:
		return fmt.Sprintf("%s: %s\nsince it followed the agent's policy in event %d", d.Control, d.Setting, d.PolicyEvent)
	case d.PolicyEvent > 1:
		return fmt.Sprintf("%s: %s\nas amended in event %d", d.Control, d.Setting, d.PolicyEvent)
	case d.Setting != nil:
		return fmt.Sprintf("%s: %s", d.Control, d.Setting)
	case strings.HasPrefix(d.Control, "hooks."):
		return "none: it is the agent's own code"
	}
	return ""
}
