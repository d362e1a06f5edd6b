package properties

import (
	"errors"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/compare"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
	memos "github.com/agentlog/agentlog/runtime/memory"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/team"
	"github.com/agentlog/agentlog/runtime/tool/mcp"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

func errorOf[T any](_ T, err error) error { return err }

func TestABadArgumentIsInvalidInEveryPackage(t *testing.T) {
	log := logtest.Open(t)
	must(eventlog.Append(ctx, log, session, eventlog.Head{}, eventlog.Event{Body: &eventlog.Started{}}))
	events := eventlog.Events(log.Read(ctx, session, 0))
	_, _, noModel := drift.Run(ctx, source.FromLog(log, "log"), drift.Options{})
	for what, err := range map[string]error{
		"an id with a space":       errorOf(eventlog.Append(ctx, log, "a b", eventlog.Head{}, eventlog.Event{Body: &eventlog.Started{}})),
		"an event with no body":    errorOf(eventlog.Seal(session, eventlog.Head{}, eventlog.Event{})),
		"a request of no turn":     errorOf(projector.RequestAt(session, events, 9)),
		"an unknown key":           errorOf(policy.Parse([]byte("{default: ask, bugdet: {}}"))),
		"an edit with no value":    errorOf(policy.Set("budget.turns", " ")),
		"an edit of nothing":       errorOf(policy.MustParse("default: ask").With(policy.Without("budget.turns"))),
		"an agent with no model":   errorOf(runtime.Open(ctx, log, runtime.Agent{Name: "a"})),
		"a secret of one byte":     errorOf(runtime.Operate(log, runtime.WithSecrets("x"))),
		"an empty memo":            memos.InLog(log, "m").Remember(ctx, eventlog.Memo{}),
		"a team with no attempts":  errorOf(team.Open(log, team.Config{Attempts: -1})),
		"nothing to mask":          errorOf(replay.Mask(session, events)),
		"an alpha above one":       errorOf(compare.Sets(nil, nil, compare.Options{Alpha: 2})),
		"a replay with no model":   noModel,
		"a team with no workspace": errorOf(team.Open(log, team.Config{})),
		"a URL that is none":       errorOf(postgres.Open(ctx, "nonsense")),
		"a schema with a dash":     errorOf(postgres.Open(ctx, "postgres://127.0.0.1:1/none", postgres.Schema("a-b"))),
		"a log with no pool":       errorOf(postgres.New(ctx, nil)),
		"a worker of no sessions":  errorOf(cluster.Open(ctx, nil, runtime.Agent{}, cluster.Config{MaxSessions: -1})),
		"a server with no command": errorOf(mcp.Connect(ctx, mcp.Server{})),
		"a shell with no time":     errorOf(workspace.Open(t.TempDir(), workspace.ShellTimeout(0))),
		"tools that are none":      errorOf(transcript.ParseTools([]byte("[]"))),
		"a prune of everything":    upkeep.Selection{}.Validate(),
		"no turn to explain":       errorOf(explain.TurnOf(session, events, 9)),
	} {
		if !errors.Is(err, eventlog.ErrInvalid) {
			t.Errorf("%s: %v is no ErrInvalid", what, err)
		}
	}
}
