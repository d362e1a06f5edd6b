package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay/source"
)

func (a *app) verifyCommand() *cobra.Command {
	return a.chooses(&cobra.Command{
		Use:   "verify [SOURCE...]",
		Short: "Check that logs and exports are whole",
		Long: `verify checks a log's pages and checksums, each session's hash chain, that its events can follow
one another, and that the index agrees with them. It exits with 1 if it finds damage.
It cannot see that a session's last events were cleanly removed; --json gives the heads to compare.`,
		Example: "  agentlog verify\n  agentlog verify backup.db exports/",
		RunE:    a.verify,
	})
}

func (a *app) verify(cmd *cobra.Command, paths []string) error {
	set, err := a.sources(cmd.Context(), paths, "verifying")
	if err != nil {
		return err
	}
	set.CheckFiles = true
	var found view.VerifyDocument
	notes, err := source.Map(cmd.Context(), set, func(r *source.Recording) view.Verified {
		head, err := r.Verify(cmd.Context())
		v := view.Verified{ID: r.ID, Source: r.Source, Head: head}
		if err != nil {
			v.Damage = source.Note{File: r.Source, Err: err}.Error()
		}
		return v
	}, func(v view.Verified) error {
		found.Add(v)
		return nil
	})
	found.Summary.Damaged += damagedFiles(notes)
	if err := a.tell(notes, found.Summary.Sessions+found.Summary.Damaged, err); err != nil {
		return err
	}
	found.Files = view.FilesOf(notes)
	switch err := output(a, &found, func() *screen.Page { return view.Verify(&found, notes) }); {
	case err == nil && found.Summary.Damaged > 0:
		return exitFound
	case err == nil && found.Summary.Sessions == 0:
		return exitInconclusive
	default:
		return cmp.Or(err, unreadable(notes))
	}
}
