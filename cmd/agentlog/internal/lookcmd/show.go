package lookcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// How many lines of each text are shown.
const (
	linesInSession = 3
	linesInTurn    = 20
)

type showCommand struct {
	env                 *cli.Env
	turn                int
	full                bool
	context, checkpoint bool
}

func newShowCommand(env *cli.Env) *cobra.Command {
	c := &showCommand{env: env}
	cmd := &cobra.Command{
		Use:     "show ID [SOURCE...]",
		Short:   "Show a session, turn by turn",
		Example: "  agentlog show 7f3a\n  agentlog show 7f3a ~/.claude/projects --turn 12\n  agentlog show 7f3a --context",
		Args:    cli.NeedsArgs(cli.SessionArg),
		PreRun:  env.KeepPrivate,
		RunE:    c.run,
	}
	cmd.Flags().IntVar(&c.turn, "turn", 0, "show only turn `N`, and the user message before it")
	cmd.Flags().BoolVar(&c.full, "full", false, "do not shorten texts")
	cmd.Flags().BoolVar(&c.context, "context", false, "list what the model is shown next, or was shown in --turn")
	cmd.Flags().BoolVar(&c.checkpoint, "checkpoint", false, "show the goal, the progress and what is open: now, or after --turn")
	cmd.MarkFlagsMutuallyExclusive("context", "checkpoint")
	return cmd
}

func (c *showCommand) run(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("turn") && c.turn < 1 {
		return cli.UsageError(cmd, fmt.Errorf("turns count from 1, not %d", c.turn))
	}
	if _, err := os.Stat(args[0]); err == nil && len(args) == 1 && filepath.Base(args[0]) != args[0] {
		return fmt.Errorf("show takes an id before the file; agentlog list %s gives the ids", args[0])
	}
	return c.show(cmd.Context(), args[0], args[1:])
}

func (c *showCommand) show(ctx context.Context, id string, paths []string) error {
	set, err := c.env.Sources.Open(ctx, paths, cli.Filter{}, "searching")
	if err != nil {
		return err
	}
	set.Filter.Sessions, set.Copies = []string{id}, source.FullestCopy
	var (
		state  *fold.State
		steps  []sessionview.Step
		file   string
		damage error
	)
	notes, err := source.Each(ctx, set, func(r *source.Recording) error {
		file = r.Source
		state, steps, damage = readSteps(ctx, r, c.reached)
		return source.ErrStop
	})
	if err := c.env.Sources.Finish(source.Notes{Warnings: notes.Warnings}, 0, err); err != nil || state == nil {
		return cmp.Or(err, fmt.Errorf("%q: %w", id, eventlog.ErrNotFound))
	}
	if damage != nil {
		damage = source.Note{File: file, Err: damage}
	}
	if c.context || c.checkpoint {
		return cmp.Or(damage, c.showState(state))
	}
	var rows tally.Fold
	for _, step := range steps {
		rows.Apply(step.Event)
	}
	lines := linesInSession
	if c.turn > 0 {
		steps, lines = stepsOfTurn(steps, c.turn), linesInTurn
		if len(steps) == 0 {
			return cmp.Or(damage, fmt.Errorf("session %s has no turn %d: it has %d", state.Session(), c.turn, state.Counts().Turns))
		}
	}
	if c.full {
		lines = 0
	}
	tree, err := treeOf(ctx, set, &tally.Session{Summary: (*projector.State)(state).Summary(), Rows: rows.Rows})
	page := func() *screen.Page { return sessionview.Show(state, tree, file, steps, lines) }
	return cmp.Or(cli.Print(c.env, sessionview.ShowOf(state, tree, file, steps), page), damage, err)
}

// reached reports whether s is the state that --context or --checkpoint asks for, so that reading can stop.
func (c *showCommand) reached(s *fold.State) bool {
	if c.context {
		return s.Turn() == c.turn && s.Phase() == fold.PhaseReplied && s.AuxCall() == nil
	}
	return c.checkpoint && c.turn > 0 && s.Counts().Turns == c.turn && s.Phase() == fold.PhaseIdle
}

// showState prints the context or the checkpoint.
func (c *showCommand) showState(s *fold.State) error {
	switch {
	case c.turn > 0 && !c.reached(s) && (c.checkpoint || s.Turn() != c.turn):
		return fmt.Errorf("session %s has no finished turn %d: it has %d", s.Session(), c.turn, s.Turn()-1)
	case c.checkpoint:
		return cli.Print(c.env, document.CheckpointOf((*projector.State)(s)), func() *screen.Page { return sessionview.Checkpoint(s) })
	}
	doc := sessionview.ContextOf(s)
	return cli.Print(c.env, doc, func() *screen.Page { return sessionview.Context(doc, c.full) })
}

// readSteps folds a session until enough is true of its state. If the session is damaged, it returns the steps before
// the damage along with the error.
func readSteps(ctx context.Context, r *source.Recording, enough func(*fold.State) bool) (s *fold.State, steps []sessionview.Step, err error) {
	s = fold.New(r.ID)
	var turns timeline.Timeline // A timeline.Reader would refuse the events of a later release, which show lists.
	for record, err := range r.Records(ctx) {
		step := sessionview.Step{Record: record}
		if err == nil {
			step.Event, err = record.Decode()
		}
		if err == nil {
			err = s.Apply(step.Event)
		}
		if err != nil {
			return s, steps, err
		}
		step.Turn = turns.Add(step.Event).Turn
		steps = append(steps, step)
		if enough(s) {
			return s, steps, nil
		}
	}
	return s, steps, r.ReadMark(ctx, (*projector.State)(s))
}

// stepsOfTurn returns a turn's steps, led by the latest user message, since many rules depend on that message.
func stepsOfTurn(steps []sessionview.Step, turn int) []sessionview.Step {
	isMessage := func(s sessionview.Step) bool {
		_, ok := s.Body.(*eventlog.UserSpoke)
		return ok
	}
	var message, inTurn []sessionview.Step
	for _, step := range steps {
		if step.Turn == turn {
			inTurn = append(inTurn, step)
		} else if step.Turn < turn && isMessage(step) {
			message = []sessionview.Step{step}
		}
	}
	if len(inTurn) == 0 || slices.ContainsFunc(inTurn, isMessage) {
		return inTurn
	}
	return append(message, inTurn...)
}
