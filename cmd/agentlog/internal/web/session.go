package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

const (
	turnsPerPage = 25
	maxChildren  = 200
)

type sessionPage struct {
	projector.Summary
	Title     string
	Settings  string
	Tags      []link
	Tiles     []tile
	Warnings  []string
	Detail    *string
	Questions []question
	Chart     *chart
	Below     []sessionRow
	MoreBelow int
	Missing   string // names the children that the log lacks
	Turns     []*turnBlock
	Pager     pager
	Backtest  *shownBacktest
	Grants    []eventlog.Grant
	// Find is the text that the visitor has searched for.
	Find string
	// Limit is the setting that keeps the session from going on.
	Limit *sessionview.Limit
	// AtEnd is set if the page has the latest turn, and Answering if the model is at work on that.
	AtEnd, Answering bool
	// OpensAtEnd is set for a session that is at work or waits, since its live text and its buttons are at the end.
	OpensAtEnd bool
	Idle       *idleNote
	HasParent  bool // The parent is in this log.
	steering
}

func (s *site) session(v *pageRequest) error {
	id, page := v.PathValue("id"), new(sessionPage)
	turn, err := parseOrdinal(v.query.Get("turn"))
	if err != nil {
		return err
	}
	f := frame{Section: "sessions"}
	var tree *lineage.Tree
	err = s.outlines.with(v.Context(), id, func(o *outline) (err error) {
		page.fill(v, o)
		if tree, err = runtimeext.Tree(v.Context(), s.API, page.Summary); errors.Is(err, eventlog.ErrDamaged) {
			page.Warnings = append(page.Warnings, err.Error())
		} else if err != nil {
			return err
		}
		if f.Live = (!page.Observed() || page.Observer != "") && o.damage == nil; f.Live {
			f.Events = fmt.Sprint("/api", sessionPath(id), "/events?after=", o.lastSeq)
		}
		if turn == 0 && (!page.Observed() || page.Observer != "") { // A person steers by the latest turns.
			turn = latest
		}
		return page.addTimeline(v, o, turn, sessionview.SubagentsOf(o.state.Subagents(), tree))
	})
	if err != nil {
		return err
	}
	page.Summary, page.Missing = tree.Top, sessionview.MissingText(tree)
	if page.Parent != "" {
		head, _ := s.Log.Head(v.Context(), page.Parent) // On an error, the page only lacks the link.
		page.HasParent = head.Seq > 0
	}
	page.addTree(v, tree.Below)
	page.addFindings(v)
	page.OpensAtEnd = page.AtEnd && (len(page.Questions) > 0 || f.Live && page.Status == projector.StatusRunning)
	f.Title = page.Title
	return show(v, f, "session", page)
}

func (p *sessionPage) fill(v *pageRequest, o *outline) {
	s := o.state
	p.Summary, p.Detail, p.Chart = (*projector.State)(s).Summary(), document.ConclusionOf((*projector.State)(s)).Detail, contextChart(o, v.query)
	p.Title, p.Tags = cmp.Or(screen.Clip(p.Goal, 140), p.Session), tagsOf(&p.Summary, nil)
	p.Settings = sessionview.SettingsText(s.Setup().Settings)
	if warning := sessionview.SandboxWarning(s.Setup()); warning != "" {
		p.Warnings = append(p.Warnings, warning)
	}
	for _, err := range []error{o.damage, s.CheckVersion()} {
		if err != nil {
			p.Warnings = append(p.Warnings, err.Error())
		}
	}
	p.Grants, p.Find = slices.Clone(s.Grants()), v.query.Get("find")
	if o.damage != nil {
		return
	}
	if p.Parent == "" {
		p.Idle = v.idleNoteOf(s)
		p.explainStop(s)
	}
	p.Answering = !p.Observed() && s.Phase() == fold.PhaseAsked && s.AuxCall() == nil && (p.Idle == nil || !p.Idle.silent)
	if v.canSteer() {
		p.steering = v.steeringOf(s, p.Limit)
	}
}

// explainStop finds the limit that has stopped a session. Once the policy has been amended, the reason that the session
// gave is out of date, and is replaced.
func (p *sessionPage) explainStop(s *fold.State) {
	reason := s.StopReason()
	p.Limit = sessionview.LimitOf(s)
	switch {
	case s.GuardStop() != nil:
		p.Detail = new(s.GuardStop().Message + "\nNo call runs until the policy is amended. An amendment with no change is enough.")
	case p.Limit != nil && p.Limit.Message != "":
		p.Detail = &p.Limit.Message
	case p.Limit == nil && sessionview.AmendedSinceItEnded(s) &&
		(reason.Budget() || reason == eventlog.StopSystemLimit || reason == eventlog.StopContextTooLong):
		p.Detail = new("The policy has been amended since the session stopped. It goes on once it is resumed.")
	}
}

// addTimeline reads the page of turns that includes turn.
func (p *sessionPage) addTimeline(v *pageRequest, o *outline, turn int, subagents *sessionview.Subagents) error {
	p.Pager = pageOf("Turns", turn, turnsPerPage, o.shown(), func(turn int) string { return turnPath(p.Session, turn, v.query) })
	p.AtEnd = p.Pager.To == p.Pager.Of
	first, last, next := o.turns[p.Pager.From-1], o.last(p.Pager.To), p.Pager.From
	if p.AtEnd {
		last = o.lastSeq
	}
	t := blockBuilder{session: p.Session, wording: sessionview.LiveInFull(first.setup), subagents: subagents, calls: map[*timeline.Call]*call{}}
	for e, err := range eventlog.Events(v.site.Log.Read(v.Context(), p.Session, first.first-1)) {
		if err != nil {
			return err
		}
		if next <= p.Pager.To && e.Seq == o.turns[next-1].first {
			t.blocks = append(t.blocks, &turnBlock{Number: next, At: e.At})
			if o.turns[next-1].asked > 0 {
				t.turn().Request = requestPath(p.Session, next)
			}
			next++
		}
		if t.add(e); e.Seq == last {
			break
		}
	}
	if t.reply != nil && p.AtEnd && o.state.Phase() == fold.PhaseReplied {
		t.reply.Status = "candidate"
	}
	if p.AtEnd {
		t.expandLatest()
	}
	p.Turns = t.blocks
	return nil
}

func (p *sessionPage) addTree(v *pageRequest, below []projector.Summary) {
	p.Tiles = usageTiles(projector.TotalsOf(p.Summary, below))
	if len(below) > 0 {
		p.Tiles = slices.Insert(p.Tiles, 0, tile{Name: "Sessions", Value: screen.Number(len(below) + 1), Note: "with its children"})
	}
	for _, sum := range below[:min(len(below), maxChildren)] {
		p.Below = append(p.Below, sessionRow{Summary: sum})
	}
	p.MoreBelow = len(below) - len(p.Below)
	if p.Parent != "" && len(p.Pending) > 0 {
		p.Idle = v.idleNoteOfTree(p.Session)
	}
	for _, pending := range p.Pending {
		of := &p.Summary
		if i := slices.IndexFunc(below, func(sum projector.Summary) bool { return sum.Session == pending.Session }); i >= 0 {
			of = &below[i]
		}
		q := v.questionOf(pending, p.Session, of, p.Idle)
		if pending.Session == p.Session {
			q.Of = nil
		}
		p.Questions = append(p.Questions, q)
	}
}
