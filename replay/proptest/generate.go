package proptest

import (
	"errors"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
)

const maxChildDepth = 3 // an agent may be its own child

// plans draws the plans for one agent.
type plans struct {
	agent    string
	tools    map[string][]eventlog.ToolDef // by agent
	messages []string
	calls    int
	*arguments
}

func newPlans(agent string, tools map[string][]eventlog.ToolDef, options Options) (*plans, error) {
	if len(tools[agent]) == 0 {
		return nil, errors.New("the agent has no tools, or is a runtime.Program, so there is no model to be careless")
	}
	arguments, err := newArguments(tools, options.Samples)
	return &plans{agent: agent, tools: tools, messages: options.Messages, calls: options.Calls, arguments: arguments}, err
}

// draw returns the same plan for the same seed. rapid only draws: rapid.Check takes its number of cases from a flag of the
// whole test binary, and shrinks against the clock, so a busy machine would change its result.
func (ps *plans) draw(seed uint64) (p *plan, err error) {
	defer func() {
		if why := recover(); why != nil { // as from a sample's generator that filters everything out
			err = fmt.Errorf("the case with seed %d cannot be generated: %v", seed, why)
		}
	}()
	return rapid.Custom(func(t *rapid.T) *plan {
		d := &drawing{plans: ps, dice: dice{t}, focus: map[string][]eventlog.ToolDef{}, made: map[string][]*call{}, used: map[string][]any{}}
		return d.plan()
	}).Example(int(seed)), nil
}

// dice make even choices. rapid's own favour small values, which suits arguments, but would starve the last tools.
type dice struct{ t *rapid.T }

var coin = rapid.Bool()

// below returns a number from 0 to n-1.
func (d dice) below(n int) (drawn int) {
	for span := 1; span < 16*n; span *= 2 {
		if drawn *= 2; coin.Draw(d.t, "coin") {
			drawn++
		}
	}
	return drawn % n
}

func (d dice) oneIn(n int) bool { return d.below(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.below(len(from))] }

// drawing is a plan that is being drawn.
type drawing struct {
	*plans
	dice
	left      int // calls
	crashRate int // one call in so many has a crash; zero is none
	// focus has the tools that each agent uses in this case. A case with few tools reaches what takes several calls of one.
	focus map[string][]eventlog.ToolDef
	made  map[string][]*call // by agent
	used  map[string][]any   // the values that arguments have had, by their names
	nodes int                // how many more values the arguments of the present call may have
}

func (d *drawing) plan() *plan {
	p := new(plan)
	d.left, d.crashRate = 1+d.below(d.calls), pick(d.dice, 0, 0, 6, 2)
	for d.left > 0 {
		p.exchanges = append(p.exchanges, &exchange{message: pick(d.dice, d.messages...), replies: d.replies(d.agent, 0)})
	}
	return p
}

func (d *drawing) replies(agent string, depth int) (replies []*reply) {
	for more := len(d.tools[agent]) > 0; more && d.left > 0; more = !d.oneIn(4 - min(depth, 2)) {
		r := new(reply)
		for n := pick(d.dice, 1, 1, 1, 2, 2, 3, 4); n > 0 && d.left > 0; n-- {
			r.calls = append(r.calls, d.call(agent, depth))
		}
		replies = append(replies, r)
	}
	return replies
}

func (d *drawing) toolOf(agent string) eventlog.ToolDef {
	if d.focus[agent] == nil {
		all := d.tools[agent]
		d.focus[agent] = all
		if !d.oneIn(4) {
			d.focus[agent] = nil
			for range 1 + d.below(3) {
				d.focus[agent] = append(d.focus[agent], pick(d.dice, all...))
			}
		}
	}
	return pick(d.dice, d.focus[agent]...)
}

func (d *drawing) call(agent string, depth int) *call {
	d.left--
	c := &call{words: pick(d.dice, d.messages...), choice: d.below(4), givesWay: pick(d.dice, 0, 0, 0, 0, 1, 1, 2, 2, 3, 4)}
	c.overlaps = d.oneIn(2)
	def := d.toolOf(agent)
	if earlier := d.made[agent]; len(earlier) > 0 && d.oneIn(4) {
		repeated := pick(d.dice, earlier...)
		def = d.tools[agent][slices.IndexFunc(d.tools[agent], func(def eventlog.ToolDef) bool { return def.Name == repeated.tool })]
		c.tool, c.args = repeated.tool, repeated.args
	} else {
		c.tool, c.args = def.Name, d.fitting(def)
	}
	if d.oneIn(12) {
		d.spoil(c)
	} else {
		d.made[agent] = append(d.made[agent], c)
	}
	if def.Child != "" && depth < maxChildDepth {
		c.child = d.replies(def.Child, depth+1)
	}
	for range d.below(3) {
		c.answers = append(c.answers, pick(d.dice, answerYes, answerYes, answerNo, answerNo, answerNever, answerMessage, answerTwice))
	}
	for len(c.crashes) < decide.MaxStarts-1 && d.crashRate > 0 && d.oneIn(d.crashRate) {
		at := pick(d.dice, beforeResult, beforeResult, afterStart, insideTool, insideTool, afterResult, beforeStart)
		c.crashes = append(c.crashes, crash{moment: at, point: pick(d.dice, 1, 1, 1, 2, 2, 3, 1+d.below(10))})
	}
	return c
}
