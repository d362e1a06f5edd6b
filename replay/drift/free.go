package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/internal/candidates"
	"github.com/agentlog/agentlog/replay/internal/judge"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// startFree starts the free runs of one recording. The baseline runs under the session's own policy, so that it shows
// the noise and nothing else.
func (rp *replayer) startFree(ctx context.Context, pool *errgroup.Group, r *source.Recording) *session {
	recorded := &recordedPath{results: map[string][]result{}, acted: map[string]bool{}, effects: map[string]eventlog.Effect{}}
	rec, err := rp.read(ctx, r, visitor{step: recorded.add})
	var before, own *controls.Policy
	if err == nil {
		before, err = rp.earlierPolicies.PolicyFor(rec.state.Policy())
	}
	if err == nil {
		own, err = candidates.Edited().PolicyFor(rec.state.Policy())
	}
	s := rp.newSession(r, rec, cmp.Or(err, recorded.err), nil)
	if s.gap != nil || recorded.turns == 0 || rec.copies.all {
		return s
	}
	s.comparisons, s.removed = []*comparison{{}}, map[string]bool{}
	for _, control := range before.Controls() {
		if !slices.Contains(rec.policy.Controls(), control) {
			s.removed[control] = recorded.acted[control]
		}
	}
	rp.start(pool, s.comparisons[0], func(as role, n int) func() (sample, error) {
		f := &freeRun{replayer: rp, recording: rec, path: recorded, role: as, sample: n, rules: []*controls.Policy{candidate: rec.policy, baseline: own}[as], served: map[string]int{}}
		return func() (sample, error) { return f.run(ctx, (*policy.Policy)(before), s.removed) }
	})
	return s
}

// freeRun is one session of the real runtime, in a log of its own. A recording plays its user and its tools.
type freeRun struct {
	*replayer
	recording *recording // folded to its end
	path      *recordedPath
	role      role
	sample    int
	rules     *controls.Policy

	id  string
	log eventlog.Log

	mu      sync.Mutex
	turn    int
	segment int            // the index of the segment that the run is in
	served  map[string]int // how often each call has been made so far
	// calls and writes are those that the run has made in this segment.
	calls, writes []eventlog.ToolCall
	// over is set once the model is to be asked no more: the run has caught up with the recording, departed from it, or
	// failed.
	over     bool
	departed *Finding
	err      error
	// silence is the doubt that the first refused, empty or cut-off reply casts on the expectations.
	silence judge.Verdict
}

const freeAgent = "replay"

func (f *freeRun) run(ctx context.Context, before *policy.Policy, removed map[string]bool) (taken sample, err error) {
	dir, err := os.MkdirTemp("", "agentlog-replay")
	if err != nil {
		return taken, err
	}
	defer os.RemoveAll(dir)
	log, err := eventlog.Open(filepath.Join(dir, "run.db"))
	if err != nil {
		return taken, err
	}
	defer log.Close()
	f.log, f.id = log, fmt.Sprintf("%.45s~%s%d", f.recording.state.Session(), []string{candidate: "free", baseline: "base"}[f.role], f.sample+1)
	last, err := f.drive(ctx)
	if err != nil {
		return taken, err
	}
	taken = sample{finding: f.judge(last), fired: map[string]int{}, verdicts: f.judgeRun(ctx, last)}
	if taken.finding != nil && f.path.segments[f.segment].copied {
		taken.finding, taken.gap = nil, departedInCopy
	}
	if changed := taken.finding != nil && unfinished[taken.finding.Kind] == ""; changed && f.path.caveat != "" {
		taken.finding, taken.gap = nil, "a run ended otherwise, but its recording was shaped by "+f.path.caveat
	}
	if len(removed) > 0 && f.role == candidate {
		for _, finding := range replay.Backtest(f.id, eventlog.Events(log.Read(ctx, f.id, 0)), replay.Under(before)).Findings {
			taken.fired[finding.Control]++
		}
	}
	if f.Save != nil {
		f.asker.locked(func() { err = f.Save(f.id, log.Read(ctx, f.id, 0)) })
	}
	return taken, cmp.Or(err, f.err)
}

// drive plays the user and whoever approves calls, until the run is over or the session has ended.
func (f *freeRun) drive(ctx context.Context) (last runtime.Result, err error) {
	agent, err := f.agent()
	if err != nil {
		return last, err
	}
	start, shift := f.recording.state.Started(), time.Duration(0)
	if began := f.recording.state.StartTime(); began != 0 { // Rules may read the time, so the clock starts where the recording's did.
		shift = time.Until(began.Time())
	}
	now := func() time.Time { return time.Now().Add(shift) }
	rt, err := runtime.Open(ctx, f.log, agent, runtime.OnDemand(), runtime.WithClock(now), runtime.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return last, unanswered{"it cannot be run: " + err.Error()}
	}
	defer rt.Close()
	labels := maps.Clone(f.path.labels)
	delete(labels, projector.LabelOutcome)
	delete(labels, "reward")
	started := &eventlog.Started{Agent: freeAgent, Policy: agent.Policy.String(), Goal: start.Goal, Criteria: start.Criteria, Constraints: start.Constraints, Labels: labels}
	err = f.appendInputs(ctx, append([]eventlog.Input{started}, f.path.segments[0].inputs...))
	for goesOn := true; goesOn && err == nil; {
		if last, err = rt.Wait(ctx, f.id); err == nil {
			goesOn, err = f.answer(ctx, rt, last)
		}
	}
	return last, err
}

// appendInputs appends inputs to the run's log. That cannot conflict, since the runtime is at rest or waits for a tool.
func (f *freeRun) appendInputs(ctx context.Context, inputs []eventlog.Input) error {
	head, err := f.log.Head(ctx, f.id)
	var events []eventlog.Event
	for _, body := range inputs {
		events = append(events, eventlog.Event{Body: body})
	}
	if err == nil {
		_, err = eventlog.Append(ctx, f.log, f.id, head, events...)
	}
	return err
}

// answer responds to a run that has come to rest. A held call is denied if the recording did not run it, and otherwise
// approved. A run that has kept to the recorded path gets the user's next message.
func (f *freeRun) answer(ctx context.Context, rt *runtime.Runtime, last runtime.Result) (goesOn bool, err error) {
	if len(last.Pending) > 0 {
		held := last.Pending[0]
		if f.refuses(eventlog.ToolCall{Tool: held.Tool, Args: held.Args}) {
			return true, rt.Deny(ctx, f.id, held.Call)
		}
		return true, rt.Approve(ctx, f.id, held.Call)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	takesMore := last.StopReason.ByModel() || last.StopReason == eventlog.StopTurnsPerMessage
	if f.over || !takesMore || f.inLastSegment() {
		return false, nil
	}
	if departed := f.compare(f.turn, f.path.segments[f.segment].calls, f.calls, nil); departed != nil {
		f.departed = f.departure(LeftPath, departed)
		return false, nil
	}
	if f.departed = f.otherWrites(); f.departed != nil {
		return false, nil
	}
	return true, f.nextSegment(ctx)
}

func (f *freeRun) inLastSegment() bool { return f.segment == len(f.path.segments)-1 }

func (f *freeRun) nextSegment(ctx context.Context) error {
	f.segment, f.calls, f.writes = f.segment+1, nil, nil
	return f.appendInputs(ctx, f.path.segments[f.segment].inputs)
}

var errOver = errors.New("the replay of this session is over")
