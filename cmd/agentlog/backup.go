package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the log into a new file, while it is in use",
		Long: `backup copies the log as it stands at one instant. FILE appears only once it is synced and has been
read back, and is a log like any other. A file that exists is never replaced.`,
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

func newFileOperand(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && (args[0] == "" || likeDatabase.MatchString(args[0])) {
		return usageError(cmd, fmt.Errorf("%s makes a file, and %.80q names none", cmd.Name(), shownAs(args[0])))
	}
	return operands(1, 1, "the name of a new file")(cmd, args)
}

// advise says what to do about an error in looking after the log.
func (a *app) advise(err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w, and is never replaced; give another name", err)
	case errors.Is(err, eventlog.ErrDamaged) && !a.onDatabase():
		return fmt.Errorf("%w. Nothing was changed; agentlog salvage puts what is whole into a new file", err)
	}
	return err
}
