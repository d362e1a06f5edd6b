package runtime

import (
	"context"
	"fmt"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

const killStream = eventlog.SystemPrefix + "kill-switch"

// Kill throws the kill switch of the whole log. Once it returns, no session commits to anything that will start.
// Each one that has work to do ends as if cancelled, with the reason [eventlog.StopKilled], until [Operator.LiftKill].
func (o *Operator) Kill(ctx context.Context, options ...RequestOption) error {
	return o.setKill(ctx, true, options)
}

// LiftKill lets sessions run again. Those that the switch has ended stay so until they are resumed.
func (o *Operator) LiftKill(ctx context.Context, options ...RequestOption) error {
	return o.setKill(ctx, false, options)
}

// Killed returns the event that threw the log's kill switch, or nil if the switch is off.
func (o *Operator) Killed(ctx context.Context) (*eventlog.KillSwitched, error) {
	return o.kill.read(ctx)
}

func (o *Operator) setKill(ctx context.Context, on bool, options []RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	return o.appendInputs(ctx, killStream, func(s *fold.State) ([]eventlog.Event, error) {
		if thrown, err := o.kill.read(ctx); err != nil || (thrown != nil) == on {
			return nil, err
		}
		switched := eventlog.Event{Body: &eventlog.KillSwitched{On: on, Author: author}}
		if s.Head().Seq == 0 {
			return []eventlog.Event{{Body: &eventlog.Started{}}, switched}, nil
		}
		return []eventlog.Event{switched}, nil
	})
}

func killed(thrown *eventlog.KillSwitched) eventlog.Event {
	return eventlog.Event{Body: &eventlog.StopRequested{Reason: eventlog.StopKilled, Author: thrown.Author}}
}

// killSwitch follows the switch's stream.
type killSwitch struct {
	log eventlog.Log

	mu     sync.Mutex
	seq    uint64
	thrown *eventlog.KillSwitched
}

// known is the switch as it was last read.
func (k *killSwitch) known() *eventlog.KillSwitched {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.thrown
}

func (k *killSwitch) read(ctx context.Context) (*eventlog.KillSwitched, error) {
	head, err := k.log.Head(ctx, killStream)
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil && head.Seq > k.seq {
		err = k.catchUp(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("read the kill switch: %w", err)
	}
	return k.thrown, nil
}

func (k *killSwitch) catchUp(ctx context.Context) error {
	for e, err := range eventlog.Events(k.log.Read(ctx, killStream, k.seq)) {
		if err != nil {
			return err
		}
		k.seq = e.Seq
		if switched, ok := e.Body.(*eventlog.KillSwitched); ok && switched.On {
			k.thrown = switched
		} else if ok {
			k.thrown = nil
		}
	}
	return nil
}
