package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/runtime/policy"
)

// dice are the random numbers of one step. Each step has its own, so what one draws changes no other.
type dice struct{ *rand.Rand }

func diceFor(seed uint64, step int) dice {
	const spread = 0x9e3779b97f4a7c15
	return dice{rand.New(rand.NewPCG(seed*spread, uint64(step)*spread))}
}

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// scenario is what a seed fixes before the run. Each leaves some faults out, so that it gets deeper into the others.
type scenario struct {
	seed   uint64
	onFile bool
	nodes  int
	steps  int
	// asks says that the policy holds every write for approval. controls is the rest of it.
	asks     bool
	controls string
	tools    []string
	// hooks, slowHooks and fallback describe the agent.
	hooks, slowHooks, fallback bool
	// talks has the agent reply while its calls wait. silent leaves most of those waits to their deadlines.
	talks, silent bool
	// setBack has the clock set back an hour after the first message, so that recorded time stands still.
	setBack bool
	// These are in percent: of appends, of model calls, of tool runs and of steps.
	appendFaults, modelFaults, toolFaults, upsets int
	kinds                                         []upset
}

// fileEvery is how many seeds there are for each that runs on the file log.
const fileEvery = 20

func scenarioOf(seed uint64) scenario {
	d := diceFor(seed, 0)
	sc := scenario{
		seed: seed, onFile: seed%fileEvery == 0, nodes: pick(d, 1, 2, 2), steps: 30 + d.IntN(90),
		asks: d.chance(35), hooks: d.chance(50), slowHooks: d.chance(30), fallback: d.chance(20), setBack: d.chance(15),
		appendFaults: pick(d, 0, 5, 25), modelFaults: pick(d, 0, 10, 30), toolFaults: pick(d, 0, 10, 40), upsets: pick(d, 8, 15, 25),
	}
	sc.controls = strings.Join(slices.DeleteFunc([]string{
		"prices: {scripted: {input: 3, output: 15}}\nchildren: {depth: 2}",
		pick(d, "", "", "budget: {turns_per_message: 3}", "budget: {turns: 9, time: 5m}"),
		pick(d, "", "context: {window: 1100, strategy: summarize}", "context: {window: 1100, strategy: reset}", "context: {window: 1100, strategy: drop}"),
		pick(d, "", "", "drift: {repeat: {count: 2, then: [pause, rollback]}, review: {every: 2, then: compact}}"),
		pick(d, "", "", "", "system: {tool_calls: 1}"),
		pick(d, "retry: {attempts: 3}", "retry: {attempts: 4, within: 1m, breaker: {failures: 2, cooldown: 5s}}"),
		pick(d, "", "approval: {timeout: 40s}"),
	}, func(line string) bool { return line == "" }), "\n")
	sc.tools = []string{pick(d, toolLook, toolPut, toolPay, toolRefund)}
	for _, tool := range []string{toolLook, toolPut, toolPay, toolRefund, toolDelegate, toolConsult} {
		if d.chance(50) {
			sc.tools = append(sc.tools, tool)
		}
	}
	sc.kinds = []upset{pick(d, upsets...)}
	share := pick(d, 20, 50)
	for _, kind := range upsets {
		if d.chance(share) {
			sc.kinds = append(sc.kinds, kind)
		}
	}
	sc.addWaits()
	return sc
}

// policies holds each parsed policy by its text, since parsing would be much of a seed's cost.
var policies sync.Map

func (sc *scenario) policy(asks bool) *policy.Policy {
	text := map[bool]string{true: "default: ask\n", false: "default: allow\n"}[asks] + sc.controls
	parsed, ok := policies.Load(text)
	if !ok {
		parsed, _ = policies.LoadOrStore(text, policy.MustParse(text))
	}
	return parsed.(*policy.Policy)
}

func (sc *scenario) String() string {
	var kinds []string
	for _, kind := range sc.kinds {
		kinds = append(kinds, kind.name)
	}
	return fmt.Sprintf("%d runtimes, %d steps, on a file: %t\npolicy: %s\ntools: %v; hooks: %t, slow: %t; fallback: %t\n"+
		"faults in %d%% of appends, %d%% of model calls and %d%% of tool runs; in %d%% of steps, one of: %s",
		sc.nodes, sc.steps, sc.onFile, sc.policy(sc.asks), sc.tools, sc.hooks, sc.slowHooks, sc.fallback,
		sc.appendFaults, sc.modelFaults, sc.toolFaults, sc.upsets, strings.Join(kinds, ", "))
}
