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
	"github.com/agentlog/agentlog/runtime/team/internal/worktree"
)

var (
	readingTools = []string{"read_file", "list_files", "search"}
	editingTools = []string{"write_file", "edit_file"}
)

func named(tools []runtime.Tool, names ...string) []runtime.Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t runtime.Tool) bool { return !slices.Contains(names, t.Def().Name) })
}

func (t *Team) roles() (planner, generator, evaluator *runtime.Agent, err error) {
	c, all := &t.config, t.workspaceTools()
	reading := named(all, readingTools...)
	if len(named(slices.Concat(c.Planner.Tools, c.Evaluator.Tools), editingTools...)) > 0 {
		return nil, nil, nil, eventlog.Invalid(errors.New("only the generator may have the editing tools"))
	}
	planner = t.role(c.Planner, "planner", plannerPrompt, undone, append(slices.Clip(reading), t.planTool()))
	generator = t.role(c.Generator, "generator", generatorPrompt, kept, all)
	evaluator = t.role(c.Evaluator, "evaluator", evaluatorPrompt, undone,
		slices.Concat(reading, named(all, toolShell), []runtime.Tool{t.verdictTool()}))
	if c.NoPlanner { // it is never asked, and so needs no model of its own
		planner.Model = cmp.Or(planner.Model, generator.Model)
	}
	return planner, generator, evaluator, nil
}

// workspaceTools run in the site of the team whose role calls them.
func (t *Team) workspaceTools() []runtime.Tool {
	tools := t.usersFiles.Tools()
	for i, tool := range tools {
		tools[i] = tool.Delegate(func(ctx context.Context, call runtime.Call) (runtime.Tool, error) {
			at, entered := ctx.Value(placeKey{}).(place)
			if !entered { // the call is only being validated
				var err error
				if at, err = t.enterAsRole(ctx, call, false); err != nil {
					return tool, err
				}
			}
			return at.files.Tools()[i], nil
		})
	}
	return tools
}

// changeRule says whether the changes that a role's calls make are kept or undone.
type changeRule int

const (
	kept changeRule = iota
	undone
)

func (t *Team) role(agent runtime.Agent, name, prompt string, changes changeRule, tools []runtime.Tool) *runtime.Agent {
	agent.Name, agent.Model, agent.Prompt = cmp.Or(agent.Name, name), cmp.Or(agent.Model, t.config.Model), prompt+prefixed("\n\n", agent.Prompt)
	agent.Tools = slices.Concat(tools, agent.Tools)
	for i, tool := range agent.Tools {
		agent.Tools[i] = t.onSite(tool, changes)
	}
	own := agent.Hooks.BeforeTool
	agent.Hooks.BeforeTool = func(ctx context.Context, call runtime.Call) error {
		if err := guard(call); err != nil || own == nil {
			return err
		}
		return own(ctx, call)
	}
	return &agent
}

// roleArgs are what the team reads of a role's call.
type roleArgs struct {
	Command string `json:"command"`
	Path    string `json:"path"`
}

func argsOf(args string) (read roleArgs) {
	_ = json.Unmarshal([]byte(args), &read) // a user's own tool may take any arguments
	return read
}

func guard(call runtime.Call) error {
	if call.Tool != toolShell {
		return nil
	}
	return leavesGitAlone(argsOf(call.Args).Command)
}

// onSite wraps a tool so that the team's site is ready for each call. It tells the model of any changes that were
// undone.
func (t *Team) onSite(tool runtime.Tool, changes changeRule) runtime.Tool {
	writes := tool.Def().Effect != eventlog.EffectRead
	return tool.Around(func(ctx context.Context, call runtime.Call, run toolRun) (eventlog.Content, error) {
		at, err := t.enterAsRole(ctx, call, writes)
		if err != nil {
			return nil, fmt.Errorf("the call was not run: %w", err)
		}
		ctx = context.WithValue(ctx, placeKey{}, at)
		switch {
		case writes && changes == undone:
			return try(ctx, at.tree, run)
		case slices.Contains(editingTools, call.Tool):
			return edit(ctx, at.tree, argsOf(call.Args).Path, run)
		}
		return run(ctx)
	})
}

// toolRun runs the wrapped tool.
type toolRun = func(context.Context) (eventlog.Content, error)

func edit(ctx context.Context, tree *worktree.Worktree, name string, run toolRun) (eventlog.Content, error) {
	result, err := run(ctx)
	if err != nil {
		return nil, err
	}
	if unseen, err := tree.Edited(ctx, name); err != nil {
		result = append(result, eventlog.Text(fmt.Sprintf("\n[%s %v]", untracked, err))...)
	} else if unseen {
		result = append(result, eventlog.Text("\n[git does not see this file, so no change to it is committed.]")...)
	}
	return result, nil
}

func try(ctx context.Context, tree *worktree.Worktree, run toolRun) (result eventlog.Content, failed error) {
	ran := false
	changes, err := tree.Try(ctx, func() {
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
}

// A command whose result has one of these notes cannot be the evidence for a pass.
const (
	reverted  = "The call changed these files of the project, which have been put back:"
	untracked = "The call ran, but its changes could not be sorted out:"
)

func noteOf(changes worktree.Undone) string {
	var p page
	note := func(text string, names []string) {
		if len(names) > 0 {
			p.line("[%s %s]", text, strings.Join(truncated(names), ", "))
		}
	}
	note("The call made these files, which have been removed:", changes.Removed)
	note(reverted, changes.Reverted)
	return p.text()
}

func truncated(names []string) []string {
	if more := len(names) - maxNamed; more > 0 {
		return append(names[:maxNamed:maxNamed], fmt.Sprintf("and %d more", more))
	}
	return names
}
