package replaycmd

import (
	"cmp"
	"errors"
	"sync"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

type importCommand struct {
	env    *cli.Env
	filter cli.Filter
}

func newImportCommand(env *cli.Env) *cobra.Command {
	c := &importCommand{env: env}
	cmd := &cobra.Command{
		Use:   "import SOURCE...",
		Short: "Put transcripts, exports or another log's sessions in the log",
		Long: `import stores each session whole or not at all, and creates the log if there is none.
Importing again adds nothing, and a transcript that has grown adds what is new.
An agentlog session arrives with no approvals, and is paused if it is unfinished.`,
		Example: "  agentlog import ~/.claude/projects\n  agentlog import results.json --log runs.db",
		Args:    cli.NeedsArgs("a file or a folder"),
		RunE:    c.run,
	}
	c.filter.AddTo(cmd)
	return cmd
}

func (c *importCommand) run(cmd *cobra.Command, paths []string) error {
	set, err := c.env.Sources.Open(cmd.Context(), paths, c.filter, "importing")
	if err != nil {
		return err
	}
	set.Exclude(c.env.Log.Name)
	var log cli.OpenLog // It is opened only for the first session, so that a mistyped import creates no file.
	var done importDocument
	notes, err := cli.ImportAll(cmd.Context(), set, sync.OnceValues(func() (_ eventlog.Log, err error) {
		log, err = c.env.Log.AttachOrCreate(cmd.Context())
		return log, err
	}), done.add)
	if log != nil {
		err = cmp.Or(err, log.Close())
	}
	if err := c.env.Sources.Finish(notes, len(done.Sessions), err); err != nil {
		return err
	}
	if len(done.Sessions) == 0 {
		return errors.New("found no session to import")
	}
	done.Files = view.FilesOf(notes)
	return cmp.Or(cli.Print(c.env, &done, func() *screen.Page { return importPage(&done, c.env.Log.Name, notes) }), cli.ExitIfUnreadable(notes))
}

type importDocument struct {
	Added    int `json:"added"`
	Extended int `json:"extended"`
	Present  int `json:"present"`
	Pruned   int `json:"pruned"`
	// Paused counts the unfinished sessions among those added or extended, which wait for a person to resume them.
	Paused   int               `json:"paused"`
	Sessions []importedSession `json:"sessions"`
	view.Files
}

// importedSession is what became of one session.
type importedSession struct {
	ID     string            `json:"id"`
	Source string            `json:"source"`
	Change transcript.Change `json:"change"`
	// VariantOf is the transcript's own id, if the log already had another session with that id.
	VariantOf string `json:"variant_of,omitzero"`
}

func (d *importDocument) add(r *source.Recording, result transcript.Imported) {
	session := importedSession{ID: result.ID, Source: r.Source, Change: result.Change}
	if result.ID != r.ID {
		session.VariantOf = r.ID
	}
	d.Sessions = append(d.Sessions, session)
	if result.Paused {
		d.Paused++
	}
	switch result.Change {
	case transcript.Added:
		d.Added++
	case transcript.Extended:
		d.Extended++
	case transcript.Present:
		d.Present++
	case transcript.Pruned:
		d.Pruned++
	}
}

func importPage(d *importDocument, log string, notes source.Notes) *screen.Page {
	p := new(screen.Page)
	p.Line(screen.Plainf("Added %s to %s.", screen.Count(d.Added, "session"), log))
	if d.Extended > 0 {
		p.Line(screen.Plainf("Brought %s up to date.", screen.Count(d.Extended, "session")))
	}
	if d.Paused > 0 {
		p.Line(screen.Caution("It holds " + screen.Count(d.Paused, "unfinished session") +
			" paused, with no approvals, since the original may have gone on."))
	}
	if d.Present > 0 {
		p.Line(screen.Plainf("It already had %s.", screen.Count(d.Present, "session")))
	}
	if d.Pruned > 0 {
		p.Line(screen.Caution("Left out " + screen.Count(d.Pruned, "session") + " that it has pruned."))
	}
	for _, s := range d.Sessions {
		if s.VariantOf != "" && s.Change == transcript.Added {
			p.Line(screen.Caution("It had a different transcript as "+s.VariantOf+", and now also has "), screen.Name(s.ID),
				screen.Caution("."))
		}
	}
	view.AddFileCounts(p, notes)
	return p
}
