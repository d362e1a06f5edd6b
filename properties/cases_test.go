package properties

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// runAgent runs one session to its answer, and returns the requests that its scripted model saw.
func runAgent(log eventlog.Log, prompt string, tool runtime.Tool, replies []runtime.Reply) map[int]runtime.Request {
	requests, scripted := map[int]runtime.Request{}, script.Script(append(slices.Clip(replies), script.Say("done"))...)
	rt := must(runtime.Open(ctx, log, runtime.Agent{
		Name: "a", Prompt: prompt, Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{tool},
		Model: script.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
			requests[request.Turn] = request
			return scripted(ctx, request)
		}),
	}))
	defer rt.Close()
	if result := must(rt.Send(ctx, session, "go")); result.Text != "done" {
		panic(result)
	}
	return requests
}

func numbered(n int) runtime.Reply { return script.Call("work", fmt.Sprintf(`{"n":%d}`, n)) }

func TestTheOrderInWhichParallelCallsFinishChangesNothing(t *testing.T) {
	var batch []runtime.Reply
	for n := range 8 {
		batch = append(batch, numbered(n))
	}
	replies := []runtime.Reply{script.Together(batch...), script.Together(batch...)}

	var first map[int]runtime.Request
	orders := map[string]bool{}
	for seed := range uint64(40) {
		log, delays := logtest.Open(t), rand.New(rand.NewPCG(seed, 0)).Perm(8)
		requests := runAgent(log, "", runtime.Func("work", "", func(_ context.Context, _ runtime.Call, args numberArgs) (int, error) {
			time.Sleep(time.Duration(delays[args.N]) * 500 * time.Microsecond)
			return args.N, nil
		}, runtime.Concurrent), replies)

		checkFolds(t, log, requests, int(seed)*2)
		if result := replay.Exact(session, eventlog.Events(log.Read(ctx, session, 0))); result.Verdict != replay.Unchanged {
			t.Fatalf("seed %d: %+v", seed, result)
		}
		if seed == 0 {
			first = requests
		} else if diff := diffOf(first, requests); diff != "" {
			t.Fatalf("seed %d gave other requests:\n%s", seed, diff)
		}
		order := ""
		for _, e := range readEvents(log) {
			if returned, ok := e.Body.(*eventlog.ToolReturned); ok {
				order += returned.Content.Text()
			}
		}
		orders[order] = true
	}
	if len(orders) < 2 {
		t.Error("the calls always finished in one order, so nothing was tested")
	}
}

func TestALongSessionTakesSpaceForWhatIsNewOnly(t *testing.T) {
	const resultSize, promptSize = 5000, 200_000
	noise := func(seed, size int) string { // text that does not compress
		text, rng := make([]byte, size), rand.New(rand.NewPCG(uint64(seed), 0))
		for i := range text {
			text[i] = byte('!' + rng.IntN(90))
		}
		return string(text)
	}
	tool := runtime.Func("work", "", func(_ context.Context, _ runtime.Call, args numberArgs) (string, error) {
		return noise(args.N, resultSize), nil
	})
	for _, turns := range []int{100, 1000} {
		var replies []runtime.Reply
		for n := range turns {
			replies = append(replies, numbered(n))
		}
		path := filepath.Join(t.TempDir(), "log.db")
		log := must(eventlog.Open(path))
		requests := runAgent(log, noise(-1, promptSize), tool, replies)

		s, rebuilt := projector.New(session), 0
		for _, e := range readEvents(log) {
			check(s.Apply(e))
			if folded(s).Phase() == fold.PhaseAsked {
				rebuilt++
				if !sameRequest(s.Request(), requests[s.Turn()]) {
					t.Fatalf("the request of turn %d is rebuilt differently", s.Turn())
				}
			}
		}
		check(log.Close())
		if used, fresh := usedBytes(path), promptSize+turns*resultSize; used > fresh*5/4 || rebuilt != turns+1 {
			t.Errorf("%d turns take %d bytes for %d of content; %d requests were rebuilt", turns, used, fresh, rebuilt)
		}
	}
}

// sameRequest compares all of two requests, but uses reflection only for what the request before did not have.
// For a million messages it would take most of the test, above all under the race detector.
func sameRequest(a, b runtime.Request) bool {
	const perTurn = 2 // a reply and its results
	sameMessage := func(a, b eventlog.Message) bool {
		return a.Role == b.Role && slices.EqualFunc(a.Content, b.Content, sameBlock)
	}
	if !slices.EqualFunc(a.Messages, b.Messages, sameMessage) {
		return false
	}
	earlier := max(len(a.Messages)-perTurn, 0)
	a.Messages, b.Messages = a.Messages[earlier:], b.Messages[earlier:]
	return reflect.DeepEqual(a, b)
}

// sameBlock is for text, calls and results. It takes any other blocks to differ.
func sameBlock(a, b eventlog.Block) bool {
	if a.Call != nil && b.Call != nil && *a.Call == *b.Call {
		a.Call = b.Call
	}
	if x, y := a.Result, b.Result; x != nil && y != nil && x.Call == y.Call && x.Outcome == y.Outcome && slices.EqualFunc(x.Content, y.Content, sameBlock) {
		a.Result = b.Result
	}
	return a == b
}
