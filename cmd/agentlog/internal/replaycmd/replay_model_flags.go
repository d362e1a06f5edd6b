package replaycmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// modelFlags ask for a replay against a live model.
type modelFlags struct {
	model, baseURL, baseline, baselineURL string
	agent, prompt, tools                  string
	keyEnv, baselineKeyEnv                string
	ignore                                []string
	free, dryRun                          bool
	answers, save                         string
	samples, concurrency, maxCalls        int
	maxCost, temperature                  float64

	all *pflag.FlagSet
}

func (f *modelFlags) addTo(cmd *cobra.Command) {
	f.all = pflag.NewFlagSet("", pflag.ContinueOnError)
	f.all.StringVar(&f.model, "model", "", "ask this `MODEL` at each recorded step: anthropic:NAME, openai:NAME or openai-chat:NAME")
	f.all.StringVar(&f.baseURL, "base-url", "", "the `URL` at which it is served")
	f.all.StringVar(&f.keyEnv, "key-env", "", "the `VARIABLE` that holds the key to send there")
	f.all.StringVar(&f.baseline, "baseline", "", "also ask this `MODEL`, usually the recorded one, to measure the noise")
	f.all.StringVar(&f.baselineURL, "baseline-url", "", "its `URL` (default: --base-url, if the provider is the same)")
	f.all.StringVar(&f.baselineKeyEnv, "baseline-key-env", "",
		"the `VARIABLE` that holds its key (default: --key-env, if the server is the same)")
	f.all.IntVar(&f.samples, "samples", 1, "ask each model `N` times")
	f.all.StringVar(&f.agent, "agent", "", "take the model, settings, prompt, tools and policy from this agent `FILE`")
	f.all.StringVar(&f.prompt, "prompt", "", "use the system prompt in this `FILE`")
	f.all.Float64Var(&f.temperature, "temperature", 0, "ask the model at this temperature `T` (default: the recorded one)")
	f.all.StringVar(&f.tools, "tools", "", "use the tools in this `FILE`: an OpenAI or Anthropic tools array")
	f.all.StringArrayVar(&f.ignore, "ignore", nil,
		"let the argument at this `PATH` differ, such as timestamp or book_*:items.*.note; may be repeated")
	f.all.BoolVar(&f.free, "free", false, "run the real loop with the model, on the recorded tool results")
	f.all.StringVar(&f.save, "save", "", "export the free runs to this `FILE`, for show, diff and explain")
	f.all.BoolVar(&f.dryRun, "dry-run", false, "estimate the calls, tokens and cost, and call no model")
	f.all.IntVar(&f.maxCalls, "max-calls", 0, "call the models at most `N` times")
	f.all.Float64Var(&f.maxCost, "max-cost", 0, "spend at most this many `DOLLARS`, at the policy's prices or the built-in ones")
	f.all.IntVar(&f.concurrency, "concurrency", 4, "have at most `N` calls in flight")
	f.all.StringVar(&f.answers, "answers", "", "keep the answers in this `FILE` for good, and ask only what it lacks")
	cmd.Flags().AddFlagSet(f.all)
}

func (f *modelFlags) wantsModel() bool { return f.model != "" || f.agent != "" }

// conflict reports a flag that this kind of replay has no use for, and that would otherwise be silently ignored.
func (c *replayCommand) conflict() (err error) {
	if !c.wantsModel() {
		c.all.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s needs --model", flag.Name)
			}
		})
		if c.check.maxDrift.given {
			err = errors.New("--max-drift needs --model; a backtest has --max-changed")
		}
		return err
	}
	const maxDollars = 1e8
	switch given := c.all.Changed; {
	case len(c.sweep) > 0:
		return errors.New("--sweep is for backtests, and cannot go with --model")
	case c.check.maxChanged.given || c.check.maxChangedPassed.given:
		return errors.New("the threshold of a model replay is --max-drift")
	case !c.runsFree() && (len(c.without) > 0 || c.save != ""):
		return errors.New("with --model, --without and --save need --free: a stepwise replay runs no control")
	case c.baselineURL+c.baselineKeyEnv != "" && c.baseline == "":
		return errors.New("--baseline-url and --baseline-key-env need --baseline")
	case c.samples < 1 || c.concurrency < 1 || given("max-calls") && c.maxCalls < 1 || given("max-cost") && !(c.maxCost >= 1e-9 && c.maxCost <= maxDollars):
		return errors.New("--samples, --concurrency, --max-calls and --max-cost must be above zero; --dry-run spends nothing")
	}
	return nil
}
