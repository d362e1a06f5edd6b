package replaycmd

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

type exportCommand struct {
	env    *cli.Env
	filter cli.Filter
	format string
	masks  []string
}

// exportFormats are the values of --format.
var exportFormats = map[string]func(io.Writer, string, iter.Seq2[eventlog.Record, error]) error{
	"atif": transcript.ExportATIF, "openai-chat": transcript.ExportOpenAIChat,
}

func newExportCommand(env *cli.Env) *cobra.Command {
	c := &exportCommand{env: env}
	cmd := &cobra.Command{
		Use:   "export [SOURCE...]",
		Short: "Print every event as JSON Lines, or sessions as ATIF or OpenAI chat",
		Long: `export prints one event on a line, with its session, sequence number and hash.
The file is a SOURCE like any other: it replays, verifies and imports with the same hashes.
A file that the output is redirected to is made readable by its owner alone.

With --format it prints one session on a line: the whole conversation, without the runtime's decisions.`,
		Example: "  agentlog export --session 7f3a > session.jsonl\n  agentlog export --label outcome=failed | jq .kind\n" +
			"  agentlog export --session 7f3a --format atif > trajectory.json",
		PreRun: env.KeepPrivate,
		RunE:   c.run,
	}
	c.filter.AddTo(cmd)
	cmd.Flags().StringVar(&c.format, "format", "", "write conversations in this `FORMAT`: atif or openai-chat")
	cmd.Flags().StringArrayVar(&c.masks, "mask", nil,
		"replace this `TEXT` with a stand-in, so that the file can be shared and still replays; may be repeated")
	cli.CompleteFlag(cmd, "format", sorting.Keys(exportFormats)...)
	return cmd
}

func (c *exportCommand) run(cmd *cobra.Command, paths []string) error {
	write, known := exportFormats[c.format]
	if c.format == "" {
		write = transcript.Export
	} else if !known {
		return fmt.Errorf("--format is atif or openai-chat, not %q; without it, export prints events", c.format)
	}
	set, err := c.env.Sources.Open(cmd.Context(), paths, c.filter, "exporting")
	if err != nil {
		return err
	}
	set.Copies = source.DistinctCopies
	if screen.IsTerminal(c.env.Stdout) {
		set.Progress = nil // The bar would be drawn across the exported lines.
	}
	masker := masker{texts: c.masks, found: make([]bool, len(c.masks))}
	if err := masker.maskAll(cmd.Context(), set); err != nil {
		return c.env.Sources.Finish(source.Notes{}, 0, err)
	}
	matched := false
	out := bufio.NewWriter(c.env.Stdout)
	notes, err := source.Each(cmd.Context(), set, func(r *source.Recording) error {
		matched = true
		id, records, err := masker.mask(cmd.Context(), r)
		if err == nil {
			err = write(screen.JSONWriter{To: out}, id, records)
		}
		if cli.IsUnreadable(err) {
			return r.Broken(err)
		}
		return err
	})
	if err = c.env.Sources.Finish(notes, 0, cmp.Or(err, out.Flush())); err == nil && !matched {
		// There is nowhere left to report a failure.
		_, _ = fmt.Fprintln(c.env.Stderr, "agentlog: no session matched, so nothing was exported")
	}
	return err
}
