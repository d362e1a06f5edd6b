package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

func (a *app) salvageCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "salvage FILE",
		Short: "Put what is whole of a damaged log into a new file",
		Long: `salvage keeps each session up to its first event that is not whole, and reports what is lost. It works
on a file that nothing else can open, and never changes it. It exits with 1 if events are lost, or may be.`,
		Example: "  agentlog salvage saved.db\n  agentlog salvage saved.db --log broken.db",
		Args:    newFileOperand,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if a.onDatabase() {
				return errors.New("salvage is for a log in a file; agentlog import copies the whole sessions of a database, and names the others")
			}
			if err := a.checkLog(); err != nil {
				return err
			}
			if _, err := os.Stat(a.log); err != nil {
				return a.explainMissing(err)
			}
			doc := view.SalvageDocument{File: args[0]}
			if doc.Salvaged, err = upkeep.Salvage(cmd.Context(), a.log, doc.File); errors.Is(err, eventlog.ErrDamaged) {
				return err
			} else if err != nil {
				return a.advise(err)
			}
			if err := output(a, doc, func() *screen.Page { return view.Salvage(doc, a.log) }); err != nil || doc.Complete() {
				return err
			}
			return exitFound
		},
	}
}
