//go:build unix

package main_test

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func withEachProvider(t *testing.T, test func(t *testing.T, provider string)) {
	for _, provider := range []string{"anthropic", "openai", "openai-chat"} {
		t.Run(provider, func(t *testing.T) { test(t, provider) })
	}
}

// billing is a scripted server whose model writes 8,000 tokens, or as many as the request allows.
// It bills $3 for a million tokens of input, and $15 for a million of output.
func billing(t *testing.T) (url string, billed func() float64) {
	var bill atomic.Int64
	server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
		var limits struct {
			MaxTokens int64 `json:"max_tokens"`
			MaxOutput int64 `json:"max_output_tokens"`
		}
		check(json.Unmarshal([]byte(r.Body), &limits))
		reply := runtimetest.Using(int64(len(r.Body)/3), 8000, say("It is done."))
		if limit := limits.MaxTokens + limits.MaxOutput; limit > 0 && limit < reply.Usage.Output {
			reply.Usage.Output, reply.Finish = limit, eventlog.FinishLength
		}
		bill.Add(3000*reply.Usage.Input + 15_000*reply.Usage.Output)
		return modelserver.Answer{Reply: reply}
	})
	return server.URL, func() float64 { return eventlog.Money(bill.Load()).USD() }
}

func TestABudgetOfMoneyIsNotOverrunByALongReply(t *testing.T) {
	withEachProvider(t, func(t *testing.T, provider string) {
		u := newUser(t)
		url, billed := billing(t)
		u.write("poor.yaml", "default: allow\nprices: {m: {input: 3, output: 15}}\nbudget: {cost_usd: 0.05}")
		u.stands(1, "stopped budget_cost", "run", "--id", "s", "--model", provider+":m", "--base-url", url, "--policy", "poor.yaml", "Do it")
		if billed() > 0.05 || billed() < 0.035 {
			t.Errorf("%s: a budget of $0.05 came to $%g", provider, billed())
		}
		u.run(0, "show", "s").says("cut off at")
		u.run(0, "amend", "s", "--set", "budget.cost_usd=5")
		u.stands(0, "completed final_answer", "resume", "s")
		u.replaysExactly()
	})
}

func TestMaxCostIsNotOverrunByCallsInFlight(t *testing.T) {
	withEachProvider(t, func(t *testing.T, provider string) {
		url, billed := billing(t)
		newUser(t).run(3, "replay", fixture("sessions"), "--model", provider+":m", "--base-url", url,
			"--set", "prices.m={input: 3, output: 15}", "--max-cost", "0.05").says("the cap on cost was reached")
		if billed() > 0.05 || billed() < 0.035 {
			t.Errorf("%s: a cap of $0.05 came to $%g", provider, billed())
		}
	})
}

func TestAConditionThatAsksForTenGigabytesHoldsTheCall(t *testing.T) {
	u := newUser(t)
	u.write("greedy.yaml", `default: allow
rules:
  - name: greedy
    when: '"a"`+strings.Repeat(`.replace("a", "aaaaaaaaaa")`, 10)+`.size() > 0'
    then: allow`)
	u.run(0, "replay", fixture("sessions/cancel-1.jsonl"), "--policy", "greedy.yaml").says("more memory than the 64 MiB")
}
