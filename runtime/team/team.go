// Package team carries a task that is too large for one context across many sessions, in a git worktree of its own.
//
// A planner turns the goal into features. A generator builds one feature in each sprint, in a clean context. An
// evaluator checks the feature by running commands, and only its verdict makes the feature pass or fail. The three
// roles are children of one session, whose model is a [runtime.Program]: it folds the session's log into a board
// (board.go, fold.go) and asks for the next step as a tool call (next.go, tools.go). So the policy, approvals, budgets,
// recovery and replay of any agent also apply to a team. docs/long-tasks.md is the manual.
package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/storage/lease"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/team/internal/worktree"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

// Config says what a team works with. Workspace, Policy and a model for each role are required.
type Config struct {
	// Workspace is the user's folder. The team works in a git worktree of its own, and delivers each accepted commit
	// here. If no git repository has the folder, one is made there.
	Workspace string
	// Policy holds for the whole team: its own steps, and every call and turn of its roles.
	Policy *policy.Policy
	// Model is used by each role that has no model of its own.
	Model runtime.Model
	// A role's Prompt and Tools are added to those that the team gives it; see [Dir]. Its Policy can only narrow the team's.
	Planner, Generator, Evaluator runtime.Agent

	// Smoke takes the place of the planner's smoke check. GoalCheck must succeed, once all features pass, for the goal to be met.
	Smoke, GoalCheck string
	// Attempts is how many sprints a feature gets. Zero means 3.
	Attempts int

	// NoPlanner treats the goal as one feature, unless the workspace has a feature list. NoSprints gives the generator
	// all open features at once. NoResets keeps the generator in one context. The evaluator cannot be turned off.
	NoPlanner, NoSprints, NoResets bool

	// Protect, Secrets and ShellTimeout are the options of package workspace with those names. Protected files are also
	// never committed.
	Protect, Secrets []string
	ShellTimeout     time.Duration
	// WorkspaceOptions are any further options for the tools of the roles and for the team's checks.
	WorkspaceOptions []workspace.Option
}

const (
	usualAttempts = 3
	maxAttempts   = 100
)

// Team is a planner, a generator and an evaluator in one workspace. Give it one session at a time.
type Team struct {
	config Config
	log    eventlog.Log
	agent  runtime.Agent

	trees      worktree.Config
	usersFiles *workspace.Workspace // only ever read

	entering sync.Mutex
	site     site // of the session that made the latest call

	mu    sync.Mutex
	board *board // of the session that was last asked about
}

// Open checks the configuration and returns a team. It changes no file. The team's runtime must be opened on the same
// log, and the caller closes the team after that runtime.
func Open(log eventlog.Log, config Config) (_ *Team, err error) {
	config.Attempts = cmp.Or(config.Attempts, usualAttempts)
	if config.Attempts < 1 || config.Attempts > maxAttempts {
		return nil, eventlog.Invalid(fmt.Errorf("team: the attempts must be from 1 to %d, not %d", maxAttempts, config.Attempts))
	}
	t := &Team{config: config, log: log}
	if err := t.openWorkspace(); err != nil {
		return nil, fmt.Errorf("team: %w", err)
	}
	t.agent = runtime.Agent{Name: "team", Model: runtime.Program("team", t.step), Policy: config.Policy, CheckGoal: t.checkGoal, Revisions: -1}
	if t.agent.Tools, err = t.tools(); err != nil {
		return nil, errors.Join(fmt.Errorf("team: %w", err), t.Close())
	}
	return t, nil
}

func (t *Team) openWorkspace() (err error) {
	for _, program := range []string{"bash", "git"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not installed", program)
		}
	}
	c, protected := &t.config, slices.Clone(t.config.Protect)
	if leases := lease.Of(t.log); leases != nil {
		protected = append(protected, leases.LogPath())
	}
	t.trees = worktree.Config{Workspace: realpath.Of(c.Workspace), Secrets: c.Secrets, Records: []string{listFile, progressFile}}
	for _, path := range protected {
		if path != "" { // for a link, hide both the link and its target
			itself := filepath.Join(realpath.Of(filepath.Dir(path)), filepath.Base(path))
			t.trees.Hidden = append(t.trees.Hidden, itself, realpath.Of(path))
		}
	}
	t.usersFiles, err = t.openFiles(c.Workspace)
	return err
}

// Agent is what to give [runtime.Open]. A session's first message is the goal, and each later one adds to it.
// It ends with [eventlog.StopGoalMet] or [eventlog.StopGoalUnmet]. The caller may change its Name, Hooks and Recipe.
func (t *Team) Agent() runtime.Agent { return t.agent }

// Close releases the workspace.
func (t *Team) Close() error {
	t.entering.Lock()
	defer t.entering.Unlock()
	return errors.Join(t.site.close(), t.usersFiles.Close())
}

// withBoard brings a session's board up to date with the log, and calls use with it.
func withBoard[T any](ctx context.Context, t *Team, session string, use func(*board) (T, error)) (none T, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.board == nil || t.board.state.Session() != session {
		t.board = newBoard(session)
	}
	if err := t.board.catchUp(ctx, t.log); err != nil {
		t.board = nil
		return none, err
	}
	return use(t.board)
}

func (t *Team) step(ctx context.Context, request runtime.Request) (eventlog.Content, error) {
	return withBoard(ctx, t, request.Session, func(b *board) (eventlog.Content, error) {
		next := b.next(&t.config)
		if next.calls == nil {
			return eventlog.Text(cmp.Or(b.report(), "Nothing has been planned.")), nil
		}
		return next.calls, nil
	})
}

func (t *Team) checkGoal(ctx context.Context, task runtime.Task) error {
	finished := false
	unmet, err := withBoard(ctx, t, task.Session, func(b *board) (string, error) {
		next := b.next(&t.config)
		switch finished = next.calls == nil && !b.hasUncommitted(); {
		case next.calls != nil:
			return "A message has come meanwhile.", nil
		case next.unmet != "":
			return next.unmet + prefixed("\n", b.report()), nil
		}
		return "", nil
	})
	if finished {
		t.tidy(ctx, task.Session)
	}
	if err == nil && unmet != "" {
		return errors.New(unmet)
	}
	return err
}

// tidy removes a session's worktree and branch if all of its work has been delivered. If that fails, it is tried again
// when the session next ends, and the goal still counts as met.
func (t *Team) tidy(ctx context.Context, session string) {
	if at, err := t.enter(ctx, session, false); err == nil && at.own {
		_ = at.tree.RemoveIfDelivered(ctx)
	}
}

// Features folds a team's session into its feature list.
func Features(ctx context.Context, log eventlog.Log, session string) (features []Feature, err error) {
	b := newBoard(session)
	err = b.catchUp(ctx, log)
	for _, f := range b.features {
		features = append(features, f.Feature)
	}
	return features, err
}
