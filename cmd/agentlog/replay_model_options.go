package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
)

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
	r.SetServer(f.baseURL, f.keyEnv)
	other := *r
	other.SetModel(f.baseline)
	other.Settings = recipe.Settings{} // the baseline is asked as the recording was
	if f.all.Changed("temperature") {
		r.Temperature = &f.temperature
	}
	if f.baselineURL != "" { // the candidate's key goes with its server, whichever API is spoken there, and to no other
		other.BaseURL, other.KeyEnv = r.BaseURL, r.KeyEnv
		other.LeaveFor(f.baselineURL)
	}
	other.SetServer(f.baselineURL, f.baselineKeyEnv)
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
	return o, fmt.Sprint(r.Scope(), " ", other.Scope()), err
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
	o.Tools, o.Instructions = []eventlog.ToolDef{}, new(built.Agent.Instructions())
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
