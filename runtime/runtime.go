package runtime

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/runtime/internal/driver"
)

// RulesVersion is the version of the rules by which a runtime decides, and is recorded whenever one takes a session up.
// It rises when the rules would answer some state differently. A recording is replayed by the version that it names.
const RulesVersion = decide.RulesVersion

// Runtime drives the sessions of its agents in a log. It is safe for concurrent use.
type Runtime struct {
	*Operator
	pool *driver.Pool
}

// Open returns a runtime for an [Agent] or a [Resolver]. In the background it picks up their unfinished sessions, and
// from then on those that an [Operator] gives work to. ctx bounds only the opening. The caller closes the runtime, and
// after it the log.
func Open(ctx context.Context, log eventlog.Log, agents Agents, options ...Option) (*Runtime, error) {
	source, err := openAgents(agents, log, options)
	if err != nil {
		return nil, err
	}
	o := newOperator(log, source.settings, source.masker)
	pool, err := driver.Open(ctx, driver.Config{
		Agents: driver.Agents{Names: source.names, Resolve: source.driven, Vary: source.varies}, NoCode: source.agentThatIsGone(),
		Recorder: o.recorder, Deltas: o.deltas, Limits: source.Limits,
		Logger: source.Logger, Owns: source.Owns, OnDemand: source.OnDemand, Dispatched: source.Dispatched,
	})
	if err != nil {
		return nil, err
	}
	return &Runtime{Operator: o, pool: pool}, nil
}

// Close cancels the model calls and tools in flight, and waits a few seconds for them to return. A tool that
// succeeds meanwhile has its result recorded; any other is left as a crash would leave it.
func (rt *Runtime) Close() error {
	rt.pool.Close()
	return nil
}

// Drain lets the model calls and tools in flight finish, records their results, starts nothing more, and then closes
// the runtime. So no call is left in doubt, and whoever takes the sessions up goes on from a safe point. If ctx ends
// first, Drain closes the runtime at once, and returns that error.
func (rt *Runtime) Drain(ctx context.Context) error { return rt.pool.Drain(ctx) }

// Fork starts a new session from the end of a turn of another, which may be another agent's or an imported one. Turn 0
// is just before the first. The fork holds a copy of the events up to there, and goes on under this runtime's agent;
// [Runtime.Wait] gives what follows. The log is rewound, but the world is not: what the parent did later stays done.
//
// The fork follows this agent's policy. It keeps the parent's amendments, its count of turns and what its rules know of
// earlier calls. A fork of a [Child], or of a session that [Only] refuses, keeps no amendment, and a fork of a copy
// keeps only those that restrict it. A fork inherits no approval, request or outcome label, and its tokens, cost and
// time start from zero.
func (rt *Runtime) Fork(ctx context.Context, parent string, turn int, session string, options ...RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	return rt.pool.Fork(ctx, parent, turn, session, author)
}
