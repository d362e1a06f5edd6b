package replaycmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
)

// driftOptions turns the flags into options. scope identifies the models, on which an answer depends besides its request.
func (c *replayCommand) driftOptions(ctx context.Context) (o drift.Options, scope string, err error) {
	o = drift.Options{
		Samples: c.samples, Ignore: c.ignore, Free: c.free, Concurrency: c.concurrency, MaxCalls: c.maxCalls,
		MaxCost: eventlog.USD(c.maxCost), Expectations: c.expected.list,
	}
	r := agentfile.New()
	if c.agent != "" {
		if r, err = agentfile.Load(c.agent); err != nil {
			return o, "", err
		}
	}
	if c.model != "" {
		r.SetModel(c.model)
	}
	r.SetServer(c.baseURL, c.keyEnv)
	baseline := *r
	baseline.SetModel(c.baseline)
	baseline.Settings = agentfile.Settings{} // The baseline is asked with the recorded settings.
	if c.all.Changed("temperature") {
		r.Temperature = &c.temperature
	}
	if c.baselineURL != "" { // The candidate's key is sent only to the candidate's server, whichever API is spoken there.
		baseline.BaseURL, baseline.KeyEnv = r.BaseURL, r.KeyEnv
		baseline.LeaveFor(c.baselineURL)
	}
	baseline.SetServer(c.baselineURL, c.baselineKeyEnv)
	if o.Model, err = r.Connect(); err == nil && c.baseline != "" {
		o.Baseline, err = baseline.Connect()
	}
	if err == nil && c.agent != "" {
		err = applyAgentFile(ctx, &o, r, c.env.Log.Name)
	}
	if err == nil {
		err = c.applyFiles(&o)
	}
	if err == nil {
		o.Policy, o.Before, err = c.policies(r.Policy)
	}
	return o, fmt.Sprint(r.Scope(), " ", baseline.Scope()), err
}

// applyAgentFile takes the prompt and the tools from an agent file. It starts the MCP servers only to list their tools.
func applyAgentFile(ctx context.Context, o *drift.Options, r *agentfile.Config, log string) error {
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

// applyFiles reads the files of --prompt and --tools.
func (f *modelFlags) applyFiles(o *drift.Options) error {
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

// policies returns the policy that the flags ask for, and the same policy with the controls of --without still in it.
// --policy overrides the agent file's.
func (f *policyFlags) policies(ofAgent string) (now, before *replay.Candidate, err error) {
	edited := *f
	if len(f.policy) == 0 && ofAgent != "" {
		edited.policy = []string{ofAgent}
	}
	whole := edited
	whole.without = nil
	var candidates [2]*replay.Candidate
	for i, flags := range []*policyFlags{&edited, &whole} {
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
