package upkeepcmd

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type backupCommand struct{ env *cli.Env }

func newBackupCommand(env *cli.Env) *cobra.Command {
	c := &backupCommand{env}
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the log into a new file, while it is in use",
		Long: `backup copies the log as it stands at one instant. FILE appears only once it is synced and has been
read back. A file that exists is never replaced. When it is restored, its unfinished sessions are paused,
and no approval in it counts.`,
		Example: "  agentlog backup backups/$(date +%F).db\n  agentlog backup shop.db --log postgres://db.internal/shop",
		Args:    cli.NewFileArg,
		RunE:    c.run,
	}
}

func (c *backupCommand) run(cmd *cobra.Command, args []string) error {
	log, err := c.env.Log.Attach(cmd.Context())
	if err != nil {
		return err
	}
	defer log.Close()
	doc := backupDocument{File: args[0]}
	if doc.Totals, err = upkeep.Backup(cmd.Context(), log, doc.File); err != nil {
		return withAdvice(c.env, err)
	}
	info, err := os.Stat(doc.File)
	if err != nil {
		return err
	}
	doc.Bytes = info.Size()
	return cli.Print(c.env, doc, func() *screen.Page { return backupPage(doc) })
}

type backupDocument struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	upkeep.Totals
}

func backupPage(d backupDocument) *screen.Page {
	p := unindexedPage(d.Totals)
	p.Line(screen.Good("Copied "+sessionsAndEvents(d.Sessions, d.Events)+" to "+d.File),
		screen.Plainf(" (%s), synced and read back.", fileSize(d.Bytes)))
	return p
}
