package agentfile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/memory"
	"github.com/agentlog/agentlog/runtime/team"
	"github.com/agentlog/agentlog/runtime/tool/mcp"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

const defaultPrompt = `You are working on a task in a folder, with tools to look at it and change it. Paths are relative to that folder.
Look before you change things, and check your work. A call may be refused: do not try to get around that.
When the task is done, or you cannot go on, say so plainly and make no further call.`

// Built is an agent, with the workspace and the MCP servers that it holds open.
type Built struct {
	Agent   runtime.Agent
	Secrets []string
	open    []io.Closer

	builtIn, mcpTools []runtime.Tool // all that are available, including those that only children use
	options           []workspace.Option
	memory            string
	team              *team.Config
}

// Close closes the workspace and the MCP servers.
func (b *Built) Close() (err error) {
	for _, closer := range b.open {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// Build makes the agent. Its tools cannot touch the log, the agent file or the policy file.
func (r *Config) Build(ctx context.Context, log string) (*Built, error) {
	r.Log = realpath.Of(log)
	b := &Built{Agent: runtime.Agent{Name: r.Name, Prompt: r.Prompt}, memory: r.Memory}
	if !r.IsTeam {
		b.Agent.Prompt = cmp.Or(r.Prompt, defaultPrompt)
	}
	if r.Revisions != nil {
		b.Agent.Revisions = cmp.Or(int(*r.Revisions), -1)
	}
	for _, step := range []func() error{
		r.readPolicies,
		func() error { return b.addPolicy(r) },
		func() error { return b.addModels(r) },
		func() error { return b.addSecrets(r) },
		func() error { return b.addWorkspace(r) },
		func() error { return b.addServers(ctx, r) },
		func() error { return b.addChildren(r) },
		func() error { return b.addTeam(r) },
		func() error { return b.addResult(r) },
		func() error { return b.checkChoices(r) },
	} {
		if err := step(); err != nil {
			return nil, errors.Join(r.withFileName(err), b.Close())
		}
	}
	return b, nil
}

// addResult adds the tool with which the model hands in a structured result.
func (b *Built) addResult(r *Config) error {
	if r.Result != "" {
		received := func(context.Context, runtime.Call, json.RawMessage) (eventlog.Content, error) {
			return eventlog.Text("Received."), nil
		}
		b.Agent.Tools = append(b.Agent.Tools,
			runtime.FromSchema("submit_result", "End the task by handing in its result.", string(r.Result), received,
				runtime.Read, runtime.Submits))
	}
	return nil
}

// Bind adds the parts of the agent that need the open log. Call it last, just before the agent is used.
func (b *Built) Bind(log eventlog.Log) error {
	if b.team != nil {
		return b.openTeam(log)
	}
	if b.memory != "" {
		b.Agent.Memory = memory.InLog(log, b.memory)
	}
	return nil
}

func (b *Built) addModels(r *Config) (err error) {
	if r.Model != "" || !r.IsTeam { // A team needs no model if each role has its own.
		if b.Agent.Model, err = r.Connect(); err != nil {
			return err
		}
	} else if err := tuning.CheckRanges(r.recorded(), tuning.MaxTemperature); err != nil {
		return settingsError{err}
	}
	if b.Agent.Fallback, err = r.Fallback.Connect(); err != nil {
		return fmt.Errorf("fallback: %w", err)
	}
	if b.Agent.Reviewer, err = r.Reviewer.Connect(); err != nil {
		return fmt.Errorf("reviewer: %w", err)
	}
	return nil
}

// protected returns the files that the agent's tools may not touch.
func (r *Config) protected() []string {
	protected := append(slices.Clip(r.Protect), r.Log)
	if key, err := keyPath(); err == nil {
		protected = append(protected, key)
	}
	return protected
}

func (b *Built) addWorkspace(r *Config) error {
	options, err := b.workspaceOptions(r)
	if err != nil {
		return err
	}
	b.options = options
	w, err := workspace.Open(r.Workspace, options...)
	if err != nil {
		return fmt.Errorf("%w; --workspace names another", err)
	}
	b.open = append(b.open, w)
	if r.GoalCheck != "" {
		b.Agent.CheckGoal = checkCommand(w, r.GoalCheck)
	}
	if r.Recheck != "" {
		b.Agent.CheckWorld = checkCommand(w, r.Recheck)
	}
	b.builtIn = w.Tools()
	b.Agent.Tools, err = selectTools(slices.Clone(b.builtIn), r.Tools)
	if r.Questions {
		b.Agent.Tools = append(b.Agent.Tools, runtime.QuestionTool())
	}
	if r.ProgressCheck != "" {
		b.Agent.Tools = append(b.Agent.Tools, runtime.ProgressTool(progressCommand(w, r.ProgressCheck), runtime.Timeout(progressTimeout)))
	} else if r.Progress {
		b.Agent.Tools = append(b.Agent.Tools, runtime.ProgressTool(nil))
	}
	return err
}

// progressTimeout is as long as the other checks get. shell_timeout usually ends the command sooner.
const progressTimeout = 30 * time.Minute

// progressCommand runs progress_check. It passes the model's claim in a variable, so that no shell takes it for code.
func progressCommand(w *workspace.Workspace, line string) func(context.Context, runtime.Call, string) error {
	return func(ctx context.Context, _ runtime.Call, fact string) error {
		return runCheck(ctx, w, line, "AGENTLOG_FACT="+fact)
	}
}

func checkCommand(w *workspace.Workspace, line string) func(context.Context, runtime.Task) error {
	return func(ctx context.Context, _ runtime.Task) error { return runCheck(ctx, w, line) }
}

func runCheck(ctx context.Context, w *workspace.Workspace, line string, env ...string) error {
	if err := w.Check(ctx, line, env...); err != nil {
		return fmt.Errorf("`%s` failed: %w", line, err)
	}
	return nil
}

// selectTools returns the tools with the given names, or all of them if names is nil.
func selectTools(tools []runtime.Tool, names *[]string) ([]runtime.Tool, error) {
	if names == nil {
		return tools, nil
	}
	var known []string
	for _, tool := range tools {
		known = append(known, tool.Def().Name)
	}
	for _, name := range *names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("tools: there is no %.80q; those to choose from are %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return slices.DeleteFunc(slices.Clone(tools), func(t runtime.Tool) bool { return !slices.Contains(*names, t.Def().Name) }), nil
}

func (b *Built) addServers(ctx context.Context, r *Config) error {
	for _, s := range r.MCP {
		env, envErr := s.Env.pairs()
		headers, headersErr := expandVariables(s.Headers)
		if err := cmp.Or(envErr, headersErr); err != nil {
			return fmt.Errorf("mcp: %w", err)
		}
		server := mcp.Server{
			Name: s.Name, Command: s.Command, Env: env, URL: s.URL, Headers: headers, Timeout: s.Timeout,
			NoInstructions: s.NoInstructions, Secrets: b.Secrets,
		}
		if len(s.Command) > 0 {
			server.Dir = s.Dir
		}
		client, err := mcp.Connect(ctx, server)
		if err != nil {
			return err
		}
		b.open, b.Agent.Tools = append(b.open, client), append(b.Agent.Tools, client.Tools()...)
		b.mcpTools = append(b.mcpTools, client.Tools()...)
	}
	return nil
}

// expandVariables replaces each ${NAME} in the values. A variable that is not set is an error.
func expandVariables(values map[string]string) (out map[string]string, err error) {
	out = maps.Clone(values)
	for key, value := range values {
		out[key] = variable.ReplaceAllStringFunc(value, func(match string) string {
			value, set := os.LookupEnv(match[2 : len(match)-1])
			if !set {
				err = fmt.Errorf("%s uses %s, which is not set", key, match)
			}
			return value
		})
	}
	return out, err
}
