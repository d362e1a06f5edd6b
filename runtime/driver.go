package runtime

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/projector"
)

// driver does a session's I/O on one goroutine, from when the session has work until it is at rest.
type driver struct {
	rt *Runtime
	*role
	session string
	life    context.Context // until the runtime closes, or a child's parent lets go
	// line is empty unless the session is a child. follows says that it then has its parent's policy for its own.
	line    line
	follows bool
	tree    *treeCalls      // shared with the drivers of its ancestors and descendants
	storage context.Context // the runtime's
	lease   context.Context

	state      *fold.State
	policy     *controls.Policy
	policyText string // as it is recorded
	// rests are the state's, as far as they are known to be stored.
	rests     fold.Rests
	claim     uint64 // the sequence number of this driver's claim, once it has made one
	commits   int    // that it has stored
	stoodDown bool   // it has left a session that waits for a time to whoever is asked then
	resuming  bool   // it was asked to take the session up, and so records its agent even if there is nothing to do

	requests  chan request
	heads     <-chan eventlog.Head
	nudged    chan struct{} // to look at the kill switch, its ancestors, or the limit that it waits for
	effects   effects
	listeners []*listener // the senders whose messages are yet to be answered

	told uint64 // the latest head that the runtime has left to this driver; guarded by rt.mu

	done    chan struct{} // once it is closed, the fields below are set
	err     error
	result  Result
	summary projector.Summary // if the runtime is dispatched
}

func newDriver(rt *Runtime, session string) *driver {
	return &driver{
		rt: rt, role: rt.role, session: session, life: rt.life, storage: rt.storage, tree: new(treeCalls),
		requests: make(chan request), nudged: make(chan struct{}, 1), done: make(chan struct{}),
	}
}

func (d *driver) run(first request) {
	tries := first.tries
	d.err = d.drive(&first)
	if d.err == nil {
		if d.result = resultOf(d.state); d.rt.dispatched {
			d.summary = (*projector.State)(d.state).Summary()
		}
	} else if !errors.Is(d.err, ErrClosed) && !elsewhere(d.err) {
		d.rt.logger.Error("agentlog: a session cannot be driven", "session", d.session, "error", d.err)
	}
	d.rt.retire(d, tries)
	close(d.done)
	if first.stored != nil {
		first.stored <- d.err
	}
}

// drive clears first once it has answered it.
func (d *driver) drive(first *request) error {
	// The lease must outlast Close, for as long as the tools that Close waits for.
	lease, release, err := d.rt.log.Lease(d.storage, d.session)
	if err != nil {
		return err
	}
	defer d.answerListeners() // after the release, so that whoever has an answer finds the session free
	defer release()
	d.lease = lease
	held, stop := context.WithCancelCause(d.life)
	defer stop(nil)
	defer context.AfterFunc(lease, func() { stop(context.Cause(lease)) })()
	d.effects.open(held)
	defer d.rt.meter.SetUse(d.session, meter.Use{})
	defer d.noteLeftovers()

	if err := d.load(held); err != nil {
		return cmp.Or(context.Cause(held), err)
	}
	req := *first
	*first = request{}
	for err = d.serve(req); err == nil && d.hasWork(); err = d.next(held) {
		d.answerListeners()
		d.dismissChildren()
		d.effects.nudgeChildren()
	}
	if err == nil && d.claim > 0 {
		(*projector.State)(d.state).Index(d.storage, d.rt.log)
	}
	return err
}

// hasWork is also true of a session that waits to retry, and of one whose hook was cut short by Close.
func (d *driver) hasWork() bool {
	return d.effects.inFlight > 0 || d.state.NeedsDriver() && !d.stoodDown
}

// now never goes back within a session.
func (d *driver) now() eventlog.Time {
	return max(eventlog.At(d.rt.now()), d.state.Latest(), d.line.latest())
}

func (d *driver) until(t eventlog.Time) time.Duration { return t.Sub(d.now()).Duration() }

func (d *driver) nudge() {
	select {
	case d.nudged <- struct{}{}:
	default:
	}
}

// agentChanged takes a listing for a change only if the session has none for that model, since it keeps its first.
func (d *driver) agentChanged() bool {
	recorded := *d.state.Setup()
	recorded.Listings = d.setup.Listings
	unrecorded := func(l eventlog.Listing) bool { return d.state.Listing(l.Model) == nil }
	return !reflect.DeepEqual(&recorded, &d.setup) || slices.ContainsFunc(d.setup.Listings, unrecorded)
}

func (d *driver) adopts() bool {
	return d.resuming && d.state.Head().Seq > 0 && (d.agentChanged() || d.state.AgentPolicy() != d.agentPolicy())
}

// load decides nothing, since the first request may be the one that forbids what would start.
func (d *driver) load(held context.Context) (err error) {
	if d.heads, err = d.rt.log.Watch(held, d.session); err != nil {
		return err
	}
	return d.catchUp()
}

// next waits for one input, and commits what follows from it.
func (d *driver) next(held context.Context) error {
	if d.mayStandDown() {
		return d.standDown()
	}
	var due <-chan time.Time
	deadline := d.state.Deadline()
	if deadline != 0 {
		due = time.After(d.until(deadline))
	}
	select {
	case answer := <-d.effects.answers:
		d.effects.collect(answer)
		if held.Err() != nil || d.rt.draining.Err() != nil {
			return d.drain(held)
		}
		return cmp.Or(d.commitAnswers(), d.effects.failure)
	case <-d.rt.draining.Done():
		return d.drain(held)
	case req := <-d.requests:
		if err := d.catchUp(); err != nil { // the watch may be behind, and a request that appends nothing meets no conflict
			req.stored <- err
			return err
		}
		return d.serve(req)
	case <-due:
		return d.commit(timeIs(deadline))
	case <-d.nudged:
		return d.commit(noInput)
	case head, open := <-d.heads:
		if !open {
			return d.letGo(held)
		}
		if head.Seq <= d.state.Head().Seq {
			return nil
		}
		if err := d.catchUp(); err != nil {
			return err
		}
		return d.commit(noInput)
	}
}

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
		return d.commit(always()) // it may have folded what others appended
	}
	return err
}

// commitAnswers records what effects have answered, after any other inputs.
func (d *driver) commitAnswers(first ...eventlog.Input) error {
	var events []eventlog.Event
	for _, body := range append(first, d.effects.unstored...) {
		events = append(events, eventlog.Event{Body: body})
	}
	err := d.commit(always(events...))
	if err == nil {
		d.effects.unstored = nil
	}
	return err
}

// letGo keeps what the effects in flight achieve, and starts nothing new.
func (d *driver) letGo(held context.Context) error {
	d.effects.cancelAndWait()
	return cmp.Or(d.commitAnswers(&eventlog.Released{}), context.Cause(held), d.rt.closing(), eventlog.ErrClosed)
}

// noteLeftovers keeps the results of a driver that lost its claim or its append, for whoever must
// resolve their calls. It is a last try: the error that ended the driver is the one to report.
func (d *driver) noteLeftovers() {
	d.effects.cancelAndWait()
	for _, answer := range d.effects.unstored {
		d.rt.noteLate(d.session, answer)
	}
}
