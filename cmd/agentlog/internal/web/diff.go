package web

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/internal/colours"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/compare"
	"github.com/agentlog/agentlog/replay/source"
)

const (
	stepsPerPage = 200
	// A text is cut to stepRunes, and has sharedRunes on each side of a difference.
	stepRunes, sharedRunes = 600, 100
	maxStepArguments       = 20
)

// diffPage is two sessions side by side.
type diffPage struct {
	IDs       [2]string
	CallsOnly bool
	Sides     []projector.Summary
	Verdict   *screen.Page
	Rows      []diffRow
	Pager     pager
}

type diffRow struct {
	Edit   compare.Edit
	Remark string
	Sides  [2]*diffStep
}

type diffStep struct {
	*compare.Step
	To string
	// Parts are the step's words or its arguments, and then its result if that differs.
	Parts []diffPart
}

type diffPart struct {
	Name string
	view.Contrast
}

func (s *site) diff(v *pageRequest) error {
	ids := slices.DeleteFunc(slices.Clone(v.query["session"]), func(id string) bool { return strings.TrimSpace(id) == "" })
	page, f := diffPage{CallsOnly: v.query.Has("calls"), Verdict: new(screen.Page)}, frame{Title: "Side by side", Section: "diff"}
	if copy(page.IDs[:], ids); len(ids) > 2 {
		return badRequest("Choose two sessions, not %d.", len(ids))
	} else if len(ids) < 2 {
		return show(v, f, "diff", page)
	}
	var sides [2]*compare.Trajectory
	for i, part := range ids {
		set := source.FromLog(s.Log, s.Name)
		set.Filter.Sessions = []string{strings.TrimSpace(part)}
		_, err := source.Each(v.Context(), set, func(r *source.Recording) (err error) {
			sides[i], err = compare.TrajectoryOf(r.ID, prefetchEvents(v.Context(), s.Log, r.ID, 0))
			return err
		})
		if err != nil {
			return badRequest("%v", err)
		} else if sides[i] == nil {
			return notFound("There is no session %.200q.", part)
		}
		page.Sides = append(page.Sides, sides[i].Summary)
	}
	difference, err := compare.Diff(sides[0], sides[1], compare.DiffOptions{Text: !page.CallsOnly})
	if err != nil {
		return err
	}
	reportview.AddDiffVerdict(page.Verdict, &difference.Summary, sides[0].HiddenCalls || sides[1].HiddenCalls)
	shown, pager, err := paged(v, "Steps", difference.Lines, stepsPerPage, 1)
	if page.Pager = pager; err != nil {
		return err
	}
	for _, line := range shown {
		page.Rows = append(page.Rows, page.rowOf(line))
	}
	return show(v, f, "diff", page)
}

func (p *diffPage) rowOf(line compare.Line) diffRow {
	row := diffRow{Edit: line.Edit}
	if paths := strings.Join(line.Paths, ", "); paths != "" {
		row.Remark = "differs at " + screen.Clip(paths, 100)
	} else if line.OtherResult {
		row.Remark = "another result"
	}
	steps := [2]*compare.Step{line.A, line.B}
	texts := [2][][2]string{textsOf(line.A), textsOf(line.B)}
	for i, step := range steps {
		if step == nil {
			continue
		}
		side := &diffStep{Step: step, To: turnPath(p.Sides[i].Session, step.Turn, nil)}
		for _, text := range texts[i] {
			part := diffPart{text[0], view.Contrast{Before: view.FirstRunes(text[1], stepRunes)}}
			if line.Edit == compare.Changed {
				part.Contrast = contrastWith(text, texts[1-i])
			}
			if len(side.Parts) < maxStepArguments || part.Differs != "" && len(side.Parts) < 2*maxStepArguments {
				side.Parts = append(side.Parts, part)
			}
		}
		if line.OtherResult {
			side.Parts = append(side.Parts, diffPart{"→ result", contrastResults(step.Result, steps[1-i].Result)})
		}
		row.Sides[i] = side
	}
	return row
}

// textsOf returns the names and values of a call's arguments, or the words of another step with no name.
func textsOf(step *compare.Step) [][2]string {
	switch {
	case step == nil:
		return nil
	case step.Kind == compare.StepCall:
		return sessionview.Arguments(step.Args)
	}
	return [][2]string{{"", step.Text}}
}

// contrastWith sets a named text against the one of that name on the other side.
func contrastWith(text [2]string, others [][2]string) view.Contrast {
	i := slices.IndexFunc(others, func(other [2]string) bool { return other[0] == text[0] })
	if i < 0 {
		return view.Contrast{Differs: view.FirstRunes(text[1], stepRunes)}
	}
	return contrast(text[1], others[i][1])
}

// contrastResults leaves out colour codes, unless the results differ in nothing else.
func contrastResults(result, other string) view.Contrast {
	if colours.Strip(result) != colours.Strip(other) {
		result, other = colours.Strip(result), colours.Strip(other)
	}
	return contrast(result, other)
}

func contrast(text, other string) view.Contrast {
	if text == other {
		return view.Contrast{Before: view.FirstRunes(text, stepRunes)}
	}
	return view.Contrasts(text, other, sharedRunes, stepRunes)[0]
}
