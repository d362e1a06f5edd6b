package runtime_test

import (
	"testing"

	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// The tests of package cluster cover this in depth, but only where there is a PostgreSQL.
func TestADispatchedRuntimeWorksOnlyWhenDriven(t *testing.T) {
	r := newRig(t, "default: allow", say("done"))
	rt := must(runtime.Open(t.Context(), r.log, r.agent, runtimeext.Dispatched()))
	defer rt.Close()
	check(rt.Post(t.Context(), "s", "go"))
	equal(t, "model calls before it is driven", r.state().Counts().ModelCalls, 0)
	equal(t, "status", must(runtimeext.Drive(t.Context(), rt, "s")).Status, projector.StatusCompleted)
	equal(t, "answer", r.wait(rt).Text, "done")
}
