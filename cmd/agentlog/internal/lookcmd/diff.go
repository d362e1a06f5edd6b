package lookcmd

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/replay/compare"
)

type diffCommand struct {
	env         *cli.Env
	options     compare.DiffOptions
	check, full bool
}

func newDiffCommand(env *cli.Env) *cobra.Command {
	c := &diffCommand{env: env}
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
		Args:   cli.Args(2, math.MaxInt, "two sessions, A and B"),
		PreRun: env.KeepPrivate,
		RunE:   c.run,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&c.options.Match), "match", string(compare.Strict), "`HOW` B must match A: strict, in-order or any-order")
	flags.StringArrayVar(&c.options.Ignore, "ignore", nil,
		"ignore the argument at `PATH`, such as timestamp, items.*.id or book_*:note; may be repeated")
	flags.BoolVar(&c.options.Text, "text", false, "compare the user's and the model's words too")
	flags.BoolVar(&c.check, "check", false, "exit with 1 if B does not match A")
	flags.BoolVar(&c.full, "full", false, "show every line, and do not shorten it")
	cli.CompleteFlag(cmd, "match", compare.Strict, compare.InOrder, compare.AnyOrder)
	return cmd
}

func (c *diffCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.options.Validate(); err != nil {
		return cli.UsageError(cmd, err)
	}
	ctx, idA, idB, paths := cmd.Context(), args[0], args[1], args[2:]
	sides, err := c.readSides(ctx, [2]string{idA, idB}, paths, idA == idB)
	if err != nil {
		return err
	}
	sessionA, atA, sessionB, atB := sides[0].Trajectory, sides[0].at, sides[1].Trajectory, sides[1].at
	if id := sessionA.Summary.Session; id == sessionB.Summary.Session && atA.file == atB.file && (len(paths) > 1 || atB.doubtful) {
		return fmt.Errorf("both operands are the same recording: the only session %q that could be read is in %s, so there is nothing to compare it with", id, atA.file)
	}
	difference, err := compare.Diff(sessionA, sessionB, c.options)
	if err != nil {
		return err
	}
	doc := reportview.DiffDocument{
		A: view.SessionOf(sessionA.Summary, atA.file), B: view.SessionOf(sessionB.Summary, atB.file), Difference: difference,
	}
	if err := cli.Print(c.env, doc, func() *screen.Page { return reportview.Diff(doc, sessionA, sessionB, c.options.Text, c.full) }); err != nil {
		return err
	}
	switch matches := difference.Summary.Matches; {
	case atB.doubtful:
		return cli.ExitBadInput
	case matches == nil:
		return cli.ExitInconclusive
	case c.check && !*matches:
		return cli.ExitFound
	}
	return nil
}

// diffSide is one of the two sessions, and where it was found.
type diffSide struct {
	*compare.Trajectory
	at location
}

// readSides reads the fullest copy of each session. If both operands name the same session, it reads the first and the
// last copy of that session instead.
func (c *diffCommand) readSides(ctx context.Context, operands [2]string, paths []string, sameID bool) (sides [2]diffSide, err error) {
	for i, operand := range operands {
		ref := sessionRef{operand: operand, sources: paths, everyCopy: sameID, last: i == 1}
		if sides[i].Trajectory, sides[i].at, err = readSession(ctx, c.env, ref, compare.TrajectoryOf); err != nil {
			return sides, err
		}
	}
	if !sameID && len(paths) > 0 && sides[0].Summary.Session == sides[1].Summary.Session {
		return c.readSides(ctx, operands, paths, true)
	}
	return sides, nil
}
