package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// hesitant is a scripted model that calls pay, and then stops in the middle of its answer until goOn is closed.
type hesitant struct{ goOn chan struct{} }

func (hesitant) Name() string { return "scripted" }

func (m hesitant) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	if request.Turn == 1 {
		return script.Call("pay", "{}"), nil
	}
	emit(runtime.Delta{Text: "It is "})
	select {
	case <-m.goOn:
	case <-ctx.Done():
	}
	return script.Say("It is paid."), nil
}

// chatElsewhere chats on a runtime that is dispatched, as a worker's is, but is given no jobs. So another drives.
func (r *rig) chatElsewhere(see func(runtime.ChatUpdate), want ...string) {
	r.Helper()
	r.worker(1)
	front := must(runtime.Open(r.ctx, postgrestest.Open(r.T, r.url), r.agent, runtimeext.Dispatched()))
	defer front.Close()
	var got []string
	for u, err := range front.Chat(r.ctx, "s", "Pay.") {
		see(must(u, err))
		got = append(got, strings.TrimSpace(fmt.Sprint(u.Kind, " ", u.Text, u.Reply, u.Call.Tool, u.Result.Text)))
	}
	if !slices.Equal(got, want) {
		r.Errorf("got %q, want %q", got, want)
	}
}

func TestChatStreamsASessionThatAnotherWorkerDrives(t *testing.T) {
	model := hesitant{make(chan struct{})}
	newRig(t, "default: allow", model).chatElsewhere(func(u runtime.ChatUpdate) {
		if u.Text == "It is " {
			close(model.goOn)
		}
	}, "call_started pay", "call_finished pay", "text It is", "text paid.", "reply It is paid.", "result It is paid.")
}

func TestBehindAPoolerChatGetsTheTextWhole(t *testing.T) {
	model := hesitant{make(chan struct{})}
	close(model.goOn)
	t.Parallel()
	r := newRigOn(t, postgrestest.StartPooler(t, postgrestest.URL(t)).URL, "default: allow", model)
	r.chatElsewhere(func(runtime.ChatUpdate) {}, "call_started pay", "call_finished pay", "text It is paid.", "reply It is paid.", "result It is paid.")
}
