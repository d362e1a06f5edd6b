package main

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay/compare"
)

type diffFlags struct {
	options     compare.DiffOptions
	check, full bool
}

func (a *app) diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff A B [SOURCE...]",
		Short: "Align the calls of two sessions, and show where they differ",
		Long: `A and B are each a session's id, or with no SOURCE, a file that holds one session. B matches A if it has:

  strict     the same calls in the same order
  in-order   every call of A, in A's order, with any others among them
  any-order  every call of A, in any order, with any others

Exit codes: 0 done; 1 with --check, B does not match; 2 bad usage, unreadable input, or several sources
in which A and B are one recording;
3 nothing stands against a match, but A has no call, or a transcript has calls written as text.`,
		Example: `  agentlog diff 7f3a 91c0
  agentlog diff before.jsonl after.jsonl --ignore timestamp --check
  agentlog diff 7f3a 91c0 runs/ --match any-order`,
		Args: operands(2, math.MaxInt, "two sessions, A and B"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.options.Validate(); err != nil {
				return usageError(cmd, err)
			}
			return a.diff(cmd.Context(), args[0], args[1], args[2:], f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.options.Match), "match", string(compare.Strict), "`HOW` B must match A: strict, in-order or any-order")
	flags.StringArrayVar(&f.options.Ignore, "ignore", nil, "ignore the argument at `PATH`, such as timestamp, items.*.id or book_*:note; may be repeated")
	flags.BoolVar(&f.options.Text, "text", false, "compare the user's and the model's words too")
	flags.BoolVar(&f.check, "check", false, "exit with 1 if B does not match A")
	flags.BoolVar(&f.full, "full", false, "show every line, and do not shorten it")
	return cmd
}

// diffSide is one of the two sessions, and where it is.
type diffSide struct {
	*compare.Trajectory
	at pickedAt
}

// readSides takes the fullest copy of each session. If both operands name one session, it is its first and last copies
// that are to be compared.
func (a *app) readSides(ctx context.Context, operands [2]string, paths []string, oneID bool) (sides [2]diffSide, err error) {
	for i, operand := range operands {
		p := pick{operand: operand, sources: paths, everyCopy: oneID, last: i == 1}
		if sides[i].Trajectory, sides[i].at, err = readPicked(ctx, a, p, compare.TrajectoryOf); err != nil {
			return sides, err
		}
	}
	if !oneID && len(paths) > 0 && sides[0].Summary.Session == sides[1].Summary.Session {
		return a.readSides(ctx, operands, paths, true)
	}
	return sides, nil
}

func (a *app) diff(ctx context.Context, idA, idB string, paths []string, f diffFlags) error {
	sides, err := a.readSides(ctx, [2]string{idA, idB}, paths, idA == idB)
	if err != nil {
		return err
	}
	sessionA, atA, sessionB, atB := sides[0].Trajectory, sides[0].at, sides[1].Trajectory, sides[1].at
	if id := sessionA.Summary.Session; id == sessionB.Summary.Session && atA.file == atB.file && (len(paths) > 1 || atB.doubtful) {
		return fmt.Errorf("both operands are the same recording: the only session %q that could be read is in %s, so there is nothing to compare it with", id, atA.file)
	}
	difference, err := compare.Diff(sessionA, sessionB, f.options)
	if err != nil {
		return err
	}
	doc := view.DiffDocument{A: view.SessionOf(sessionA.Summary, atA.file), B: view.SessionOf(sessionB.Summary, atB.file), Difference: difference}
	if err := output(a, doc, func() *screen.Page { return view.Diff(doc, sessionA, sessionB, f.options.Text, f.full) }); err != nil {
		return err
	}
	switch matches := difference.Summary.Matches; {
	case atB.doubtful:
		return exitBadInput
	case matches == nil:
		return exitInconclusive
	case f.check && !*matches:
		return exitFound
	}
	return nil
}
