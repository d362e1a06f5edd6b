package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/totals"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/control"
)

// How many lines of each text are shown.
const (
	linesInSession = 3
	linesInTurn    = 20
)

type showFlags struct {
	turn                int
	full                bool
	context, checkpoint bool
}

func (a *app) showCommand() *cobra.Command {
	var f showFlags
	cmd := &cobra.Command{
		Use:     "show ID [SOURCE...]",
		Short:   "Show a session, turn by turn",
		Example: "  agentlog show 7f3a\n  agentlog show 7f3a ~/.claude/projects --turn 12\n  agentlog show 7f3a --context",
		Args:    needs(anID),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("turn") && f.turn < 1 {
				return usageError(cmd, fmt.Errorf("turns count from 1, not %d", f.turn))
			}
			if _, err := os.Stat(args[0]); err == nil && len(args) == 1 && filepath.Base(args[0]) != args[0] {
				return fmt.Errorf("show takes an id before the file; agentlog list %s gives the ids", args[0])
			}
			return a.show(cmd.Context(), args[0], args[1:], f)
		},
	}
	cmd.Flags().IntVar(&f.turn, "turn", 0, "show only turn `N`, and the user message before it")
	cmd.Flags().BoolVar(&f.full, "full", false, "do not shorten texts")
	cmd.Flags().BoolVar(&f.context, "context", false, "list what the model is shown next, or was shown in --turn")
	cmd.Flags().BoolVar(&f.checkpoint, "checkpoint", false, "show the goal, the progress and what is open: now, or after --turn")
	cmd.MarkFlagsMutuallyExclusive("context", "checkpoint")
	return cmd
}

// reached reports whether a state is the one that is asked for, so that reading can stop.
func (f showFlags) reached(s *fold.State) bool {
	if f.context {
		return s.Turn() == f.turn && s.Phase() == fold.PhaseReplied && s.Errand() == nil
	}
	return f.checkpoint && f.turn > 0 && s.Counts().Turns == f.turn && s.Phase() == fold.PhaseIdle
}

func (a *app) showState(s *fold.State, f showFlags) error {
	switch {
	case f.turn > 0 && !f.reached(s) && (f.checkpoint || s.Turn() != f.turn):
		return fmt.Errorf("session %s has no finished turn %d: it has %d", s.Session(), f.turn, s.Turn()-1)
	case f.checkpoint:
		return output(a, control.CheckpointOf(s), func() *screen.Page { return view.Checkpoint(s) })
	}
	doc := view.ContextOf(s)
	return output(a, doc, func() *screen.Page { return view.Context(doc, f.full) })
}

func (a *app) show(ctx context.Context, id string, paths []string, f showFlags) error {
	set, err := a.sources(ctx, paths, "searching")
	if err != nil {
		return err
	}
	set.Filter.Sessions, set.Copies = []string{id}, source.FullestCopy
	var (
		state  *fold.State
		steps  []view.Step
		file   string
		damage error
	)
	notes, err := source.Each(ctx, set, func(r *source.Recording) error {
		file = r.Source
		state, steps, damage = readSteps(ctx, r, f.reached)
		return source.ErrStop
	})
	if err := a.tell(source.Notes{Warnings: notes.Warnings}, 0, err); err != nil || state == nil {
		return cmp.Or(err, fmt.Errorf("%q: %w", id, eventlog.ErrNotFound))
	}
	if damage != nil {
		damage = source.Note{File: file, Err: damage}
	}
	if f.context || f.checkpoint {
		return cmp.Or(damage, a.showState(state, f))
	}
	var rows tally.Fold
	for _, step := range steps {
		rows.Apply(step.Event)
	}
	lines := linesInSession
	if f.turn > 0 {
		steps, lines = stepsOfTurn(steps, f.turn), linesInTurn
		if len(steps) == 0 {
			return cmp.Or(damage, fmt.Errorf("session %s has no turn %d: it has %d", state.Session(), f.turn, state.Counts().Turns))
		}
	}
	if f.full {
		lines = 0
	}
	tree, err := treeOf(ctx, set, &tally.Session{Summary: (*projector.State)(state).Summary(), Rows: rows.Rows})
	page := func() *screen.Page { return view.Show(state, tree, file, steps, lines) }
	return cmp.Or(output(a, view.ShowOf(state, tree, file, steps), page), damage, err)
}

// treeOf finds a session's relatives in the set, as far as they can be read.
func treeOf(ctx context.Context, set *source.Set, top *tally.Session) (*projector.Tree, error) {
	tree, imported := &projector.Tree{Top: top.Summary}, top.Summary.Format != ""
	found, err := relatives(ctx, set, &tree.Top)
	byID := map[string]*tally.Session{tree.Top.Session: top}
	var all []projector.Summary
	for _, s := range found {
		if id := s.Summary.Session; byID[id] == nil { // several sources may have one session
			byID[id], tree.Below = s, append(tree.Below, s.Summary)
		}
		if s.Summary.Format != "" || s.Summary.Session == tree.Top.Parent {
			all = append(all, s.Summary)
		}
	}
	if imported {
		tree = projector.ImportedTree(tree.Top, all)
	}
	tally.SettleTree(tree, func(sum projector.Summary) *tally.Session { return byID[sum.Session] })
	return tree, err
}

// relatives are a session's descendants, or for an imported one, all the sessions, since any may name it as its parent.
// Each is its fullest copy.
func relatives(ctx context.Context, set *source.Set, top *projector.Summary) ([]*tally.Session, error) {
	set.Filter, set.Copies, set.Progress = source.Filter{}, source.AllCopies, nil
	if top.Format == "" && len(top.Children) == 0 {
		return nil, nil
	} else if top.Format == "" {
		set.Filter = source.Filter{Sessions: []string{top.Session}, Descendants: true}
	}
	found, notes, err := totals.Settled(ctx, set, 0)
	if i := slices.IndexFunc(notes.Broken, func(n source.Note) bool { return isUnreadable(n) }); err == nil && i >= 0 && top.Format == "" {
		err = notes.Broken[i]
	}
	counted := map[string]bool{}
	for _, s := range found {
		counted[s.Summary.Session] = counted[s.Summary.Session] || !s.Repeat
	}
	return slices.DeleteFunc(found, func(s *tally.Session) bool { return s.Repeat && counted[s.Summary.Session] }), err
}

// readSteps returns what is whole of a session, with the damage that ended it, if any.
func readSteps(ctx context.Context, r *source.Recording, enough func(*fold.State) bool) (s *fold.State, steps []view.Step, err error) {
	s = fold.New(r.ID)
	for record, err := range r.Records(ctx) {
		step := view.Step{Record: record, Turn: s.Turn()}
		if err == nil {
			step.Event, err = record.Decode()
		}
		if err == nil {
			err = s.Apply(step.Event)
		}
		if err != nil {
			return s, steps, err
		}
		if _, ends := step.Body.(*eventlog.Ended); ends && len(steps) > 0 {
			step.Turn = steps[len(steps)-1].Turn
		}
		steps = append(steps, step)
		if enough(s) {
			return s, steps, nil
		}
	}
	return s, steps, r.ReadMark(ctx, (*projector.State)(s))
}

// stepsOfTurn begins with the latest user message, since rules so often turn on it.
func stepsOfTurn(steps []view.Step, turn int) []view.Step {
	isMessage := func(s view.Step) bool {
		_, ok := s.Body.(*eventlog.UserSpoke)
		return ok
	}
	var message, inTurn []view.Step
	for _, step := range steps {
		if step.Turn == turn {
			inTurn = append(inTurn, step)
		} else if step.Turn < turn && isMessage(step) {
			message = []view.Step{step}
		}
	}
	if len(inTurn) == 0 || slices.ContainsFunc(inTurn, isMessage) {
		return inTurn
	}
	return append(message, inTurn...)
}
