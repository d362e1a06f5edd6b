//go:build linux || darwin

package runtime_test

import (
	"context"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// callElsewhere has another runtime, on its own handle of the rig's file, make a model call in session "theirs" that
// takes most of the period's money. The call lasts until answer is closed.
func callElsewhere(t *testing.T) (r *rig, theirs *eventlog.Attached, answer chan struct{}) {
	const rules = allowAll + "\nprices: {scripted: {input: 1000, output: 0}}\nsystem: {cost: {usd: 1.5, per: 876000h}}"
	reply, asked, answer := runtimetest.Using(1000, 0, say("done")), make(chan struct{}), make(chan struct{})
	r = newRig(t, rules, reply)
	agent := r.agent
	agent.Name, agent.Model = "other", runtimetest.ModelFunc(func(ctx context.Context, _ runtime.Request) (runtime.Reply, error) {
		close(asked)
		select {
		case <-answer:
			return reply, nil
		case <-ctx.Done():
			return runtime.Reply{}, ctx.Err()
		}
	})
	theirs = shareLog(t, r.log.(*eventlog.File).Path())
	rt := must(runtime.Open(t.Context(), theirs, agent, runtime.OnDemand()))
	t.Cleanup(func() { _ = rt.Close() }) // its log may be closed already
	check(rt.Post(t.Context(), "theirs", filler(0, 800)))
	<-asked
	return r, theirs, answer
}

func shareLog(t *testing.T, path string) *eventlog.Attached {
	log := must(eventlog.Share(path))
	t.Cleanup(func() { check(log.Close()) })
	return log
}

func TestThePeriodsCostAllowsForTheCallOfAnotherProcess(t *testing.T) {
	for _, shared := range []bool{false, true} {
		r, _, answer := callElsewhere(t)
		log := r.log
		if shared {
			log = shareLog(t, log.(*eventlog.File).Path())
		}
		rt := r.openOn(log)
		check(rt.Post(t.Context(), "s", filler(0, 800)))
		for range must(log.Watch(t.Context(), "s")) {
			if len(recorded[*eventlog.Throttled](r))+len(recorded[*eventlog.ModelAsked](r)) > 0 {
				break
			}
		}
		close(answer)
		equal(t, "stop reason", string(r.wait(rt).StopReason), "system_limit")
	}
}

func TestTheCallOfADeadProcessHoldsNoMoney(t *testing.T) {
	r, theirs, _ := callElsewhere(t)
	check(theirs.Close())
	equal(t, "answer", must(r.open().Send(t.Context(), "s", filler(0, 800))).Text, "done")
	equal(t, "waits", len(recorded[*eventlog.Throttled](r)), 0)
}
