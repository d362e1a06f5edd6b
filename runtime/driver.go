package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// driver does a session's I/O on one goroutine, from when the session has work until it is at rest.
type driver struct {
	rt      *Runtime
	session string
	// storage is for the log. It outlives Close, so that a result in hand is never dropped.
	storage context.Context

	state  *projector.State
	policy *policy.Policy
	claim  uint64 // the sequence number of this driver's claim, once it has made one

	requests chan request
	effects  effects

	done        chan struct{} // once it is closed, the fields below are set
	err         error
	result      Result
	checkpoints []projector.Checkpoint
}

// inputFunc makes inputs for a state, or refuses to. It is asked again if the session moves on meanwhile.
type inputFunc func(*projector.State) ([]eventlog.Event, error)

type request struct {
	input  inputFunc
	stored chan error
}

func newRequest(input inputFunc) request { return request{input, make(chan error, 1)} }

func newDriver(rt *Runtime, session string) *driver {
	return &driver{
		rt: rt, session: session, storage: context.WithoutCancel(rt.life),
		requests: make(chan request), done: make(chan struct{}),
	}
}

// accepts hands the driver a request, unless it retires or ctx ends first.
func (d *driver) accepts(ctx context.Context, req request) bool {
	select {
	case d.requests <- req:
		return true
	case <-d.done:
	case <-ctx.Done():
	}
	return false
}

func (d *driver) await(ctx context.Context) error {
	select {
	case <-d.done:
		return d.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *driver) run(first request) {
	if d.err = d.drive(&first); d.err == nil {
		d.result, d.checkpoints = resultOf(d.state), d.state.Checkpoints()
	} else if !errors.Is(d.err, ErrClosed) && !errors.Is(d.err, eventlog.ErrBusy) {
		d.rt.logger.Error("agentlog: a session cannot be driven", "session", d.session, "error", d.err)
	}
	d.rt.retire(d)
	close(d.done)
	if first.stored != nil {
		first.stored <- d.err
	}
}

// drive clears first once it has answered it.
func (d *driver) drive(first *request) error {
	held, release, err := d.rt.log.Lease(d.rt.life, d.session)
	if err != nil {
		return errors.Join(err, context.Cause(d.rt.life))
	}
	defer release()
	d.effects.open(held)
	defer d.effects.cancelAndWait()

	heads, err := d.rt.log.Watch(held, d.session)
	if err == nil {
		err = d.catchUp()
	}
	if err == nil && d.state.Status() == projector.StatusRunning {
		err = d.commit(noInput) // the claim settles what the last driver left, before anyone is answered
	}
	if err != nil {
		return errors.Join(err, context.Cause(held))
	}
	req := *first
	*first = request{}
	for err = d.serve(req); err == nil && d.effects.inFlight > 0; {
		err = d.next(held, heads)
	}
	if err == nil && d.claim > 0 {
		d.state.Index(d.storage, d.rt.log)
	}
	return err
}

// next waits for one input, and commits what follows from it.
func (d *driver) next(held context.Context, heads <-chan eventlog.Head) error {
	select {
	case answer := <-d.effects.answers:
		answers := d.effects.collect(answer)
		if held.Err() != nil {
			return d.letGo(held, answers)
		}
		return d.commit(inputs(answers...))
	case req := <-d.requests:
		return d.serve(req)
	case head, open := <-heads:
		if !open {
			return d.letGo(held, nil)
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
	err := d.commit(req.input)
	req.stored <- err
	if _, refused := errors.AsType[refusal](err); refused {
		return nil
	}
	return err
}

// letGo keeps what the effects in flight achieve, and starts nothing new.
func (d *driver) letGo(held context.Context, answers []eventlog.Input) error {
	answers = append(answers, d.effects.cancelAndWait()...)
	if err := d.commit(inputs(append([]eventlog.Input{&eventlog.Released{}}, answers...)...)); err != nil {
		return err
	}
	if cause := context.Cause(held); cause != nil {
		return cause
	}
	return fmt.Errorf("session %s: %w", d.session, eventlog.ErrClosed)
}

func inputs(bodies ...eventlog.Input) inputFunc {
	return func(*projector.State) (events []eventlog.Event, _ error) {
		for _, body := range bodies {
			events = append(events, eventlog.Event{Body: body})
		}
		return events, nil
	}
}

// catchUp folds what others have appended, from the start if there is no state, and checks that the session is ours.
func (d *driver) catchUp() (err error) {
	if d.state != nil && d.state.Head().Seq > 0 {
		err = d.state.CatchUp(d.storage, d.rt.log)
	} else if d.state, err = projector.Load(d.storage, d.rt.log, d.session); errors.Is(err, eventlog.ErrNotFound) {
		d.state, d.policy = projector.New(d.session), d.rt.agent.Policy
		return nil
	}
	if err != nil {
		return err
	}
	if err := d.state.Understood(); err != nil {
		return err
	}
	start := d.state.Start()
	switch claim, _ := d.state.Claim(); {
	case start.Origin != nil:
		return fmt.Errorf("%w: %s was imported from a transcript", ErrNotOurs, d.session)
	case start.Agent != d.rt.agent.Name:
		return fmt.Errorf("%w: %s belongs to agent %q", ErrNotOurs, d.session, start.Agent)
	case d.claim > 0 && claim != d.claim:
		return fmt.Errorf("session %s is %w: another driver has claimed it", d.session, eventlog.ErrBusy)
	case start.Policy == d.rt.agent.Policy.String():
		d.policy = d.rt.agent.Policy
	case d.policy == nil || start.Policy != d.policy.String():
		if d.policy, err = policy.Parse([]byte(start.Policy)); err != nil {
			return fmt.Errorf("the policy of session %s: %w", d.session, err)
		}
	}
	return nil
}
