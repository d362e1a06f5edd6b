package upkeepcmd

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type verifyCommand struct {
	env              *cli.Env
	filter           cli.Filter
	heads, saveHeads string
}

func newVerifyCommand(env *cli.Env) *cobra.Command {
	c := &verifyCommand{env: env}
	cmd := &cobra.Command{
		Use:   "verify [SOURCE...]",
		Short: "Check that logs and exports are whole",
		Long: `verify checks a log's pages and checksums, each session's hash chain, that its events can follow
one another, and that the index agrees with them. It exits with 1 if it finds damage.

A log cannot show by itself that its newest events are gone, as when an older copy has taken its place.
For that, keep the file of --save-heads elsewhere, and give it to --heads.`,
		Example: "  agentlog verify\n  agentlog verify backup.db exports/\n  agentlog verify --save-heads /mnt/safe/heads.json\n  agentlog verify --heads /mnt/safe/heads.json",
		RunE:    c.run,
	}
	c.filter.AddTo(cmd)
	cmd.Flags().StringVar(&c.heads, "heads", "", "also check that the log still has the heads in `FILE`, or has pruned their sessions")
	cmd.Flags().StringVar(&c.saveHeads, "save-heads", "", "if all is whole, write each session's head to `FILE`")
	return cmd
}

func (c *verifyCommand) run(cmd *cobra.Command, paths []string) error {
	if c.heads == "" && c.saveHeads == "" {
		return c.verify(cmd.Context(), paths)
	}
	if len(paths) > 1 || c.filter.Given() {
		return cli.UsageError(cmd, errors.New("--heads and --save-heads are for the whole of one log"))
	}
	if len(paths) == 1 {
		c.env.Log.Name = paths[0]
	}
	return c.verify(cmd.Context(), nil)
}

func (c *verifyCommand) verify(ctx context.Context, paths []string) (err error) {
	var kept []eventlog.Stream
	if c.heads != "" {
		if kept, err = upkeep.ReadHeads(c.heads); err != nil {
			return err
		}
	}
	set, err := c.env.Sources.Open(ctx, paths, c.filter, "verifying")
	if err != nil {
		return err
	}
	verified, notes, err := upkeep.Verify(ctx, set)
	if err := c.env.Sources.Finish(notes, len(verified.Streams)+verified.Damaged, err); err != nil {
		return err
	}
	found := newVerifyDocument(verified, notes)
	if c.heads != "" {
		if found.Heads, err = c.checkHeads(ctx, kept); err != nil && (found.Summary.Damaged == 0 || !errors.Is(err, eventlog.ErrDamaged)) {
			return err
		}
	}
	if c.saveHeads != "" && (found.faulty() || len(notes.Broken) > 0) {
		c.env.Warn("The heads were not saved, so that " + c.saveHeads + " stays as it was.")
		c.saveHeads = ""
	} else if c.saveHeads != "" {
		if err := upkeep.WriteHeads(c.saveHeads, verified.Heads()); err != nil {
			return err
		}
	}
	switch err := cli.Print(c.env, found, func() *screen.Page { return verifyPage(found, notes, c.saveHeads) }); {
	case err == nil && found.faulty():
		return cli.ExitFound
	case err == nil && len(found.Sessions) == 0:
		return cli.ExitInconclusive
	default:
		return cmp.Or(err, cli.ExitIfUnreadable(notes))
	}
}

func (c *verifyCommand) checkHeads(ctx context.Context, kept []eventlog.Stream) (*headsReport, error) {
	log, err := c.env.Log.Attach(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	checks, err := upkeep.CheckHeads(ctx, log, kept)
	if err != nil {
		return nil, err
	}
	return newHeadsReport(checks), nil
}
