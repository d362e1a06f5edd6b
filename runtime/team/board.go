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
	// Passes is the latest verdict, or until there is one, what the workspace's list said.
	Passes bool `json:"passes"`
	// Verified is set if an evaluator of this team has passed it, and its check has not failed since. Only then is it done.
	Verified bool `json:"verified"`
	// Sprints counts those that have worked on it.
	Sprints int `json:"sprints"`
	// Evaluator is the session that gave the latest verdict, Check the command behind that, and Feedback what it said.
	Evaluator string `json:"evaluator"`
	Check     string `json:"check"`
	Feedback  string `json:"feedback"`
}

// The two things that are worked on as features are, but pass or fail by a command alone.
const (
	smokeCheck = "smoke check"
	goalCheck  = "goal check"
)

// item is a feature, or with no Number, one of the two checks.
type item struct {
	Feature
	entry jsontext.Value // in the list

	// kept is set once it has passed in a commit. From then on, to fail is to be broken.
	kept bool
	// worked is set while a sprint's work on it is uncommitted, and claimed until that work has a verdict.
	worked, claimed bool
	// regressed is set if uncommitted work has broken it.
	regressed bool
	// tries counts its sprints since the team last got further, and looks its evaluations since the last sprint.
	tries, looks int

	checkedAt int    // the version of the workspace on which its check last ran
	proof     uint64 // the event that holds that run, or the verdict
	failure   string // the output of that run, if it failed
	account   string // the generator's own
	lesson    string // why its work was set aside
	lastBy    string // the child that last worked on it or judged it
}

// board is where a team stands. It is a fold of the team's own session, and reads no Config.
type board struct {
	state *fold.State
	turn  []fold.Call // those of a turn that has just ended

	// asks are the user's messages, of which so many have been planned, and so many have had their plan committed.
	asks               []string
	planned, committed int
	planTries          int

	takenUp      bool
	takenRecords string         // the digest of the records that were taken up
	listStands   bool           // it names no goal, and has work left
	list         jsontext.Value // as the workspace had it, for what it holds besides the features
	notes        string         // another tool's account of earlier work
	features     []*item
	init         string
	smokeBy      string // the planner's command
	smoke, goal  item

	// version counts the changes to the worktree, after each of which all that passed is checked again.
	version int
	found   survey
	// surveyed and smoked are the steps of the routine that have been taken since the last child.
	surveyed, smoked bool
	surveyProof      uint64
	recorded         string // the digest of the records as they were last committed

	context    int         // the generator's latest
	worn       bool        // that stopped short, and cannot go on
	unfinished *sprintArgs // a sprint that the team's own stop cut short
	lastChild  string

	asides []string
	// refusals counts the deliveries in a row that have failed, and obstacle is why the last one did.
	refusals int
	obstacle string
	// rested is set from an end of the session to its next survey.
	rested bool
	// halt is why the team cannot go on until it is resumed.
	halt string
}

func newBoard(session string) *board {
	b := &board{state: fold.New(session), version: 1}
	b.smoke.Description, b.goal.Description = smokeCheck, goalCheck
	return b
}

func (b *board) items() []*item { return append(slices.Clip(b.features), &b.smoke, &b.goal) }

// feature is nil for a number that there is none of.
func (b *board) feature(number int) *item {
	if number < 1 || number > len(b.features) {
		return nil
	}
	return b.features[number-1]
}

func (b *board) add(f Feature, entry jsontext.Value) {
	f.Number = len(b.features) + 1
	b.features = append(b.features, &item{Feature: f, entry: entry, kept: f.Passes})
	b.smoke.kept = b.smoke.kept || f.Passes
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

func worked(it *item) bool     { return it.worked }
func verified(it *item) bool   { return it.Verified }
func accepted(it *item) bool   { return it.worked && it.Verified }
func newlyBuilt(it *item) bool { return it.Number > 0 && it.Verified && !it.kept }
func failing(it *item) bool    { return !it.Passes }

// open reports whether the worktree holds work that is not committed.
func (b *board) open() bool { return slices.ContainsFunc(b.items(), worked) }

func (b *board) allVerified() bool {
	return len(b.features) > 0 && len(where(b.features, verified)) == len(b.features)
}

// changed has the routine begin again, and check all that passed.
func (b *board) changed() {
	b.version++
	b.surveyed, b.smoked = false, false
	for _, it := range b.features {
		it.looks = 0
	}
}
