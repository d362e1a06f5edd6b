package replaycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Why is explain --why. It is in this package because it shares the model, the caps and the file of answers with
// replay --model, whose flags it fills in.
type Why struct {
	Wanted bool

	replay replayCommand
	call   int
	when   string
	cmd    *cobra.Command
}

// AddWhy gives a command --why, and the flags that go with it.
func AddWhy(env *cli.Env, cmd *cobra.Command) *Why {
	w := &Why{cmd: cmd, replay: replayCommand{env: env}}
	c, flags := &w.replay, pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&c.model, "model", "", "with --why, ask this `MODEL`: anthropic:NAME, openai:NAME or openai-chat:NAME")
	flags.StringVar(&c.baseURL, "base-url", "", "the `URL` at which it is served")
	flags.StringVar(&c.keyEnv, "key-env", "", "the `VARIABLE` that holds the key to send there")
	flags.IntVar(&w.call, "call", 0, "explain the turn's `N`th call (default: its only call, or its only write)")
	flags.StringVar(&w.when, "when", "", "count any call that meets this `CONDITION` as the same call")
	flags.StringArrayVar(&c.ignore, "ignore", nil, "let the argument at this `PATH` differ, such as timestamp; may be repeated")
	flags.StringVar(&c.prompt, "prompt", "", "use the system prompt in this `FILE`")
	flags.StringVar(&c.tools, "tools", "", "use the tools in this `FILE`: an OpenAI or Anthropic tools array")
	flags.BoolVar(&c.dryRun, "dry-run", false, "estimate the calls, tokens and cost, and call no model")
	flags.IntVar(&c.maxCalls, "max-calls", 0, "call the model at most `N` times")
	flags.Float64Var(&c.maxCost, "max-cost", 0, "spend at most this many `DOLLARS`, at the policy's prices or the built-in ones")
	flags.StringArrayVar(&c.set, "set", nil, "give prices or effects as the policy's `KEY=VALUE`; may be repeated")
	flags.StringVar(&c.answers, "answers", "", "keep the answers in this `FILE` for good, and ask only what it lacks")
	c.all = flags
	cmd.Flags().BoolVar(&w.Wanted, "why", false, "find the smallest part of the context that brings about the turn's call")
	cmd.Flags().AddFlagSet(flags)
	return w
}

// Conflict reports a flag that is missing, or that would be silently ignored.
func (w *Why) Conflict() (err error) {
	const maxDollars = 1e8
	switch c, given := &w.replay, w.cmd.Flags().Changed; {
	case !w.Wanted:
		c.all.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s needs --why", flag.Name)
			}
		})
	case given("find") || given("attempt") || given("full"):
		err = errors.New("--why cannot go with --find, --attempt or --full")
	case !given("turn") || c.model == "":
		err = errors.New("--why needs --turn and --model")
	case given("when") && w.when == "":
		err = errors.New("--when needs a condition")
	case given("call") && w.call < 1:
		err = errors.New("calls count from 1")
	case given("max-calls") && c.maxCalls < 1 || given("max-cost") && !(c.maxCost >= 1e-9 && c.maxCost <= maxDollars):
		err = errors.New("--max-calls and --max-cost must be above zero; --dry-run spends nothing")
	}
	return err
}

// WhySession is a session up to the reply of the turn to explain.
type WhySession struct {
	id     string
	turn   int
	events []eventlog.Event
}

// ReadForWhy reads no further than the turn's reply.
func ReadForWhy(id string, events iter.Seq2[eventlog.Event, error], turn int) (*WhySession, error) {
	s, replies := &WhySession{id: id, turn: turn}, 0
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		s.events = append(s.events, e)
		if _, commits := e.Body.(*eventlog.ReplyCommitted); commits {
			if replies++; replies == turn {
				break
			}
		}
	}
	return s, nil
}

func (s *WhySession) all(yield func(eventlog.Event, error) bool) {
	for _, e := range s.events {
		if !yield(e, nil) {
			return
		}
	}
}

// Run searches, and prints the report. The answers are kept in a file, so that a rerun can go on from there.
func (w *Why) Run(ctx context.Context, session *WhySession) error {
	c := &w.replay
	shared, scope, err := c.driftOptions(ctx)
	if err != nil {
		return err
	}
	options := explain.WhyOptions{
		Model: shared.Model, Turn: session.turn, Call: w.call, When: w.when, Ignore: shared.Ignore, Prompt: shared.Prompt,
		Tools: shared.Tools, DryRun: c.dryRun, Policy: shared.Policy, MaxCalls: shared.MaxCalls, MaxCost: shared.MaxCost,
	}
	answers := cmp.Or(c.answers, c.tempAnswersPath(fmt.Sprintln(scope, "why", session.turn, w.call, w.when, c.ignore), []string{session.id}))
	if _, err := os.Stat(answers); err == nil || !c.dryRun {
		if options.Answers, err = drift.OpenAnswers(answers, scope); err != nil {
			return fmt.Errorf("%w; --answers names another", err)
		}
		defer options.Answers.Close()
	}
	options.Waiting = func(model, why string, wait time.Duration) {
		c.env.Warn(fmt.Sprintf("Waiting for %s, and trying again in %s: %s", model, max(wait.Round(time.Second), time.Second), why))
	}
	var endProgress func()
	options.Progress, endProgress = screen.Progress(c.env.Stderr, "asking")
	ctx = cli.UntilSignalled(ctx)
	report, err := explain.Why(ctx, session.id, session.all, options)
	endProgress()
	if report != nil {
		err = cmp.Or(cli.Print(c.env, report, func() *screen.Page { return reportview.Why(report, &options) }), err)
	}
	switch kept, done := options.Answers.Len(), err == nil && report.Verdict != explain.Stopped; {
	case c.dryRun:
	case c.answers == "" && (done || kept == 0):
		_ = os.Remove(answers) // If this fails, the file expires later.
	case !done && kept > 0:
		c.env.Warn(fmt.Sprintf("%s kept in %s. The same command goes on from there.", screen.Count(kept, "answer"), answers))
	}
	return whyExit(ctx, report, err)
}

func whyExit(ctx context.Context, report *explain.WhyReport, err error) error {
	switch {
	case err != nil && ctx.Err() != nil:
		return cli.ExitInterrupted
	case errors.Is(err, explain.ErrWhichCall):
		return fmt.Errorf("%w; choose one with --call N", err)
	case errors.Is(err, drift.ErrNoSchemas):
		return fmt.Errorf("%w; no model was called: give the tools with --tools FILE", err)
	case errors.Is(err, policy.ErrNoPrice):
		return fmt.Errorf("%w; no model was called: give them with --set 'prices.NAME={input: 3, output: 15}'", err)
	case err == nil && report.Verdict != explain.Found && report.Verdict != explain.Estimated:
		return cli.ExitInconclusive
	}
	return err
}
