package team_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestARelativeRuleMatchesAnAbsolutePathInTheWorktree(t *testing.T) {
	r := newRig(t, 1)
	r.Policy = policy.MustParse(`{default: allow, rules: [{name: r, when: '"deploy/x" in writes', then: deny, message: Leave that to me.}]}`)
	r.scripts["Build feature 1"] = script{calls("write_file", "path", "f1", "content", "ok\n"), calls("write_file", "path", "ABSOLUTE")}
	r.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		reply, err := r.reply(ctx, request)
		if made := reply.Content.Calls(); len(made) > 0 && strings.Contains(made[0].Args, "ABSOLUTE") {
			reply = calls("write_file", "path", filepath.Join(r.worktree(), "deploy", "x"), "content", "x")
		}
		return reply, err
	})
	r.meetsGoal()
	r.told("Leave that to me.")
}
