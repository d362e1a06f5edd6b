package upkeepcmd

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type salvageCommand struct{ env *cli.Env }

func newSalvageCommand(env *cli.Env) *cobra.Command {
	c := &salvageCommand{env}
	return &cobra.Command{
		Use:   "salvage FILE",
		Short: "Put what is whole of a damaged log into a new file",
		Long: `salvage keeps each session up to its first event that is not whole, and reports what is lost. It works
on a file that nothing else can open, and never changes it. It exits with 1 if events are lost, or may be.`,
		Example: "  agentlog salvage saved.db\n  agentlog salvage saved.db --log broken.db",
		Args:    cli.NewFileArg,
		RunE:    c.run,
	}
}

func (c *salvageCommand) run(cmd *cobra.Command, args []string) (err error) {
	if c.env.Log.IsDatabase() {
		return errors.New("salvage is for a log in a file; agentlog import copies the whole sessions of a database, and names the others")
	}
	if err := c.env.Log.Check(); err != nil {
		return err
	}
	if _, err := os.Stat(c.env.Log.Name); err != nil {
		return c.env.Log.ExplainMissing(err)
	}
	doc := salvageDocument{File: args[0]}
	if doc.Salvaged, err = upkeep.Salvage(cmd.Context(), c.env.Log.Name, doc.File); errors.Is(err, eventlog.ErrDamaged) {
		return err
	} else if err != nil {
		return withAdvice(c.env, err)
	}
	if err := cli.Print(c.env, doc, func() *screen.Page { return salvagePage(doc, c.env.Log.Name) }); err != nil || doc.Complete() {
		return err
	}
	return cli.ExitFound
}

type salvageDocument struct {
	File string `json:"file"`
	upkeep.Salvaged
}

// salvagePage says what was saved, and what was lost.
func salvagePage(d salvageDocument, log string) *screen.Page {
	p := unindexedPage(d.Totals)
	for _, damage := range d.Damage {
		p.Line(screen.Caution(log + ": " + damage))
	}
	losses, paused := &screen.Table{Align: "lrrl"}, 0
	losses.Header("session", "kept", "lost", "")
	for _, l := range d.Losses {
		if l.Paused {
			paused++
		}
		lost := screen.Number(l.Had - l.Kept)
		if !l.Sure {
			lost = "at least " + lost
		}
		if l.Had > l.Kept {
			losses.Row(screen.Name(l.Session), screen.Plain(screen.Number(l.Kept)), screen.Bad(lost), screen.Quiet(l.Reason))
		}
	}
	if len(losses.Rows) > 1 {
		p.Gap()
		p.Table(losses)
	}
	p.Gap()
	p.Line(screen.Strong("Put "+sessionsAndEvents(d.Sessions, d.Events)+" in "+d.File+"."), screen.Plain(" "+log+" is as it was."))
	if d.Complete() {
		p.Line(screen.Good("No event was lost."))
	} else if !d.Sure {
		p.Line(screen.Caution("The newest events and sessions may be gone without a trace. agentlog verify --heads can tell, with heads that were saved before."))
	}
	if paused > 0 {
		p.Line(screen.Caution("Paused " + screen.Count(paused, "unfinished session") +
			", since going on could repeat what lost events had recorded."))
	}
	return p
}
