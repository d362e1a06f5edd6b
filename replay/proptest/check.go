package proptest

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// World is what one case acts on. It outlasts a crash, as a bank or a database would.
type World struct {
	// Agent makes the agent, with its real tools. It is called again after each crash, so whatever it makes is lost then,
	// as a process's memory is. Its models and its children's are never called, and may be nil.
	Agent func() runtime.Agent
	// Resolver may be set in its place. Send then gives the session its labels.
	Resolver func() runtime.Resolver
	// Send is given with each message: labels, say, or a goal.
	Send []runtime.SendOption
	// Invariant returns an error if something has happened that never may. It is asked whenever the session is at rest
	// with no call in doubt, and at the end.
	Invariant func(Session) error

	// Refuse, if set, chooses held calls that no person would approve. Any other may be approved or denied.
	Refuse func(projector.Pending) bool
	// Complete, if set, gives the result of a suspended call or the answer to a question, as [runtime.Operator.Complete]
	// takes it. Otherwise the result is "Done.", and the answer is one of the question's choices or of the messages.
	Complete func(projector.Pending) any
	// Close, if set, is called when the case is over.
	Close func()
}

// Session is what has happened in a case so far.
type Session struct {
	ID string
	// Log has the session and its children.
	Log    eventlog.Log
	Result runtime.Result
	// Calls are those that the model has made, in the session and its children, whether or not they ran.
	Calls []Call
}

// Call is one of the careless model's calls.
type Call struct {
	Session, ID, Tool string
	// Args need not fit the tool's schema, or even be JSON, unless the call has started.
	Args string
	// Approved is set if a person has approved the call.
	Approved bool
	// Starts counts how often the call has started. It starts again after a crash, or when a child goes on after a wait.
	Starts int
	// Outcome is empty while the call is open.
	Outcome eventlog.Outcome
}

// Options say what cases are generated. The zero value of each has a default.
type Options struct {
	// Samples are the values that an argument usually gets; the others come from its schema. A key is an argument's name,
	// such as "order", or the end of its path, such as "refund.order" or "items.sku". The longest key that matches wins.
	// A tool's name stands for all of its arguments together. A value is anything that encodes as JSON, or one of
	// rapid's generators of such values.
	Samples map[string][]any
	// Messages are what the user may say. They matter only to rules, hooks and memory, since the model does not listen.
	Messages []string
	// Unreached names the tools that need not succeed in any case, such as one that the policy always denies.
	Unreached []string

	// Cases is how many sessions are tried. The default is 1,000, or 200 with -short. The flag -rapid.checks overrides it.
	Cases int
	// Calls is the most calls in one case, up to 1,000. The default is 12.
	Calls int
	// Seed is that of the first case, and each later case has the next. The default is random. The flag -rapid.seed
	// overrides it.
	Seed uint64
	// Timeout is how long one case may take before it is reported as hung. The default is a minute.
	Timeout time.Duration
	// Dir is the folder in which a failing session is saved. The default is testdata/failures.
	Dir string
}

const maxCalls = 1000

// Check runs generated sessions, one after the other and each in a fresh world, until one breaks the world's invariant,
// hangs, or has a tool, a hook or a check panic. It then fails the test with the shortest such session that it can find,
// and saves that session for agentlog show and agentlog replay.
//
// The test also fails if some tool never succeeded, since the cases then say nothing about that tool.
func Check(tb testing.TB, fresh func() World, options Options) {
	tb.Helper()
	if err := check(tb, fresh, options); err != nil {
		tb.Errorf("proptest: %v", err)
	}
}

func check(tb testing.TB, fresh func() World, options Options) error {
	tb.Helper()
	if err := options.complete(); err != nil {
		return err
	}
	play := func(p *plan) *outcome { return playWithin(tb.Context(), options.Timeout, fresh, p) }
	idle := play(&plan{exchanges: []*exchange{{message: options.Messages[0]}}})
	if idle.failure != nil {
		return fmt.Errorf("before the model made any call, %w", idle.failure)
	}
	plans, err := newPlans(idle.agent, idle.tools, options)
	if err != nil {
		return err
	}
	seen, err := newCoverage(idle.tools, options.Unreached)
	if err != nil {
		return err
	}
	for i := range options.Cases {
		seed := options.Seed + uint64(i)
		p, err := plans.draw(seed)
		if err != nil {
			return err
		}
		found := play(p)
		if tb.Context().Err() != nil {
			return context.Cause(tb.Context())
		}
		if found.failure != nil {
			f := finding{test: tb.Name(), number: i + 1, seed: seed, callsAtFirst: len(found.calls)}
			f.outcome, f.repeats = shrink(p, found, play, plans.samplesOf)
			return errors.New(f.report(options.Dir))
		}
		seen.add(found)
	}
	tb.Logf("proptest: %d cases from seed %d, with a scripted model: %s", options.Cases, options.Seed, seen)
	return seen.gaps()
}

// complete fills in the defaults, and what rapid's flags say.
func (o *Options) complete() error {
	switch {
	case o.Cases < 0 || o.Timeout < 0:
		return errors.New("Options.Cases and Options.Timeout may not be negative")
	case o.Calls < 0 || o.Calls > maxCalls:
		return fmt.Errorf("Options.Calls must be from 1 to %d", maxCalls)
	case slices.ContainsFunc(o.Messages, func(text string) bool { return strings.TrimSpace(text) == "" }):
		return errors.New("one of Options.Messages is empty")
	}
	cases := 1000
	if testing.Short() {
		cases /= 5
	}
	o.Cases = cmp.Or(int(rapidFlag("checks")), o.Cases, cases)
	o.Seed = cmp.Or(rapidFlag("seed"), o.Seed, 1+rand.Uint64N(1e9))
	o.Calls, o.Timeout, o.Dir = cmp.Or(o.Calls, 12), cmp.Or(o.Timeout, time.Minute), cmp.Or(o.Dir, "testdata/failures")
	if len(o.Messages) == 0 {
		o.Messages = []string{"Please help me.", "Yes.", "No, stop."}
	}
	return nil
}

// rapidFlag returns the value of one of rapid's flags, or zero unless the command line or the environment has set it.
func rapidFlag(name string) uint64 {
	text := os.Getenv("RAPID_" + strings.ToUpper(name))
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "rapid."+name {
			text = f.Value.String()
		}
	})
	n, _ := strconv.ParseUint(text, 0, 64) // rapid has refused what is no number, and a negative one counts as unset
	return n
}

// coverage counts what the cases have exercised.
type coverage struct {
	tools       map[string]*toolCoverage
	crashes     int
	inside      int // crashes at a point that a tool marks
	approvals   int
	repeats     int // approvals of a call that was held because it may repeat one whose outcome is unknown
	resolutions int
	stop        string // why a session last stopped or failed
}

type toolCoverage struct {
	required               bool
	called, ran, succeeded int
	setback                string // what the model was last told of a well-formed call that did not succeed
}

func newCoverage(agents map[string][]eventlog.ToolDef, unreached []string) (*coverage, error) {
	c := &coverage{tools: map[string]*toolCoverage{}}
	for _, defs := range agents {
		for _, def := range defs {
			c.tools[def.Name] = &toolCoverage{required: true}
		}
	}
	for _, name := range unreached {
		if c.tools[name] == nil {
			return nil, fmt.Errorf("Options.Unreached has %q, which is no tool of the agent's", name)
		}
		c.tools[name].required = false
	}
	return c, nil
}

func (c *coverage) add(o *outcome) {
	c.crashes, c.inside = c.crashes+o.crashes, c.inside+o.crashesInside
	c.resolutions += o.resolutions
	c.stop = cmp.Or(o.stop, c.stop)
	for _, call := range o.calls {
		tool := c.tools[call.Tool]
		if tool == nil {
			continue
		}
		tool.called++
		tool.ran += min(call.Starts, 1)
		if call.Approved && call.mayRepeat {
			c.repeats++
		} else if call.Approved {
			c.approvals++
		}
		if call.Outcome == eventlog.OutcomeOK || call.suspended {
			tool.succeeded++
		} else if !call.planned.malformed && call.told != "" && len(call.planned.crashes) == 0 {
			tool.setback = call.told
		}
	}
}

func (c *coverage) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d approvals, %d crashes, %d of them inside a tool", c.approvals, c.crashes, c.inside)
	fmt.Fprintf(&text, ", %d calls in doubt resolved, %d possible repeats of them let through", c.resolutions, c.repeats)
	for _, name := range slices.Sorted(maps.Keys(c.tools)) {
		tool := c.tools[name]
		fmt.Fprintf(&text, "\n  %s: %d calls, %d ran, %d succeeded", name, tool.called, tool.ran, tool.succeeded)
	}
	return text.String()
}

// gaps returns an error if the cases have proved nothing about some tool.
func (c *coverage) gaps() error {
	var gaps []string
	anyRan := false
	for _, name := range slices.Sorted(maps.Keys(c.tools)) {
		tool := c.tools[name]
		anyRan = anyRan || tool.ran > 0
		if !tool.required || tool.succeeded > 0 {
			continue
		}
		gap := fmt.Sprintf("\n  %s never succeeded: it had %d calls, and %d ran", name, tool.called, tool.ran)
		if tool.setback != "" {
			gap += ". The model was told: " + oneLine(tool.setback)
		}
		gaps = append(gaps, gap)
	}
	if len(gaps) > 0 && c.stop != "" {
		gaps = append(gaps, "\n  A session was "+c.stop)
	}
	switch {
	case !anyRan:
		return errors.New("no tool ever ran, so nothing was tested" + strings.Join(gaps, ""))
	case len(gaps) > 0:
		return errors.New("the invariant held, but not every tool was tested. Give a tool's arguments Options.Samples that work, " +
			"or list it in Options.Unreached." + strings.Join(gaps, ""))
	}
	return nil
}
