package replaytest_test

import (
	"testing"

	"github.com/agentlog/agentlog/runtime/policy"
)

func TestADeployInARecordingIsNoAmendment(t *testing.T) {
	s := newShop()
	s.Policy = policy.MustParse("default: allow\nbudget: {turns: 1}")
	d := newDesk(t, s.Agent).send("s")
	s.Policy = policy.MustParse(askOver50)
	d.restart(s.Agent)
	must(0, d.Resume(t.Context(), "s"))
	dir := d.keep("s")
	check(t, s.Agent, dir).says()
	s.Policy = policy.MustParse("default: allow")
	check(t, s.Agent, dir).says(`changed: turn 3, pay|- "ask"|+ "allow"`)
}
