package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type verifyFlags struct{ heads, saveHeads string }

func (a *app) verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := a.chooses(&cobra.Command{
		Use:   "verify [SOURCE...]",
		Short: "Check that logs and exports are whole",
		Long: `verify checks a log's pages and checksums, each session's hash chain, that its events can follow
one another, and that the index agrees with them. It exits with 1 if it finds damage.

A log cannot show by itself that its newest events are gone, as when an older copy has taken its place.
For that, keep the file of --save-heads elsewhere, and give it to --heads.`,
		Example: "  agentlog verify\n  agentlog verify backup.db exports/\n  agentlog verify --save-heads /mnt/safe/heads.json\n  agentlog verify --heads /mnt/safe/heads.json",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if f == (verifyFlags{}) {
				return a.verify(cmd.Context(), paths, f)
			}
			if len(paths) > 1 || a.filter.given() {
				return usageError(cmd, errors.New("--heads and --save-heads are for the whole of one log"))
			}
			if len(paths) == 1 {
				a.log = paths[0]
			}
			return a.verify(cmd.Context(), nil, f)
		},
	})
	cmd.Flags().StringVar(&f.heads, "heads", "", "also check that the log still has the heads in `FILE`, or has pruned their sessions")
	cmd.Flags().StringVar(&f.saveHeads, "save-heads", "", "if all is whole, write each session's head to `FILE`")
	return cmd
}

func (a *app) verify(ctx context.Context, paths []string, f verifyFlags) (err error) {
	var kept []eventlog.Stream
	if f.heads != "" {
		if kept, err = upkeep.ReadHeads(f.heads); err != nil {
			return err
		}
	}
	set, err := a.sources(ctx, paths, "verifying")
	if err != nil {
		return err
	}
	verified, notes, err := upkeep.Verify(ctx, set)
	if err := a.tell(notes, len(verified.Streams)+verified.Damaged, err); err != nil {
		return err
	}
	found := view.VerifyOf(verified, notes)
	if f.heads != "" {
		if found.Heads, err = a.checkHeads(ctx, kept); err != nil && (found.Summary.Damaged == 0 || !errors.Is(err, eventlog.ErrDamaged)) {
			return err
		}
	}
	if f.saveHeads != "" && (found.Faulty() || len(notes.Broken) > 0) {
		a.say("The heads were not saved, so that " + f.saveHeads + " stays as it was.")
		f.saveHeads = ""
	} else if f.saveHeads != "" {
		if err := upkeep.WriteHeads(f.saveHeads, verified.Heads()); err != nil {
			return err
		}
	}
	switch err := output(a, found, func() *screen.Page { return view.Verify(found, notes, f.saveHeads) }); {
	case err == nil && found.Faulty():
		return exitFound
	case err == nil && len(found.Sessions) == 0:
		return exitInconclusive
	default:
		return cmp.Or(err, unreadable(notes))
	}
}

func (a *app) checkHeads(ctx context.Context, kept []eventlog.Stream) (*view.HeadsChecked, error) {
	log, err := a.attach(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	checks, err := upkeep.CheckHeads(ctx, log, kept)
	if err != nil {
		return nil, err
	}
	return view.HeadsOf(checks), nil
}
