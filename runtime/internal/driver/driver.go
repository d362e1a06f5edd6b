package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// driver does a session's I/O on one goroutine, from when the session has work until it is at rest.
type driver struct {
	pool    *Pool
	session string

	agent       *Agent            // nil until the session needs one
	recorded    *Agent            // the agent that the session is known to have recorded
	resolvedFor map[string]string // the labels that agent was resolved for; nil if it has not been
	masker      *secret.Masker    // set with agent, and in a child the parent's

	lifetime context.Context // ends when the pool closes, or when the driver of a child's parent stops
	draining context.Context // ends when the pool drains, or the driver of an ancestor does
	storage  context.Context // the pool's
	lease    context.Context // ends if the session's lease is lost

	childrenDraining context.Context // the draining of the session's children

	ancestors      ancestors  // empty unless the session is a child
	inheritsPolicy bool       // the child follows its parent's policy
	tree           *treeCalls // shared with the drivers of the session's ancestors and descendants

	state      *fold.State
	policy     *controls.Policy
	policyText string // as it is recorded
	// runEnds are the ends of runs in the state that are known to be stored.
	runEnds    fold.RunEnds
	claim      uint64 // the sequence number of this driver's claim, once it has made one
	commits    int    // how many appends it has stored
	handedBack bool   // it has released a session that waits for a distant time
	releasing  bool   // it is storing its last answers, and starts nothing more
	resuming   bool   // it was asked to resume the session, and so records its agent even if there is nothing to do

	requests  chan request
	heads     <-chan eventlog.Head
	nudged    chan struct{} // the kill switch, an ancestor or a limit on all sessions may have changed
	effects   effects
	listeners []*listener // the senders whose messages are yet to be answered

	seenHead uint64 // the latest head that the pool has seen and left to this driver; guarded by pool.mu

	done    chan struct{} // once it is closed, the fields below are set
	err     error
	result  Result
	summary projector.Summary // only if the pool is dispatched
}

func newDriver(p *Pool, session string) *driver {
	return &driver{
		pool: p, session: session, lifetime: p.lifetime, draining: p.draining, storage: p.storage,
		tree:     new(treeCalls),
		requests: make(chan request), nudged: make(chan struct{}, 1), done: make(chan struct{}),
	}
}

// run drives a top-level session, on a goroutine of its own.
func (d *driver) run(first request) {
	tries := first.tries
	d.err = d.drive(&first)
	if d.err == nil {
		if d.result = resultOf(d.state); d.pool.dispatched {
			d.summary = (*projector.State)(d.state).Summary()
		}
	} else if !isAny(d.err, ErrClosed, eventlog.ErrPruned) && !drivenElsewhere(d.err) {
		d.pool.logger.Error("agentlog: a session cannot be driven", "session", d.session, "error", d.err)
	}
	d.pool.retire(d, tries)
	close(d.done)
	if first.stored != nil {
		first.stored <- d.err
	}
}

// drive takes the session's lease, serves the first request, and then commits inputs until the session is at rest. It
// zeroes *first once serve is responsible for answering that request.
func (d *driver) drive(first *request) error {
	// The lease must outlast Close, for as long as the tools that Close waits for.
	lease, release, err := d.pool.log.Lease(d.storage, d.session)
	if err != nil {
		return err
	}
	defer d.answerListeners() // after the release, so that whoever has an answer finds the session free
	defer release()
	d.lease = lease
	// active ends when the driver must stop, whether for Close or for a lost lease.
	active, stop := context.WithCancelCause(d.lifetime)
	defer stop(nil)
	defer context.AfterFunc(lease, func() { stop(context.Cause(lease)) })()
	d.effects.open(active)
	draining, beginDraining := context.WithCancel(d.draining)
	defer beginDraining()
	d.childrenDraining = draining
	defer d.pool.meter.SetUse(d.session, meter.Use{})
	defer d.noteUnstored()

	if err := d.load(active); err != nil {
		return cmp.Or(context.Cause(active), err)
	}
	req := *first
	*first = request{}
	for err = d.serve(req); err == nil && d.hasWork(); err = d.next(active) {
		d.answerListeners()
		d.dismissChildren()
		d.effects.nudgeChildren()
	}
	if isUnresolved(err) && d.claim > 0 { // The labels have changed, and nothing more may start under the old agent.
		beginDraining()
		return d.drain(active, err)
	}
	if err == nil && d.claim > 0 {
		(*projector.State)(d.state).Index(d.storage, d.pool.log)
	}
	return err
}

// load watches and folds the session. It decides nothing, since the first request may be one that forbids what would
// start.
func (d *driver) load(active context.Context) (err error) {
	if d.heads, err = d.pool.log.Watch(active, d.session); err != nil {
		return err
	}
	return d.catchUp()
}

// hasWork is also true of a session that waits to retry, and of one whose hook was cut short by Close.
func (d *driver) hasWork() bool {
	return d.effects.inFlight > 0 || d.state.NeedsDriver() && !d.handedBack
}

// next waits for one input, and commits what follows from it.
func (d *driver) next(active context.Context) error {
	if d.mayHandBack() {
		return d.handBack()
	}
	var due <-chan time.Time
	deadline := d.state.Deadline()
	if deadline != 0 {
		due = time.After(d.until(deadline))
	}
	select {
	case answer := <-d.effects.answers:
		d.effects.collect(answer)
		if active.Err() != nil || d.draining.Err() != nil {
			return d.drain(active, nil)
		}
		return cmp.Or(d.commitAnswers(), d.effects.failure)
	case <-d.draining.Done():
		return d.drain(active, nil)
	case req := <-d.requests:
		// The watch may be behind, and a request that appends nothing would meet no conflict to reveal that.
		if err := d.catchUp(); err != nil {
			req.stored <- err
			return err
		}
		return d.serve(req)
	case <-due:
		return d.commit(timerInput(deadline))
	case <-d.nudged:
		return d.commit(operator.NoInput)
	case head, open := <-d.heads:
		if !open {
			return d.shutDown(active, nil)
		}
		if head.Seq <= d.state.Head().Seq {
			return nil
		}
		if err := d.catchUp(); err != nil {
			return err
		}
		return d.commit(operator.NoInput)
	}
}

// serve commits a caller's request, and tells the caller whether it was stored.
func (d *driver) serve(req request) error {
	d.resuming = req.resumes
	before := d.commits
	err := d.commit(req.input)
	answer := err
	if d.commits > before { // whatever went wrong after that, the caller must not record it again
		answer = nil
	}
	if answer == nil && req.listener != nil {
		d.listeners = append(d.listeners, req.listener)
	}
	req.stored <- answer
	if _, refused := errors.AsType[refusal](err); refused {
		return d.commit(operator.Always()) // what others have appended meanwhile is still to be decided
	}
	return err
}

// commitAnswers records what effects have answered, after any other inputs.
func (d *driver) commitAnswers(first ...eventlog.Input) error {
	var events []eventlog.Event
	for _, body := range append(first, d.effects.unstored...) {
		events = append(events, eventlog.Event{Body: body})
	}
	before := d.commits
	err := d.commit(operator.Always(events...))
	if err == nil || d.commits > before { // whatever went wrong after they were stored, they must not be stored again
		d.effects.unstored = nil
	}
	return err
}

// drain waits for the effects in flight, for as long as the session still wants them, and then shuts down. why is
// nil if the whole pool is draining. Otherwise it is also the answer to the requests that come meanwhile.
func (d *driver) drain(active context.Context, why error) error {
	requests := d.requests
	if why == nil {
		requests = nil
	}
	for d.effects.inFlight > 0 && active.Err() == nil && d.state.Stopping() == nil && d.pool.kill.Cached() == nil && d.ancestors.stop() == nil {
		var err error
		select {
		case answer := <-d.effects.answers:
			d.effects.collect(answer)
		case req := <-requests:
			req.stored <- why
		case _, open := <-d.heads:
			if !open {
				return d.shutDown(active, nil)
			}
			err = d.catchUp()
			d.effects.nudgeChildren()
		case <-d.nudged:
			err = d.ancestors.read(d.storage, d.pool.log)
		}
		if err != nil {
			return err
		}
	}
	return d.shutDown(active, why)
}

// shutDown cancels the effects in flight, stores what they achieved, and releases the session. Nothing new starts.
func (d *driver) shutDown(active context.Context, why error) error {
	d.effects.cancelAndWait()
	d.releasing = true
	err := d.commitAnswers(&eventlog.Released{})
	if err == nil { // so that the next process to open the log need not fold the session to learn of its work
		(*projector.State)(d.state).Index(d.storage, d.pool.log)
	}
	return cmp.Or(err, context.Cause(active), d.pool.errIfDraining(), why, eventlog.ErrClosed)
}

// noteUnstored keeps the results of a driver that lost its claim or could not append, for whoever must resolve their
// calls. It is a last attempt, and reports no error: the one that ended the driver is the one to report.
func (d *driver) noteUnstored() {
	d.effects.cancelAndWait()
	for _, answer := range d.effects.unstored {
		d.pool.noteLate(d.session, answer)
	}
}

// noteLate keeps a result that no driver can record, for whoever must resolve its call.
func (p *Pool) noteLate(session string, answer eventlog.Input) {
	var note *eventlog.Noted
	switch r := answer.(type) {
	case *eventlog.ToolReturned:
		note = &eventlog.Noted{About: fmt.Sprintf("call %s returned late, with the outcome %s", r.Call, r.Outcome), Content: r.Content}
	case *eventlog.CallSuspended:
		note = &eventlog.Noted{About: fmt.Sprintf("call %s was suspended late, so a result may still come", r.Call), Content: eventlog.Text(r.Note)}
	default:
		return
	}
	if err := p.recorder.Append(p.storage, session, operator.Always(eventlog.Event{Body: note})); err != nil {
		p.logger.Error("agentlog: a late result cannot be stored", "session", session, "result", note.About, "error", err)
	}
}

// now is the clock's time, but never goes back within a session.
func (d *driver) now() eventlog.Time {
	return max(eventlog.At(d.pool.now()), d.state.LatestTime(), d.ancestors.latest())
}

func (d *driver) until(t eventlog.Time) time.Duration { return t.Sub(d.now()).Duration() }

// nudge has the driver look again at what is outside its session. It never blocks.
func (d *driver) nudge() {
	select {
	case d.nudged <- struct{}{}:
	default:
	}
}
