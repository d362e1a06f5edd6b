package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/compare"
	"github.com/agentlog/agentlog/replay/source"
)

const stepsPerPage = 200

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
	To, Words string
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
	for i, step := range []*compare.Step{line.A, line.B} {
		if step != nil {
			const maxRunes = 600
			words := step.Args + step.Text
			if short := fmt.Sprintf("%.*s", maxRunes, words); len(short) < len(words) {
				words = short + " …"
			}
			row.Sides[i] = &diffStep{step, turnPath(p.Sides[i].Session, step.Turn, nil), words}
		}
	}
	return row
}
