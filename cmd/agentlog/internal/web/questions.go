package web

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/storage/lease"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

const questionsPerPage = 25

// question is a call that waits for a person.
type question struct {
	projector.Pending
	Arguments []argument
	InDoubt   bool
	// Asks is set for a question to the user, and Suspended for a call that waits for a result from outside.
	Asks, Suspended bool
	// Seen is the last of the user's messages that the page shows. An approval is sent with it.
	Seen uint64
	// Of is the session that made the call, if the page is not that one's.
	Of *projector.Summary
	// API is where to answer, if the visitor may.
	API string
	// Idle is set if an answer would only be recorded. Killed is set if the kill switch keeps it from being approved.
	Idle   *idleNote
	Killed bool
	// Client is the program that asks about the call in its own prompt, if one does. Guarded is set if a hook takes the
	// answer, and so cannot change the arguments.
	Client  string
	Guarded bool
	// RefusesText is set if this server does not know the agent's secrets, and so takes no text for its model.
	RefusesText bool
	// Fate is the page that says what has become of the call, for when it no longer waits.
	Fate string
}

// ownPending returns a session's calls that wait for an operator, without those of its descendants, which list their own.
func ownPending(sum *projector.Summary) []projector.Pending {
	return slices.DeleteFunc(slices.Clone(sum.Pending), func(p projector.Pending) bool { return p.Session != sum.Session || !view.NeedsOperator(p) })
}

// questionOf returns a question whose answer is sent to session, which is the call's own or one of its ancestors.
// of is the session that made the call.
func (v *pageRequest) questionOf(p projector.Pending, session string, of *projector.Summary, idle *idleNote) question {
	q := question{Pending: p, InDoubt: p.Reason == projector.WaitInDoubt, Seen: projector.LastSeq(p.Unheard), Of: of, Idle: idle}
	q.Asks, q.Suspended = p.Reason == projector.WaitQuestion, p.Reason == projector.WaitCompletion
	q.Killed = p.Reason == projector.WaitApproval && v.nav().Killed != nil
	for _, arg := range sessionview.Arguments(p.Args) {
		q.Arguments = append(q.Arguments, argument{arg[0], excerpt{Text: arg[1]}})
	}
	if q.Guarded = of.Observer == projector.ObserverGuard; q.Guarded && clients.Of(of.Format).HookCanAsk {
		q.Client, q.Killed = of.Format, false
	} else if v.canSteer() {
		q.API = "/api" + sessionPath(session) + "/calls/" + url.PathEscape(p.Call)
		q.Fate = linkTo(sessionPath(p.Session)+"/calls/"+url.PathEscape(p.Call), nil, "waited", string(p.Reason))
		q.RefusesText = v.refusesText(p.Session)
	}
	return q
}

// refusesText reports whether the API would refuse text for a session's model. If the session cannot be read, the page
// only lacks the warning.
func (v *pageRequest) refusesText(session string) bool {
	if _, known := v.textRefused[session]; !known {
		s, err := fold.Load(v.Context(), v.site.Log, session)
		v.textRefused[session] = err == nil && runtimeext.RefusesText(v.Context(), v.site.Operator, s)
	}
	return v.textRefused[session]
}

// idleNote says why a session may have no driver. Resume is the command that would drive it, if there is one.
type idleNote struct {
	Text, Resume string
	// silent is set if the session's process seems to have ended in the middle of its work.
	silent bool
}

// idleNoteOf warns about a root session that may have no driver, or returns nil. The leases of a file tell whether a
// process has the session or serves its agent. In a database, a slow driver looks like a dead one.
func (v *pageRequest) idleNoteOf(s *fold.State) *idleNote {
	const longSilence = time.Minute
	note, drives, leases, waits := new(idleNote), v.site.Drives, lease.Of(v.site.Log), len(s.PendingCalls()) > 0
	driven := drives != nil && drives(s) || leases != nil && (leases.Elsewhere(s.Session()) || leases.Served(s.Started().Agent))
	switch {
	case s.Mode().Observed(), s.StopReason() != "" && !s.InFlight(): // In a guarded session, a hook takes the answer.
		return nil
	case waits && s.Status() == fold.StatusPaused:
		note.Text = "The session is paused. An answer is recorded, and takes effect once the session is resumed."
		return note
	case driven:
		return nil
	case drives != nil:
		note.Text = "This server's agent does not drive this session: it is another agent's, or was started elsewhere or with " +
			"other settings. What is answered here is only recorded."
		return note
	case waits && leases != nil:
		note.Text = "Nothing drives this session. An answer is only recorded, and takes effect once a process runs the session."
	case waits:
		note.Text = "This server does not drive this session. An answer is recorded, and takes effect when a worker takes the session up."
	case !s.NeedsDriver():
		return nil
	case !s.InFlight() && s.Deadline() == 0:
		note.Text = "It has work to do, and waits for a process to take it up."
	case leases != nil || time.Since(s.LatestTime().Time()) > longSilence || s.Stopping() != nil:
		note.Text, note.silent = "Nothing has been recorded since "+view.TimeText(s.LatestTime())+", so its process may have ended.", true
	default:
		return nil
	}
	if agentfile.Recorded(s) != nil {
		note.Resume = sessionview.NextCommands{Log: v.site.LogFlag, Root: s.Session()}.Resume()
	}
	return note
}

// idleNoteOfTree is idleNoteOf for the root of a session's tree, since that is the session which a process drives.
func (v *pageRequest) idleNoteOfTree(session string) *idleNote {
	root, err := fold.Load(v.Context(), v.site.Log, v.site.Operator.Root(v.Context(), session))
	if err != nil {
		return &idleNote{Text: "The session at the top of this one's tree cannot be read, so an answer may have no effect."}
	}
	return v.idleNoteOf(root)
}

type waitingPage struct {
	Questions []question
	Pager     pager
	Problems  problems
}

// waiting lists the pending calls with the longest wait first, so that a new call does not move the others under the
// pointer.
func (s *site) waiting(v *pageRequest) error {
	type waiter struct {
		projector.Pending
		of *projector.Summary
	}
	var all []waiter
	damage, err := v.eachSession(url.Values{"pending": {"true"}}, func(sum *projector.Summary) {
		for _, p := range ownPending(sum) {
			all = append(all, waiter{p, sum})
		}
	})
	if err != nil {
		return err
	}
	sorting.Stable(all, func(a, b waiter) int { return cmp.Compare(a.of.Updated, b.of.Updated) })
	page := waitingPage{Problems: problemsOf(damage, source.Notes{})}
	if all, page.Pager, err = paged(v, "Calls", all, questionsPerPage, 1); err != nil {
		return err
	}
	var idle *idleNote
	for i, w := range all {
		if i == 0 || w.of != all[i-1].of {
			idle = v.idleNoteOfTree(w.Session)
		}
		page.Questions = append(page.Questions, v.questionOf(w.Pending, w.Session, w.of, idle))
	}
	return show(v, frame{Title: "Waiting", Section: "waiting", Live: true}, "waiting", page)
}
