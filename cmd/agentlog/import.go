package main

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

func (a *app) importCommand() *cobra.Command {
	return a.chooses(&cobra.Command{
		Use:   "import SOURCE...",
		Short: "Put transcripts, exports or another log's sessions in the log",
		Long: `import stores each session whole or not at all, and creates the log if there is none.
Importing again adds nothing, and a transcript that has grown adds what is new.
An agentlog session arrives with no approvals, and is paused if it is unfinished.`,
		Example: "  agentlog import ~/.claude/projects\n  agentlog import results.json --log runs.db",
		Args:    needs("a file or a folder"),
		RunE:    a.importSessions,
	})
}

func (a *app) importSessions(cmd *cobra.Command, paths []string) error {
	set, err := a.sources(cmd.Context(), paths, "importing")
	if err != nil {
		return err
	}
	set.Exclude(a.log)
	var log openLog // opened for the first session, so that a mistyped import makes no file
	done, notes, err := importAll(cmd.Context(), set, sync.OnceValues(func() (_ eventlog.Log, err error) {
		log, err = a.attachOrCreate(cmd.Context())
		return log, err
	}))
	if log != nil {
		err = cmp.Or(err, log.Close())
	}
	if err := a.tell(notes, len(done.Sessions), err); err != nil {
		return err
	}
	if len(done.Sessions) == 0 {
		return errors.New("found no session to import")
	}
	done.Files = view.FilesOf(notes)
	return cmp.Or(output(a, &done, func() *screen.Page { return view.Import(&done, a.log, notes) }), unreadable(notes))
}

// importAll notes the sessions that the log cannot take as broken, and goes on.
func importAll(ctx context.Context, set *source.Set, open func() (eventlog.Log, error)) (done view.ImportDocument, notes source.Notes, err error) {
	notes, err = source.Each(ctx, set, func(r *source.Recording) error {
		log, err := open()
		if err != nil {
			return err
		}
		switch result, err := transcript.Import(ctx, log, r.ID, r.Records(ctx), r.Formers()...); {
		case err == nil:
			done.Add(r, result)
		case errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrTooLarge) || errors.Is(err, transcript.ErrDiverged):
			return r.Broken(err)
		default:
			return err
		}
		return nil
	})
	return done, notes, err
}
