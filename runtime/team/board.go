package team

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/fold"
)

// Feature is one part of a goal that can be built and checked by itself.
type Feature struct {
	// Number counts from 1, in the order of the list.
	Number      int      `json:"number"`
	Description string   `json:"description"`
	Criteria    []string `json:"criteria"`
	// Passes is the latest verdict. Before the first one, it is what the workspace's feature list said.
	Passes bool `json:"passes"`
	// Verified is set if an evaluator of this team has passed it, and its check has not failed since. Only then is it done.
	Verified bool `json:"verified"`
	// Sprints counts the sprints that have worked on the feature.
	Sprints int `json:"sprints"`
	// Evaluator is the session that gave the latest verdict, Check the command behind that, and Feedback what it said.
	Evaluator string `json:"evaluator"`
	Check     string `json:"check"`
	Feedback  string `json:"feedback"`
}

// The smoke check and the goal check get sprints as features do, but a command alone decides whether they pass.
const (
	smokeCheck = "smoke check"
	goalCheck  = "goal check"
)

// item is something that a sprint can work on: a feature, or one of the two checks, which have no Number.
type item struct {
	Feature
	entry jsontext.Value // its entry in the feature list

	// passedInCommit is set once the item has passed in a commit. From then on, a failure means that later work broke it.
	passedInCommit bool
	// uncommitted is set while a sprint's work on the item is uncommitted. awaitsVerdict is set until that work has a verdict.
	uncommitted, awaitsVerdict bool
	// regressed is set if uncommitted work has broken it.
	regressed bool
	// tries counts the item's sprints since the team last made progress. evaluations counts its evaluations since its last
	// sprint.
	tries, evaluations int

	checkedAt       int    // the version of the workspace on which its check last ran
	proof           uint64 // the event that holds that run, or the verdict
	failure         string // the output of that run, if it failed
	generatorReport string // what the generator said of its work
	whySetAside     string // why its work was set aside
	lastBy          string // the child that last worked on it or judged it
}

// board is a team's state. It is a fold of the team's own session, and reads no Config.
type board struct {
	state *fold.State
	turn  []fold.Call // the calls of a turn that has just ended

	// userMessages are the user's messages. planned counts those that a plan covers, and committed those whose plan is
	// committed.
	userMessages       []string
	planned, committed int
	planTries          int

	adopted        bool
	adoptedRecords string         // the digest of the earlier work's records
	listIsPlan     bool           // the earlier list names no goal and has work left, so it is used as the plan
	list           jsontext.Value // the workspace's list, kept for its fields other than the features
	notes          string         // another tool's notes on earlier work
	features       []*item
	init           string
	smokeCommand   string // the planner's command
	smoke, goal    item

	// version counts the changes to the worktree. After each change, every item that passed is checked again.
	version int
	found   survey
	// surveyed and smoked report whether the survey and the smoke check have run since the last child.
	surveyed, smoked bool
	surveyProof      uint64
	recorded         string // the digest of the records as they were last committed

	context       int         // the number of the generator's latest context
	contextFailed bool        // that context ended in a failure, and cannot be reused
	unfinished    *sprintArgs // a sprint that the team's own stop cut short
	lastChild     string

	setAsideRefs []string
	// refusals counts the deliveries in a row that have failed, and obstacle is why the last one did.
	refusals int
	obstacle string
	// ended is set from the time the session ends until its next survey.
	ended bool
	// halt is why the team cannot go on until it is resumed.
	halt string
}

func newBoard(session string) *board {
	b := &board{state: fold.New(session), version: 1}
	b.smoke.Description, b.goal.Description = smokeCheck, goalCheck
	return b
}

func (b *board) items() []*item { return append(slices.Clip(b.features), &b.smoke, &b.goal) }

// feature returns the feature with a number, or nil.
func (b *board) feature(number int) *item {
	if number < 1 || number > len(b.features) {
		return nil
	}
	return b.features[number-1]
}

func (b *board) add(f Feature, entry jsontext.Value) {
	f.Number = len(b.features) + 1
	b.features = append(b.features, &item{Feature: f, entry: entry, passedInCommit: f.Passes})
	b.smoke.passedInCommit = b.smoke.passedInCommit || f.Passes
}

// subjects are what a sprint works on.
func (b *board) subjects(s *sprintArgs) (items []*item) {
	for _, it := range b.items() {
		if slices.Contains(s.Features, it.Number) && it.Number > 0 || it.Number == 0 && it.Description == s.Mends {
			items = append(items, it)
		}
	}
	return items
}

func where(items []*item, holds func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !holds(it) })
}

func first(items []*item, holds func(*item) bool) *item {
	if i := slices.IndexFunc(items, holds); i >= 0 {
		return items[i]
	}
	return nil
}

func uncommitted(it *item) bool { return it.uncommitted }
func verified(it *item) bool    { return it.Verified }
func accepted(it *item) bool    { return it.uncommitted && it.Verified }
func newlyBuilt(it *item) bool  { return it.Number > 0 && it.Verified && !it.passedInCommit }
func failing(it *item) bool     { return !it.Passes }

// hasUncommitted reports whether the worktree holds work that is not committed.
func (b *board) hasUncommitted() bool { return slices.ContainsFunc(b.items(), uncommitted) }

func (b *board) allVerified() bool {
	return len(b.features) > 0 && len(where(b.features, verified)) == len(b.features)
}

// changed notes a change to the worktree, so that the routine runs again and checks every item that passed.
func (b *board) changed() {
	b.version++
	b.surveyed, b.smoked = false, false
	for _, it := range b.features {
		it.evaluations = 0
	}
}
