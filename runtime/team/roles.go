package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/team/internal/repo"
)

var (
	readingTools = []string{"read_file", "list_files", "search"}
	editingTools = []string{"write_file", "edit_file"}
)

func named(tools []runtime.Tool, names ...string) []runtime.Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t runtime.Tool) bool { return !slices.Contains(names, t.Def().Name) })
}

func (t *Team) roles() (planner, generator, evaluator *runtime.Agent, err error) {
	c, all := &t.config, t.files.Tools()
	reading := named(all, readingTools...)
	if len(named(slices.Concat(c.Planner.Tools, c.Evaluator.Tools), editingTools...)) > 0 {
		return nil, nil, nil, eventlog.Invalid(errors.New("only the generator may have the editing tools"))
	}
	planner = t.role(c.Planner, "planner", plannerPrompt, repo.Trial, append(slices.Clip(reading), t.planTool()))
	generator = t.role(c.Generator, "generator", generatorPrompt, repo.Work, all)
	evaluator = t.role(c.Evaluator, "evaluator", evaluatorPrompt, repo.Trial, slices.Concat(reading, named(all, toolShell), []runtime.Tool{t.verdictTool()}))
	if c.NoPlanner { // it is never asked, and so needs no model of its own
		planner.Model = cmp.Or(planner.Model, generator.Model)
	}
	return planner, generator, evaluator, nil
}

func (t *Team) role(agent runtime.Agent, name, prompt string, purpose repo.Purpose, tools []runtime.Tool) *runtime.Agent {
	agent.Name, agent.Model, agent.Prompt = cmp.Or(agent.Name, name), cmp.Or(agent.Model, t.config.Model), prompt+after("\n\n", agent.Prompt)
	agent.Tools = slices.Concat(tools, agent.Tools)
	for i, tool := range agent.Tools {
		if tool.Def().Effect != eventlog.EffectRead {
			agent.Tools[i] = t.tracked(tool, purpose)
		}
	}
	own := agent.Hooks.BeforeTool
	agent.Hooks.BeforeTool = func(ctx context.Context, call runtime.Call) error {
		if err := t.guard(ctx, call); err != nil || own == nil {
			return err
		}
		return own(ctx, call)
	}
	return &agent
}

// fileArgs are what the team reads of a role's call.
type fileArgs struct {
	Command string `json:"command"`
	Path    string `json:"path"`
}

func fileArgsOf(args string) (read fileArgs) {
	_ = json.Unmarshal([]byte(args), &read) // another tool's may be of any kind
	return read
}

func (t *Team) guard(ctx context.Context, call runtime.Call) error {
	switch args := fileArgsOf(call.Args); call.Tool {
	case toolShell:
		return leavesGitAlone(args.Command)
	case "write_file":
		if users, err := t.repo.IsUsers(ctx, args.Path); err != nil || users {
			return cmp.Or(err, errors.New("the file holds uncommitted work of the user's, so it may not be replaced; use edit_file"))
		}
	}
	return nil
}

// tracked has a tool's changes noted as the team's, and tells the model what became of them.
func (t *Team) tracked(tool runtime.Tool, purpose repo.Purpose) runtime.Tool {
	return tool.Around(func(ctx context.Context, call runtime.Call, run func(context.Context) (eventlog.Content, error)) (result eventlog.Content, failed error) {
		var writes []string
		if slices.Contains(editingTools, call.Tool) {
			writes = append(writes, fileArgsOf(call.Args).Path)
		}
		ran := false
		changes, err := t.repo.Track(ctx, purpose, writes, func() {
			result, failed = run(ctx)
			ran = true
		})
		note := noteOf(changes)
		switch {
		case !ran:
			return nil, fmt.Errorf("the call was not run: %w", err)
		case err != nil:
			note += fmt.Sprintf("[%s %v]", untracked, err)
		case note == "":
			return result, failed
		}
		if failed != nil {
			return nil, fmt.Errorf("%w\n%s", failed, note)
		}
		return append(result, eventlog.Text("\n"+note)...), nil
	})
}

// The notes that keep a command from backing a pass.
const (
	reverted  = "The call changed these files of the project, which have been put back:"
	untracked = "The call ran, but its changes could not be sorted out:"
)

func noteOf(changes repo.Changes) string {
	var p page
	note := func(text string, names []string) {
		if len(names) > 0 {
			p.line("[%s %s]", text, strings.Join(few(names), ", "))
		}
	}
	note("The call wiped uncommitted work of the user's, which has been put back:", changes.Restored)
	note("These files hold uncommitted work of the user's. Keep that, and know that they will not be committed:", changes.Mixed)
	note("git does not see these files, so no change to them is committed:", changes.Unseen)
	note("The call made these files, which have been removed:", changes.Removed)
	note(reverted, changes.Reverted)
	return p.text()
}

func few(names []string) []string {
	if more := len(names) - maxNamed; more > 0 {
		return append(names[:maxNamed:maxNamed], fmt.Sprintf("and %d more", more))
	}
	return names
}
