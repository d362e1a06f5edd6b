package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/control"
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
	Backtest  *link // the backtest whose findings are shown
	// AtEnd is set if the page has the latest turn, and Answering if the model is at work on that.
	AtEnd, Answering bool
	// Idle says why the session may have no driver. Resume is then the command that would drive it, if there is one.
	Idle, Resume string
	HasParent    bool // The parent is in this log.
	steering
}

// steering is what the visitor can do to a session.
type steering struct {
	API                                             string
	CanPause, CanResume, CanCancel, CanSend, Amends bool
	// Policy is the text to edit, and Recorded is the recorded policy that it was converted from.
	Policy, Recorded string
	// ForkUpTo is the last turn that a fork can go on from, if one can.
	ForkUpTo *int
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
		if f.Live = (!page.Observed() || page.Summary.Live) && o.damage == nil; f.Live {
			f.Events = fmt.Sprint("/api", sessionPath(id), "/events?after=", o.lastSeq)
		}
		if turn == 0 && !page.Observed() { // A person steers by the latest turns.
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
	f.Title = page.Title
	return show(v, f, "session", page)
}

func (p *sessionPage) fill(v *pageRequest, o *outline) {
	s := o.state
	p.Summary, p.Detail, p.Chart = (*projector.State)(s).Summary(), control.ConclusionOf((*projector.State)(s)).Detail, contextChart(o, v.query)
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
	own, reason := !p.Observed() && o.damage == nil, s.StopReason()
	p.Answering = own && s.Phase() == fold.PhaseAsked && s.AuxCall() == nil
	if own && p.Parent == "" {
		p.noteIdle(v, s)
	}
	if !v.canSteer() || o.damage != nil {
		return
	}
	paused := s.Pausing() != nil || s.Paused() != nil
	p.steering = steering{
		API: "/api" + sessionPath(p.Session), CanPause: own && reason == "" && !paused, CanResume: own && (paused || reason.Resumable()),
		CanCancel: own && reason == "", CanSend: own && !reason.Final() && p.Parent == "" && !p.Program, Amends: own,
		Policy: policyText(s.Policy()), Recorded: s.Policy(),
	}
	if v.site.Agent != "" {
		p.ForkUpTo = new(s.Turn() - 1)
	}
}

// noteIdle warns about a session that may have no driver. It cannot be sure, since in the log a slow driver looks like
// a dead one.
func (p *sessionPage) noteIdle(v *pageRequest, s *fold.State) {
	const longSilence = time.Minute
	drives := v.site.Drives
	switch {
	case p.StopReason != "" && !s.InFlight() || drives != nil && drives(s):
		return
	case drives != nil:
		p.Idle = "This server's agent does not drive this session: it is another agent's, or was started elsewhere or with other settings. What is answered here is only recorded."
		return
	case !s.NeedsDriver():
		return
	case !s.InFlight() && p.Deadline == 0:
		p.Idle = "It has work to do, and waits for a process to take it up."
	case time.Since(p.Updated.Time()) > longSilence || s.Stopping() != nil:
		p.Idle, p.Answering = "Nothing has been recorded since "+view.TimeText(p.Updated)+", so its process may have ended.", false
	default:
		return
	}
	if agentfile.Recorded(s) != nil {
		p.Resume = sessionview.NextCommands{Log: v.site.LogFlag, Root: p.Session}.Resume()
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
	t := blockBuilder{session: p.Session, wording: sessionview.LiveInFull(first.setup), subagents: subagents}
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
	for _, pending := range p.Pending {
		var of *projector.Summary
		if i := slices.IndexFunc(below, func(sum projector.Summary) bool { return sum.Session == pending.Session }); i >= 0 {
			of = &below[i]
		}
		p.Questions = append(p.Questions, v.questionOf(pending, p.Session, of))
	}
}

// addFindings shows the findings of the backtest that the visitor has come from, each at its turn.
func (p *sessionPage) addFindings(v *pageRequest) {
	done, ok := v.site.backtests.cache.Get(v.query.Get("backtest"))
	if !ok {
		return
	}
	run := done.run(v.query)
	p.Backtest = &link{done.heading(run), linkTo(backtestPath(done.id), url.Values{"run": v.query["run"]})}
	for _, result := range done.reports[run].Sessions {
		for _, f := range result.Findings {
			if at := min(f.Turn, p.Pager.Of) - p.Pager.From; result.ID == p.Session && at >= 0 && at < len(p.Turns) {
				p.Turns[at].Findings = append(p.Turns[at].Findings, f)
			}
		}
	}
}
