package team

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/team/internal/worktree"
)

// The team's own steps. Policies name them, and logs hold their arguments and results.
const (
	toolSurvey   = "survey"
	toolPublish  = "publish"
	toolShell    = "shell" // the name of the roles' tool too, so that one rule judges both
	toolTakeGoal = "take_goal"
	toolPlan     = "plan"
	toolSprint   = "sprint"
	toolEvaluate = "evaluate"
	toolCommit   = "commit"
	toolSetAside = "set_aside"
)

type surveyArgs struct {
	TakeUp bool `json:"take_up,omitzero"`
}

// survey is the workspace as the routine finds it.
type survey struct {
	Directory string `json:"directory"`
	worktree.Status
	Records string   `json:"records"`          // the digest of the records
	Session string   `json:"session,omitzero"` // the session that wrote the records
	HasInit bool     `json:"has_init"`
	Earlier *earlier `json:"earlier,omitzero"`
}

type publishArgs struct {
	// Init is the text of init.sh, if there is none, so that a person who approves the step sees what is to be run.
	Init string `json:"init,omitzero"`
}

type published struct {
	Written []string `json:"written"`
	Records string   `json:"records"`
}

type shellArgs struct {
	Command string `json:"command"`
	For     string `json:"for"`
}

type planArgs struct {
	// Messages is how many of the user's messages the plan must cover.
	Messages int `json:"messages"`
}

type sprintArgs struct {
	Features []int  `json:"features,omitempty"`
	Mends    string `json:"mends,omitzero"`
	Context  string `json:"context"`
}

type evaluateArgs struct {
	Feature int `json:"feature"`
}

type commitArgs struct {
	Message     string `json:"message"`
	RecordsOnly bool   `json:"records_only,omitzero"`
}

type committed struct {
	Head string `json:"head"`
	// Obstacle is why the team's branch could not be delivered.
	Obstacle string `json:"obstacle,omitzero"`
	// Stale is set if nothing was committed, because the worktree has been made anew since it was checked.
	Stale bool `json:"stale,omitzero"`
}

type asideArgs struct {
	Message string `json:"message"`
}

type setAsideResult struct {
	Ref string `json:"ref"`
}

func (t *Team) tools() ([]runtime.Tool, error) {
	planner, generator, evaluator, err := t.roles()
	if err != nil {
		return nil, err
	}
	takeGoal := func(context.Context, runtime.Call, struct{}) (string, error) { return "It is one feature.", nil }
	checkTimeout := runtime.Timeout(named(t.usersFiles.Tools(), toolShell)[0].Def().Timeout.Duration() + timeToCheckOut)
	return []runtime.Tool{
		runtime.Func(toolSurvey, "Confirm the directory, and read the progress, the features and the recent commits", t.survey, runtime.Read),
		runtime.Func(toolPublish, "Write the feature list and the progress file from the log, and init.sh if there is none", t.publish, runtime.Idempotent),
		runtime.Func(toolShell, "Run a check", t.check, runtime.Idempotent, checkTimeout),
		runtime.Func(toolTakeGoal, "Take what was asked for as one feature", takeGoal, runtime.Read),
		runtime.ChildFunc(toolPlan, "Have the goal turned into features", planner, briefing(t, (*board).planBrief)),
		runtime.ChildFunc(toolSprint, "Have features built, or a check mended", generator, briefing(t, (*board).sprintBrief), runtime.Thread("context")),
		runtime.ChildFunc(toolEvaluate, "Have a feature judged", evaluator, briefing(t, (*board).evaluateBrief)),
		runtime.Func(toolCommit, "Commit the team's work, and deliver it to the user's branch", t.commit, runtime.Idempotent),
		runtime.Func(toolSetAside, "Move the team's uncommitted changes out of its worktree, to a git ref", t.setAside, runtime.Idempotent),
	}, nil
}

func briefing[Args any](t *Team, brief func(*board, *Config, Args) (runtime.Brief, error)) func(context.Context, runtime.Call, Args) (runtime.Brief, error) {
	return func(ctx context.Context, call runtime.Call, args Args) (runtime.Brief, error) {
		work, err := withBoard(ctx, t, call.Session, func(b *board) (runtime.Brief, error) { return brief(b, &t.config, args) })
		if err != nil {
			return work, err
		}
		tree, err := worktree.New(t.trees, call.Session)
		if err == nil {
			work.Worktree, err = tree.PlannedDir(ctx)
		}
		return work, err
	}
}

// timeToCheckOut is added to a check's own time, since the check may be the call that makes the worktree.
const timeToCheckOut = 5 * time.Minute

// maxNamed bounds a list of files or features in a result or a brief.
const maxNamed = 50

// survey reports the state of the workspace. It counts as a read because it changes nothing of the user's, although it
// merges the user's commits into the worktree.
func (t *Team) survey(ctx context.Context, call runtime.Call, args surveyArgs) (found survey, err error) {
	if _, err := os.Stat(t.trees.Workspace); err != nil {
		return found, err
	}
	at, err := t.enter(ctx, call.Session, false)
	if err != nil {
		return found, err
	}
	if found.Status, err = t.status(ctx, call.Session, at); err != nil {
		return found, err
	}
	for _, names := range []*[]string{&found.Lent, &found.NotCopied, &found.SetUp, &found.LeftOut, &found.Unseen} {
		*names = truncated(*names)
	}
	onDisk, err := readRecords(at.dir)
	found.Directory, found.Records, found.HasInit = at.dir, onDisk.digest(), hasInit(at.dir)
	if found.Session = onDisk.line(sessionPrefix); !args.TakeUp { // what cannot be read is written again
		return found, nil
	} else if err == nil {
		found.Earlier, err = readEarlier(at.dir, onDisk)
	}
	return found, err
}

func (t *Team) status(ctx context.Context, session string, at place) (worktree.Status, error) {
	if !at.own {
		return at.tree.CheckoutStatus(ctx)
	}
	moment, err := withBoard(ctx, t, session, func(b *board) (worktree.Situation, error) {
		return worktree.Situation{Resumed: b.ended, Working: b.hasUncommitted()}, nil
	})
	if err == nil {
		err = at.tree.MergeUserChanges(ctx, moment)
	}
	if err != nil {
		return worktree.Status{}, err
	}
	return at.tree.Status(ctx)
}

func hasInit(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, initFile))
	return err == nil
}

func (t *Team) publish(ctx context.Context, call runtime.Call, args publishArgs) (published, error) {
	at, err := t.enter(ctx, call.Session, true)
	if err != nil {
		return published{}, err
	}
	r, err := withBoard(ctx, t, call.Session, func(b *board) (records, error) { return b.records(), nil })
	if err != nil {
		return published{}, err
	}
	p, texts := published{[]string{listFile, progressFile}, r.digest()}, []string{r.list, r.progress}
	if !hasInit(at.dir) {
		p.Written, texts = append(p.Written, initFile), append(texts, cmp.Or(args.Init, emptyInit))
	}
	for i, name := range p.Written {
		err = errors.Join(err, at.tree.Write(name, texts[i], modeOf(name)))
	}
	return p, err
}

func modeOf(name string) os.FileMode {
	if name == initFile {
		return 0o755
	}
	return 0o644
}

// The result of a check begins with one of these. A failed check is a result and not an error, because an error after a
// crash would leave the call in doubt.
const checkPassed, checkFailed = "It passed.", "It failed: "

// check runs a check. It keeps the files that init.sh sets up, and undoes the changes of any other check.
func (t *Team) check(ctx context.Context, call runtime.Call, args shellArgs) (string, error) {
	at, err := t.enter(ctx, call.Session, true)
	if err != nil {
		return "", err
	}
	var (
		failed  error
		changes worktree.Undone
	)
	run := func() { failed = at.files.CheckFor(ctx, call, args.Command) }
	if args.For == smokeCheck {
		err = at.tree.SetUp(ctx, run)
	} else {
		changes, err = at.tree.Try(ctx, run)
	}
	result := checkPassed
	if failed != nil {
		result = checkFailed + failed.Error()
	}
	return result + prefixed("\n", noteOf(changes)), cmp.Or(ctx.Err(), err)
}

func (t *Team) commit(ctx context.Context, call runtime.Call, args commitArgs) (c committed, err error) {
	at, err := t.enter(ctx, call.Session, true)
	if err != nil {
		return c, err
	}
	checked, err := withBoard(ctx, t, call.Session, func(b *board) (string, error) { return b.found.Stamp, nil })
	if err != nil {
		return c, err
	}
	if checked != "" && checked != at.tree.Stamp() { // with no stamp, the checks ran in the user's workspace
		return committed{Stale: true}, nil
	}
	own := []string{listFile, progressFile, initFile}
	if c.Head, err = at.tree.Commit(ctx, call.Key, args.Message, own, args.RecordsOnly); err != nil {
		return c, err
	}
	if err := at.tree.Deliver(ctx); err != nil {
		c.Obstacle = err.Error()
	}
	return c, nil
}

func (t *Team) setAside(ctx context.Context, call runtime.Call, args asideArgs) (setAsideResult, error) {
	at, err := t.enter(ctx, call.Session, true)
	if err != nil {
		return setAsideResult{}, err
	}
	ref, err := at.tree.SetAside(ctx, call.Key, args.Message)
	return setAsideResult{ref}, err
}
