package properties

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

const (
	goal    = "Read every page of the atlas."
	handoff = `{"progress": "Some pages are read.", "open_tasks": ["Read on."], "constraints": [], "lessons": ["Pages repeat."]}`
)

// providerCount is a scripted provider's tokenizer, which has nothing in common with the runtime's estimate.
func providerCount(request runtime.Request) (tokens int64, text string) {
	var all strings.Builder
	all.WriteString(request.Prompt)
	for _, tool := range request.Tools {
		all.WriteString(tool.Name + tool.Description + tool.Schema)
	}
	for _, m := range request.Messages {
		for _, b := range m.Content {
			switch all.WriteString("<|start of a block|>"); {
			case b.Call != nil:
				all.WriteString(b.Call.Tool + b.Call.Args)
			case b.Result != nil:
				all.WriteString(b.Result.Content.Text())
			case b.Reasoning != nil:
				all.WriteString(b.Reasoning.Text)
			default:
				all.WriteString(b.Text)
			}
		}
	}
	return int64(all.Len() / 4), all.String()
}

type pageArgs struct {
	Size int    `json:"size"`
	Note string `json:"note,omitempty"`
}

func words(bytes int) string { return sourceText()[100_000:][:bytes] }

// longTask is a scripted task that strains a small window.
type longTask struct {
	Window  int
	Policy  string
	Replies []runtime.Reply
	Answers []string // to the errands, in turn; the empty one is a failure
	Metered bool
	API     int
}

var anyLongTask = rapid.Custom(func(t *rapid.T) (task longTask) {
	task.Window, task.Metered, task.API = pick(t, "window", 2000, 4000, 8000), rapid.Bool().Draw(t, "metered"), rapid.IntRange(0, 2).Draw(t, "api")
	task.Policy = fmt.Sprintf("default: allow\ncontext: {window: %d, reserve: %d, strategy: %s, compact_at: %s, keep: %s%s}\ndrift: {%s}",
		task.Window, task.Window/4, pick(t, "strategy", "drop", "summarize", "reset"), pick(t, "compact at", "0.3", "0.8", "1"),
		pick(t, "keep", "0", "0.3", "0.5"), pick(t, "clip", "", ", clip: 300"),
		pick(t, "drift", "", "repeat: {count: 2, then: [remind, rollback, compact, reset, replan]}", "stall: {turns: 1, then: [rollback, replan]}",
			"review: {every: 4, then: [reset, rollback, replan]}", "stall: {turns: 1, then: [compact, block, rollback]}"))
	call := rapid.Custom(func(t *rapid.T) runtime.Reply {
		note := strings.Repeat("so ", pick(t, "note", 0, 0, 0, 0, 100, 4000))
		return pick(t, "call", script.Call("report_progress", `{"done": "A page is read.", "open_tasks": ["The rest."]}`),
			script.Call(pick(t, "tool", "page", "copy"), fmt.Sprintf(`{"size": %d, "note": %q}`, pick(t, "size", 10, 900, 900, 3000, 60_000), note)))
	})
	for range rapid.IntRange(5, 30).Draw(t, "turns") {
		thought := runtime.Reply{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: "On to the next page."}}, {Text: "Reading."}}}
		task.Replies = append(task.Replies, script.Together(append([]runtime.Reply{thought}, rapid.SliceOfN(call, 0, 4).Draw(t, "calls")...)...))
	}
	task.Answers = rapid.SliceOfN(rapid.SampledFrom([]string{handoff, handoff, `{"on_track": false}`, words(40_000), ""}), 1, 3).Draw(t, "answers")
	return task
})

func TestEveryRequestFitsTheWindowHoldsTheGoalAndIsValid(t *testing.T) {
	var next atomic.Pointer[runtime.Reply]
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: *next.Load()} })
	key, url := openai.APIKey("none"), openai.BaseURL(server.URL)
	adapters := []runtime.Model{anthropic.New("scripted", anthropic.APIKey("none"), anthropic.BaseURL(server.URL)), openai.Responses("scripted", key, url), openai.Chat("scripted", key, url)}
	methods := map[eventlog.Method]int{}
	rapid.Check(t, func(t *rapid.T) {
		task, errands, requests := anyLongTask.Draw(t, "task"), 0, map[int]runtime.Request{}
		var faults []error
		log := task.play(t, func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
			tokens, text := providerCount(request)
			if tokens > int64(task.Window) || !strings.Contains(text, goal) {
				faults = append(faults, fmt.Errorf("turn %d %s has %d tokens, and the goal: %t", request.Turn, request.Purpose, tokens, strings.Contains(text, goal)))
			}
			reply := script.Say("done")
			if request.Purpose != "" {
				reply, errands = script.Say(task.Answers[errands%len(task.Answers)]), errands+1
			} else if requests[request.Turn] = request; request.Turn <= len(task.Replies) {
				reply = task.Replies[request.Turn-1]
			}
			next.Store(&reply)
			signed, err := adapters[task.API].Reply(ctx, request, func(runtime.Delta) {})
			if faults, signed.Usage = append(faults, err), nil; task.Metered {
				output, _ := providerCount(runtime.Request{Messages: []eventlog.Message{{Content: reply.Content}}})
				signed = script.Using(tokens, output, signed)
			}
			return signed, err
		})
		if err := errors.Join(faults...); err != nil {
			t.Fatal(err)
		}
		checkFolds(t, log, requests, rapid.IntRange(0, 400).Draw(t, "snapshot after"))
		events := eventlog.Events(log.Read(ctx, session, 0))
		if exact, own := replay.Exact(session, events), replay.Backtest(session, events, replay.Edited()); exact.Verdict != replay.Unchanged || own.Verdict != replay.Unchanged {
			t.Fatalf("replay: %+v\nunder its own policy: %+v", exact, own)
		}
		for _, e := range readEvents(log) {
			if c, ok := e.Body.(*eventlog.Compacted); ok {
				methods[c.Method]++
			}
		}
	})
	if len(methods) < 5 {
		t.Errorf("only these were tested: %v", methods)
	}
}

// play answers each of the model's questions, after an operator may have struck something.
func (task longTask) play(t *rapid.T, model script.ModelFunc) eventlog.Log {
	log := must(eventlog.Open(scratchPath(t)))
	t.Cleanup(func() { check(log.Close()) })
	page := func(_ context.Context, _ runtime.Call, args pageArgs) (string, error) { return words(args.Size), nil }
	rt := must(runtime.Open(ctx, log, runtime.Agent{Name: "a", Model: model, Prompt: "You read books.", Policy: policy.MustParse(task.Policy), Tools: []runtime.Tool{
		runtime.Func("page", "", page, runtime.Read), runtime.Func("copy", "", page), runtime.ProgressTool(func(context.Context, runtime.Call, string) error { return nil }),
	}}))
	defer func() { check(rt.Close()) }()
	for text := goal; ; text = "Go on. " + words(pick(t, "message", 0, 400)) {
		result := must(rt.Send(ctx, session, text))
		if result.StopReason != eventlog.StopFinalAnswer {
			t.Fatalf("%+v", result)
		}
		if result.Turns > len(task.Replies) {
			return log
		}
		_, entries := folded(must(projector.Load(ctx, log, session))).Context()
		entry := pick(t, "struck", entries...)
		if entry.Kind == fold.KindResults {
			entry.Seq = entry.Parts[0].Source
		}
		if err := rt.Strike(ctx, session, entry.Seq); err != nil && entry.Kind != fold.KindGoal && entry.Seq != 0 {
			t.Fatal(err)
		}
	}
}
