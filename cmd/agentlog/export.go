package main

import (
	"bufio"
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

func (a *app) exportCommand() *cobra.Command {
	return a.chooses(&cobra.Command{
		Use:   "export [SOURCE...]",
		Short: "Print every event as JSON Lines",
		Long: `export prints one event on a line, with its session, sequence number and hash.
The file is a SOURCE like any other: it replays, verifies and imports with the same hashes.`,
		Example: "  agentlog export --session 7f3a > session.jsonl\n  agentlog export --label outcome=failed | jq .kind",
		RunE:    a.export,
	})
}

func (a *app) export(cmd *cobra.Command, paths []string) error {
	set, err := a.sources(paths, "exporting")
	if err != nil {
		return err
	}
	if screen.IsTerminal(a.stdout) {
		set.Progress = nil // the bar would run through the lines
	}
	var damaged []source.Note
	out := bufio.NewWriter(a.stdout)
	notes, err := source.Each(cmd.Context(), set, func(r *source.Recording) error {
		err := transcript.Export(screen.JSONWriter{To: out}, r.ID, r.Records(cmd.Context()))
		if errors.Is(err, eventlog.ErrDamaged) {
			damaged, err = append(damaged, source.Note{File: r.Source, Err: err}), nil
		}
		return err
	})
	notes.Broken = append(notes.Broken, damaged...)
	return a.tell(notes, 0, cmp.Or(err, out.Flush()))
}
