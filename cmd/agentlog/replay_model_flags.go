package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
)

// modelFlags ask for a replay against a live model.
type modelFlags struct {
	model, baseURL, baseline, baselineURL string
	agent, prompt, tools                  string
	baselineKeyEnv                        string
	ignore                                []string
	free, dryRun                          bool
	answers, save                         string
	samples, concurrency, maxCalls        int
	maxCost                               float64

	all *pflag.FlagSet
}

func (f *modelFlags) addTo(cmd *cobra.Command) {
	f.all = pflag.NewFlagSet("", pflag.ContinueOnError)
	f.all.StringVar(&f.model, "model", "", "ask this `MODEL` at each recorded step: anthropic:NAME, openai:NAME or openai-chat:NAME")
	f.all.StringVar(&f.baseURL, "base-url", "", "the `URL` at which it is served")
	f.all.StringVar(&f.baseline, "baseline", "", "also ask this `MODEL`, usually the recorded one, to measure the noise")
	f.all.StringVar(&f.baselineURL, "baseline-url", "", "its `URL` (default: --base-url, if the provider is the same)")
	f.all.StringVar(&f.baselineKeyEnv, "baseline-key-env", "", "the `VARIABLE` that holds its key, if not the usual one")
	f.all.IntVar(&f.samples, "samples", 1, "ask each model `N` times")
	f.all.StringVar(&f.agent, "agent", "", "take the model, prompt, tools and policy from this agent `FILE`")
	f.all.StringVar(&f.prompt, "prompt", "", "use the system prompt in this `FILE`")
	f.all.StringVar(&f.tools, "tools", "", "use the tools in this `FILE`: an OpenAI or Anthropic tools array")
	f.all.StringArrayVar(&f.ignore, "ignore", nil, "let the argument at this `PATH` differ, such as timestamp or book_*:items.*.note; may be repeated")
	f.all.BoolVar(&f.free, "free", false, "run the real loop with the model, on the recorded tool results")
	f.all.StringVar(&f.save, "save", "", "export the free runs to this `FILE`, for show, diff and explain")
	f.all.BoolVar(&f.dryRun, "dry-run", false, "estimate the calls, tokens and cost, and call no model")
	f.all.IntVar(&f.maxCalls, "max-calls", 0, "call the models at most `N` times")
	f.all.Float64Var(&f.maxCost, "max-cost", 0, "spend at most this many `DOLLARS`, at the policy's prices")
	f.all.IntVar(&f.concurrency, "concurrency", 4, "have at most `N` calls in flight")
	f.all.StringVar(&f.answers, "answers", "", "keep the answers in this `FILE` for good, and ask only what it lacks")
	cmd.Flags().AddFlagSet(f.all)
}

func (f *modelFlags) asked() bool { return f.model != "" || f.agent != "" }

// conflict is a flag that the kind of replay has no use for, which would otherwise be passed over in silence.
func (f *replayFlags) conflict() (err error) {
	if !f.asked() {
		f.all.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = fmt.Errorf("--%s needs --model", flag.Name)
			}
		})
		if f.maxDrift.given {
			err = errors.New("--max-drift needs --model; a backtest has --max-changed")
		}
		return err
	}
	const maxDollars = 1e8
	switch given := f.all.Changed; {
	case len(f.sweep) > 0:
		return errors.New("--sweep is for backtests, and cannot go with --model")
	case f.maxChanged.given || f.maxChangedPassed.given:
		return errors.New("the threshold of a model replay is --max-drift")
	case !f.free && (len(f.without) > 0 || f.save != ""):
		return errors.New("with --model, --without and --save need --free: a stepwise replay runs no control")
	case f.baselineURL+f.baselineKeyEnv != "" && f.baseline == "":
		return errors.New("--baseline-url and --baseline-key-env need --baseline")
	case f.samples < 1 || f.concurrency < 1 || given("max-calls") && f.maxCalls < 1 || given("max-cost") && !(f.maxCost >= 1e-9 && f.maxCost <= maxDollars):
		return errors.New("--samples, --concurrency, --max-calls and --max-cost must be above zero; --dry-run spends nothing")
	}
	return nil
}

// driftOptions also returns what an answer depends on besides its request.
func (f *replayFlags) driftOptions(ctx context.Context, log string) (o drift.Options, scope string, err error) {
	o = drift.Options{Samples: f.samples, Ignore: f.ignore, Free: f.free, Concurrency: f.concurrency, MaxCalls: f.maxCalls, MaxCost: eventlog.USD(f.maxCost)}
	r := recipe.New()
	if f.agent != "" {
		if r, err = recipe.Load(f.agent); err != nil {
			return o, "", err
		}
	}
	if f.model != "" {
		r.SetModel(f.model)
	}
	r.BaseURL = cmp.Or(f.baseURL, r.BaseURL)
	other := *r
	other.SetModel(f.baseline)
	if f.baselineURL != "" { // the candidate's key goes with its server, and to no other
		other.BaseURL, other.KeyEnv = f.baselineURL, map[string]string{r.BaseURL: r.KeyEnv}[f.baselineURL]
	}
	other.KeyEnv = cmp.Or(f.baselineKeyEnv, other.KeyEnv)
	if o.Model, err = r.Connect(); err == nil && f.baseline != "" {
		o.Baseline, err = other.Connect()
	}
	if err == nil && f.agent != "" {
		err = takeAgent(ctx, &o, r, log)
	}
	if err == nil {
		err = f.takeFiles(&o)
	}
	if err == nil {
		o.Policy, o.Before, err = f.policies(r.Policy)
	}
	return o, fmt.Sprint(r.Endpoint, other.Endpoint), err
}

// takeAgent starts the file's MCP servers only to list their tools.
func takeAgent(ctx context.Context, o *drift.Options, r *recipe.Recipe, log string) error {
	r.Workspace = cmp.Or(r.Workspace, ".")
	built, err := r.Build(ctx, log)
	if err != nil {
		return err
	}
	if r.Memory != "" {
		built.Agent.Tools = append(built.Agent.Tools, runtime.MemoryTools(nil)...)
	}
	o.Tools = []eventlog.ToolDef{}
	for _, tool := range built.Agent.Tools {
		o.Tools = append(o.Tools, tool.Def())
	}
	if r.Prompt != "" {
		o.Prompt = &r.Prompt
	}
	return built.Close()
}

func (f *modelFlags) takeFiles(o *drift.Options) error {
	if f.prompt != "" {
		data, err := readSmall(f.prompt)
		if err == nil && !utf8.Valid(data) {
			err = fmt.Errorf("%s is not UTF-8 text", f.prompt)
		}
		if err != nil {
			return fmt.Errorf("--prompt: %w", err)
		}
		o.Prompt = new(strings.TrimPrefix(string(data), "\uFEFF"))
	}
	if f.tools == "" {
		return nil
	}
	data, err := readSmall(f.tools)
	if err != nil {
		return fmt.Errorf("--tools: %w", err)
	}
	if o.Tools, err = transcript.ParseTools(data); err != nil {
		return fmt.Errorf("--tools: %s: %w", f.tools, err)
	}
	return nil
}

func readSmall(path string) ([]byte, error) {
	const maxSize = 8 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("want a file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err == nil && len(data) > maxSize {
		err = fmt.Errorf("%s is larger than %d MiB", path, maxSize>>20)
	}
	return data, err
}

// policies are the one that the flags ask for, and the one without its removals. A flag comes before the agent file.
func (f *replayFlags) policies(ofAgent string) (now, before *replay.Candidate, err error) {
	edited := *f
	if len(f.policy) == 0 && ofAgent != "" {
		edited.policy = []string{ofAgent}
	}
	whole := edited
	whole.without = nil
	var candidates [2]*replay.Candidate
	for i, flags := range []*replayFlags{&edited, &whole} {
		p, err := flags.plan()
		if err != nil {
			return nil, nil, err
		}
		if !p.Exact() {
			candidates[i] = p.Candidates[0]
		}
	}
	return candidates[0], candidates[1], nil
}
