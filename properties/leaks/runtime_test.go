//go:build linux

package leaks_test

import (
	"context"
	"errors"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// openLog is called before the census. The log stays open, so that its own Close ends nothing for the runtime. It takes a
// lease, because a log opens its lock file at the first one.
func openLog(t *testing.T) *eventlog.File {
	t.Helper()
	log := logtest.Open(t)
	_, release, err := log.Lease(t.Context(), "first")
	if err != nil {
		t.Fatal(err)
	}
	release()
	return log
}

func TestARuntimeInAModelCall(t *testing.T) {
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: runtimetest.Say("Half a"), Stall: true}
	})
	key, url := openai.APIKey("none"), openai.BaseURL(server.URL)
	for api, model := range map[string]runtime.Model{
		"messages":  anthropic.New("scripted", anthropic.APIKey("none"), anthropic.BaseURL(server.URL)),
		"responses": openai.Responses("scripted", key, url),
		"chat":      openai.Chat("scripted", key, url),
	} {
		t.Run(api, func(t *testing.T) {
			log := openLog(t)
			defer nothingOutlives(t)()
			closeAmidst(t, log, runtime.Agent{Name: "a", Model: model, Policy: allowAll}, func(rt *runtime.Runtime) {
				for update, err := range rt.Subscribe(t.Context(), "s", 0) {
					if must(update, err).Delta.Text != "" {
						return
					}
				}
			})
		})
	}
}

func TestARuntimeInOtherPeoplesCode(t *testing.T) {
	for name, agent := range map[string]func(stall) runtime.Agent{
		"a tool": stall.agent,
		"a grandchild's tool": func(s stall) runtime.Agent {
			child := calling("pass_on", `{"task":"Wait."}`, runtime.Child("pass_on", "", new(s.agent())))
			return calling("delegate", `{"task":"Pass it on."}`, runtime.Child("delegate", "", &child))
		},
		"a goal check": func(s stall) runtime.Agent {
			return runtime.Agent{Name: "a", Policy: allowAll, Model: runtimetest.Script(runtimetest.Say("Done.")),
				CheckGoal: func(ctx context.Context, _ runtime.Task) error { return s.work(ctx) }}
		},
	} {
		t.Run(name, func(t *testing.T) {
			log, code := openLog(t), newStall()
			defer nothingOutlives(t)()
			closeAmidst(t, log, agent(code), func(*runtime.Runtime) { code.await(t) })
		})
	}
}

func TestARuntimeThatWaitsToRetry(t *testing.T) {
	log := openLog(t)
	defer nothingOutlives(t)()
	overloaded := runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, RetryAfter: time.Hour, Err: errors.New("overloaded")}
	})
	agent := runtime.Agent{Name: "a", Model: overloaded, Policy: policy.MustParse("default: allow\nretry: {attempts: 2, within: 2h}")}
	closeAmidst(t, log, agent, func(*runtime.Runtime) {
		until(t, "the wait to begin", func() bool {
			s, err := projector.Load(t.Context(), log, "s")
			return err == nil && folded(s).Deadline() != 0
		})
	})
}

func TestARuntimeThatWaitsForAnApproval(t *testing.T) {
	log, agent := openLog(t), newStall().agent()
	defer nothingOutlives(t)()
	agent.Policy = policy.MustParse("default: ask\napproval: {timeout: 1h}")
	rt := must(runtime.Open(t.Context(), log, agent))
	if result := must(rt.Send(t.Context(), "s", "Begin.")); len(result.Pending) != 1 {
		t.Errorf("no call is held: %+v", result)
	}
	check(rt.Close())
}

func TestADrainThatRunsOutOfTime(t *testing.T) {
	log := openLog(t)
	defer nothingOutlives(t)()
	closeInTool(t, log, func(rt *runtime.Runtime) {
		over, cancel := context.WithCancel(t.Context())
		cancel()
		expectError(t, "the drain", rt.Drain(over))
	})
}

func TestSubscribersEndWithTheLog(t *testing.T) {
	defer nothingOutlives(t)()
	log, heard := must(eventlog.Open(logPath(t))), make(chan struct{}, 2)
	closeInTool(t, log, func(rt *runtime.Runtime) {
		for _, updates := range []iter.Seq2[runtime.Update, error]{rt.Subscribe(t.Context(), "s", 0), rt.SubscribeAll(t.Context())} {
			hear := sync.OnceFunc(func() { heard <- struct{}{} })
			go func() {
				for _, err := range updates {
					if err != nil {
						return
					}
					hear()
				}
			}()
		}
		until(t, "both to hear of an event", func() bool {
			note(t, log, "other")
			return len(heard) == cap(heard)
		})
	})
	check(log.Close())
}

func TestARuntimeThatCannotBeOpened(t *testing.T) {
	log := openLog(t)
	defer nothingOutlives(t)()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := runtime.Open(ended, log, newStall().agent())
	expectError(t, "opening with a context that has ended", err)
}
