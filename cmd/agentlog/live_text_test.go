//go:build unix

package main_test

import (
	"context"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// hesitant is a scripted model that stops in the middle of its answer until the channel is closed.
type hesitant chan struct{}

func (hesitant) Name() string { return "scripted" }

func (goOn hesitant) Reply(ctx context.Context, _ runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	emit(runtime.Delta{Text: "First line.\nSecond"})
	select {
	case <-goOn:
	case <-ctx.Done():
	}
	return say("First line.\nSecond line."), nil
}

func TestTailShowsAServicesLiveText(t *testing.T) {
	u, goOn := newUser(t), make(hesitant)
	log := must(eventlog.Open(u.path("agentlog.db")))
	defer log.Close()
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{Name: "support", Model: goOn, Policy: policy.MustParse("default: allow")}))
	defer rt.Close()
	check(rt.Post(t.Context(), "s", "Hello"))
	tail, asJSON := u.start("tail", "s"), u.start("tail", "s", "--json")
	tail.stdout.await(t, "│ Second")
	asJSON.stdout.await(t, "model_asked")
	close(goOn)
	if got := tail.ends(0).stdout; !strings.Contains(got, "  │ First line.\n  │ Second line.\n") || strings.Count(got, "First") != 1 {
		t.Errorf("tail printed:\n%s", got)
	}
	if got, want := asJSON.ends(0).stdout, u.run(0, "export").stdout; got != want {
		t.Errorf("tail printed\n%s\nand export\n%s", got, want)
	}
}
