package operator

import (
	"context"
	"fmt"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// KillStream is the stream in which the log keeps its kill switch.
const KillStream = fold.KillStream

// SetKill turns the kill switch on or off. It records nothing if the switch is so already.
func (r *Recorder) SetKill(ctx context.Context, on bool, author eventlog.Author) error {
	return r.Append(ctx, KillStream, func(s *fold.State) ([]eventlog.Event, error) {
		if thrown, err := r.Kill.Read(ctx); err != nil || (thrown != nil) == on {
			return nil, err
		}
		switched := eventlog.Event{Body: &eventlog.KillSwitched{On: on, Author: author}}
		if s.Head().Seq == 0 {
			return []eventlog.Event{{Body: &eventlog.Started{}}, switched}, nil
		}
		return []eventlog.Event{switched}, nil
	})
}

// KillRequest is the input by which a session follows the kill switch.
func KillRequest(thrown *eventlog.KillSwitched) eventlog.Event {
	return eventlog.Event{Body: &eventlog.StopRequested{Reason: eventlog.StopKilled, Author: thrown.Author}}
}

// KillSwitch follows the switch's stream. It is safe for concurrent use.
type KillSwitch struct {
	log eventlog.Log

	mu     sync.Mutex
	seq    uint64 // how far the stream has been read
	thrown *eventlog.KillSwitched
}

// Cached is [KillSwitch.Read] as of the last read.
func (k *KillSwitch) Cached() *eventlog.KillSwitched {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.thrown
}

// Read returns the event that turned the switch on, or nil if it is off.
func (k *KillSwitch) Read(ctx context.Context) (*eventlog.KillSwitched, error) {
	head, err := k.log.Head(ctx, KillStream)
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

func (k *KillSwitch) catchUp(ctx context.Context) error {
	for e, err := range eventlog.Events(k.log.Read(ctx, KillStream, k.seq)) {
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
