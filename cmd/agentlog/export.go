package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

var exportFormats = map[string]func(io.Writer, string, iter.Seq2[eventlog.Record, error]) error{
	"atif": transcript.ExportATIF, "openai-chat": transcript.ExportOpenAIChat,
}

func (a *app) exportCommand() *cobra.Command {
	var (
		format string
		masks  []string
	)
	cmd := a.chooses(&cobra.Command{
		Use:   "export [SOURCE...]",
		Short: "Print every event as JSON Lines, or sessions as ATIF or OpenAI chat",
		Long: `export prints one event on a line, with its session, sequence number and hash.
The file is a SOURCE like any other: it replays, verifies and imports with the same hashes.
A file that the output is redirected to is made readable by its owner alone.

With --format it prints one session on a line: the whole conversation, without the runtime's decisions.`,
		Example: "  agentlog export --session 7f3a > session.jsonl\n  agentlog export --label outcome=failed | jq .kind\n" +
			"  agentlog export --session 7f3a --format atif > trajectory.json",
		RunE: func(cmd *cobra.Command, paths []string) error { return a.export(cmd, paths, format, masks) },
	})
	cmd.Flags().StringVar(&format, "format", "", "write conversations in this `FORMAT`: atif or openai-chat")
	cmd.Flags().StringArrayVar(&masks, "mask", nil, "replace this `TEXT` with a stand-in, so that the file can be shared and still replays; may be repeated")
	return cmd
}

func (a *app) export(cmd *cobra.Command, paths []string, format string, masks []string) error {
	write, known := exportFormats[format]
	if format == "" {
		write = transcript.Export
	} else if !known {
		return fmt.Errorf("--format is atif or openai-chat, not %q; without it, export prints events", format)
	}
	set, err := a.sources(cmd.Context(), paths, "exporting")
	if err != nil {
		return err
	}
	set.Copies = source.DistinctCopies
	if screen.IsTerminal(a.stdout) {
		set.Progress = nil // the bar would run through the lines
	}
	masker := masker{texts: masks, found: make([]bool, len(masks))}
	if err := masker.try(cmd.Context(), set); err != nil {
		return a.tell(source.Notes{}, 0, err)
	}
	matched := false
	out := bufio.NewWriter(a.stdout)
	notes, err := source.Each(cmd.Context(), set, func(r *source.Recording) error {
		matched = true
		id, records, err := masker.mask(cmd.Context(), r)
		if err == nil {
			err = write(screen.JSONWriter{To: out}, id, records)
		}
		if isUnreadable(err) {
			return r.Broken(err)
		}
		return err
	})
	if err = a.tell(notes, 0, cmp.Or(err, out.Flush())); err == nil && !matched {
		_, _ = fmt.Fprintln(a.stderr, "agentlog: no session matched, so nothing was exported") // there is nowhere left to report to
	}
	return err
}
