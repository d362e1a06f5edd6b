package replaytest

import (
	"iter"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay"
)

// release is the part of a recording that the agent which finished it is answerable for: from the last deploy on, or
// all of it if there was none. A deploy is a change of the agent's setup or policy that no change of labels explains.
type release struct {
	// deployed is the event that recorded the last deploy, or zero.
	deployed uint64
	// labels, setup and policy are what the session had from that deploy on, or else from its start.
	labels map[string]string
	setup  eventlog.Setup
	policy string
	// setupFrom and policyFrom are the events that brought that setup and that policy. A deploy may change only one.
	setupFrom, policyFrom uint64
	// labelledFrom is the first turn that had those labels, of the turns before the deploy.
	labelledFrom int
	// earlierChildren had ended before the deploy, and so were never driven by the agent that finished the session.
	earlierChildren []string
	// bounds has, for each ancestor of a child, its last recorded policy and the event that brought it.
	bounds []lastBound
}

type lastBound struct {
	policy string
	from   uint64
}

// releaseFinder follows a recording to find its [release].
type releaseFinder struct {
	state *fold.State
	// byLabels is set if the agents under test may differ with a session's labels.
	byLabels   bool
	last, now  release
	childEnded map[string]uint64
	// setupFor and policyFor are the labels for which the recorded setup and policy are known to have been resolved.
	setupFor, policyFor map[string]string
}

// foldReleases folds a recording, and finds the release that finished it.
func foldReleases(id string, events iter.Seq2[eventlog.Event, error], byLabels bool) (*fold.State, *release, error) {
	f := releaseFinder{state: fold.New(id), byLabels: byLabels, childEnded: map[string]uint64{}}
	for e, err := range events {
		if err == nil {
			err = f.add(e)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	for child, ended := range f.childEnded {
		if ended < f.last.deployed {
			f.last.earlierChildren = append(f.last.earlierChildren, child)
		}
	}
	f.last.bounds = f.now.bounds
	return f.state, &f.last, nil
}

func (f *releaseFinder) add(e eventlog.Event) error {
	asking := f.state.Phase() == fold.PhaseAsked // A new setup is not recorded until the reply has come.
	if err := f.state.Apply(e); err != nil {
		return err
	}
	switch b := e.Body.(type) {
	case *eventlog.Started:
		f.now = release{labels: b.Labels, setup: b.Setup, policy: b.Policy, setupFrom: e.Seq, policyFrom: e.Seq}
		f.last, f.setupFor, f.policyFor = f.now, b.Labels, b.Labels
	case *eventlog.AgentChanged:
		f.now.setup, f.now.setupFrom = b.Setup, e.Seq
		f.changed(e, &f.setupFor)
	case *eventlog.Amended:
		if b.Agent != "" && b.Agent != f.now.policy {
			f.now.policy, f.now.policyFrom = b.Agent, e.Seq
			f.changed(e, &f.policyFor)
		}
	case *eventlog.Bounded:
		f.bounded(b, e.Seq)
	case *eventlog.ChildReported:
		if f.childEnded[b.Child] = e.Seq; b.Reason == "" {
			delete(f.childEnded, b.Child)
		}
	case eventlog.Decision:
		if f.followLabels(); !asking {
			f.setupFor, f.policyFor = f.now.labels, f.now.labels
		}
	}
	return nil
}

func (f *releaseFinder) labelsMatter() bool { return f.byLabels && f.state.Started().Parent == "" }

func (f *releaseFinder) followLabels() {
	if maps.Equal(f.now.labels, f.state.Labels()) {
		return
	}
	if f.now.labels = maps.Clone(f.state.Labels()); f.labelsMatter() {
		f.now.labelledFrom = f.state.Counts().Turns + 1
	}
}

// changed takes a change of the setup or of the policy, which had been resolved for some labels. It is a deploy unless
// those have changed too.
func (f *releaseFinder) changed(e eventlog.Event, resolvedFor *map[string]string) {
	f.followLabels()
	if !e.Observed && (!f.labelsMatter() || maps.Equal(*resolvedFor, f.now.labels)) {
		f.last = f.now
		f.last.deployed = e.Seq
	}
	*resolvedFor = f.now.labels
}

func (f *releaseFinder) bounded(b *eventlog.Bounded, seq uint64) {
	for i := range b.Bounds {
		if i == len(f.now.bounds) {
			f.now.bounds = append(f.now.bounds, lastBound{})
		}
		if policy := b.Bounds[i].Policy; policy != f.now.bounds[i].policy {
			f.now.bounds[i] = lastBound{policy, seq}
		}
	}
}

// compareEarlierGates tries two policies on the gates that an earlier policy had judged: the one that the deploy
// brought, and today's. What the recording says there is no measure of either, but where they disagree, today's agent
// is not the one that finished the session.
func (a *currentAgent) compareEarlierGates(events []eventlog.Event, result *sessionResult) {
	r, today := a.release, a.Started().Policy
	if r.deployed == 0 || equalButForSecrets(r.policy, today) {
		return
	}
	earlier := events[:max(slices.IndexFunc(events, func(e eventlog.Event) bool { return e.Seq == r.policyFrom }), 0)]
	was, now := findingsUnder(r.policy, result.id, earlier), findingsUnder(today, result.id, earlier)
	report := func(f *replay.Finding, was, now string) {
		if f.Turn >= r.labelledFrom {
			result.addChanged(place(f.Turn, f.Tool, f.Args, f.Control)+", before the deploy", was, now)
		}
	}
	for i := range now {
		f := &now[i]
		sameGate := func(other replay.Finding) bool {
			return other.Turn == f.Turn && other.Call == f.Call && other.Was == f.Was
		}
		at := slices.IndexFunc(was, func(other replay.Finding) bool { return sameGate(other) && other.Now == f.Now })
		if at >= 0 {
			was = slices.Delete(was, at, at+1)
		} else if at = slices.IndexFunc(was, sameGate); at >= 0 {
			report(f, was[at].Now, withMessage(f.Now, f.Message))
			was = slices.Delete(was, at, at+1)
		} else {
			report(f, f.Was, withMessage(f.Now, f.Message))
		}
	}
	for i := range was { // Here today's policy rules as the recording did.
		report(&was[i], was[i].Now, was[i].Was)
	}
}

// findingsUnder backtests events as if the agent had had one policy throughout, with the session's amendments.
func findingsUnder(policy, id string, events []eventlog.Event) []replay.Finding {
	recorded, events := fold.New(id), slices.Clone(events)
	for i, e := range events {
		_ = recorded.Apply(e) // The backtest folds them too, and stops at any that fails.
		switch b := e.Body.(type) {
		case *eventlog.Started:
			start := *b
			start.Policy, events[i].Body = policy, &start
		case *eventlog.Amended:
			amended := *b
			amended.Policy, events[i].Body = policy, &amended
			if text, _, err := controls.ReapplyAmendments(policy, recorded.Amendments()); err == nil {
				amended.Policy = text
			}
		}
	}
	return replay.Backtest(id, each(events), replay.Edited()).Findings
}

// excuseEarlierChildren drops the differences from today's agents of the children that had ended before a deploy, and
// of their descendants. Those from today's runtime stay.
func excuseEarlierChildren(found []sessionResult) {
	var earlier []string
	byID := map[string][]*sessionResult{}
	for i := range found {
		earlier, byID[found[i].id] = append(earlier, found[i].earlierChildren...), append(byID[found[i].id], &found[i])
	}
	for i := 0; i < len(earlier); i++ {
		for _, child := range byID[earlier[i]] {
			child.differences, earlier = child.differences[:child.ofRuntime], append(earlier, child.children...)
		}
		delete(byID, earlier[i]) // Each is visited once, even if damaged recordings name each other.
	}
}
