package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay/upkeep"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the log into a new file, while it is in use",
		Long: `backup copies the log as it stands at one instant. FILE appears only once it is synced and has been
read back. A file that exists is never replaced. When it is restored, its unfinished sessions are paused,
and no approval in it counts.`,
		Example: "  agentlog backup backups/$(date +%F).db\n  agentlog backup shop.db --log postgres://db.internal/shop",
		Args:    newFileOperand,
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := a.attach(cmd.Context())
			if err != nil {
				return err
			}
			defer log.Close()
			doc := view.BackupDocument{File: args[0]}
			if doc.Totals, err = upkeep.Backup(cmd.Context(), log, doc.File); err != nil {
				return a.advise(err)
			}
			info, err := os.Stat(doc.File)
			if err != nil {
				return err
			}
			doc.Bytes = info.Size()
			return output(a, doc, func() *screen.Page { return view.Backup(doc) })
		},
	}
}
