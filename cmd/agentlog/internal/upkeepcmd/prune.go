package upkeepcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type pruneCommand struct {
	env       *cli.Env
	filter    cli.Filter
	olderThan string
	dryRun    bool
	cancel    bool
}

func newPruneCommand(env *cli.Env) *cobra.Command {
	c := &pruneCommand{env: env}
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove finished sessions for good",
		Long: `prune removes the finished sessions that meet all the flags, each with its children. Forks stay whole.
A tombstone keeps each id from being used or imported again. It exits with 3 if a session
that --session or --label selects has to stay.

With --session or --label, the memos that those sessions wrote are erased too. A prune by time alone keeps
them. Every prune erases the memos that were forgotten.

The log may be in use. A file is rewritten without them, by the process that has it open if there is one.`,
		Example: "  agentlog prune --older-than 90d --dry-run\n  agentlog prune --label customer=1042 --cancel\n  agentlog prune --session 7f3a",
		Args:    cli.Args(0, 0, ""),
		RunE:    c.run,
	}
	c.filter.AddTo(cmd)
	cmd.Flags().StringVar(&c.olderThan, "older-than", "", "only sessions with no event since this `TIME`: an age such as 90d, or a date")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "say what would go, and change nothing")
	cmd.Flags().BoolVar(&c.cancel, "cancel", false, "first cancel the unfinished sessions that --session or --label selects")
	cmd.MarkFlagsMutuallyExclusive("cancel", "dry-run")
	return cmd
}

func (c *pruneCommand) run(cmd *cobra.Command, _ []string) error {
	selection, err := c.selection(cmd)
	if err != nil {
		return cli.UsageError(cmd, err)
	}
	doc, err := c.prune(cmd.Context(), selection)
	if err != nil && doc.empty() {
		return withAdvice(c.env, err)
	}
	if err == nil && len(doc.Kept) > 0 && len(selection.Sessions)+len(selection.Labels) > 0 {
		// Someone who is obliged to erase a session must learn that it has stayed.
		err = cli.ExitInconclusive
	}
	return cmp.Or(cli.Print(c.env, doc, func() *screen.Page { return prunePage(doc, c.env.Log.IsDatabase()) }), err)
}

func (c *pruneCommand) selection(cmd *cobra.Command) (s upkeep.Selection, err error) {
	for _, name := range []string{"older-than", "since", "until"} { // A script may have left a variable unset.
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return s, fmt.Errorf("--%s is empty", name)
		}
	}
	filter, err := c.filter.Parse()
	if err != nil {
		return s, err
	}
	s = upkeep.Selection{Sessions: filter.Sessions, Labels: filter.Labels, Since: filter.Since, Until: filter.Until}
	if s.IdleSince, err = cli.ParseTime(c.olderThan, 0); err != nil {
		return s, fmt.Errorf("--older-than: %w", err)
	}
	if err = s.Validate(); err != nil && len(s.Labels) == 0 {
		err = errors.New("prune needs --older-than, --label, --session, --since or --until")
	}
	return s, err
}

func (c *pruneCommand) prune(ctx context.Context, selection upkeep.Selection) (doc pruneDocument, err error) {
	log, err := c.env.Log.Attach(ctx)
	if err != nil {
		return doc, err
	}
	defer log.Close()
	for i, part := range selection.Sessions {
		selection.Sessions[i], err = source.Resolve(ctx, log, part)
		if tombstone, ok := errors.AsType[eventlog.Tombstone](err); ok {
			selection.Sessions[i] = tombstone.Session
			c.env.Warn("Already done: " + tombstone.Error() + ".")
		} else if err != nil {
			return doc, err
		}
	}
	if c.dryRun {
		plan, err := upkeep.PlanPrune(ctx, log, selection)
		return newPruneDocument(plan, true), err
	}
	return c.erase(ctx, log, selection)
}

func (c *pruneCommand) erase(ctx context.Context, log eventlog.Log, selection upkeep.Selection) (pruneDocument, error) {
	var options []upkeep.EraseOption
	if c.cancel {
		options = append(options, upkeep.CancelUnfinished)
	}
	before := c.fileSize()
	plan, err := upkeep.Erase(ctx, log, selection, options...)
	doc := newPruneDocument(plan, false)
	if after := c.fileSize(); before != nil && after != nil && !doc.empty() {
		doc.BytesBefore, doc.BytesAfter = before, after
	}
	if errors.Is(err, upkeep.ErrNotErased) && !errors.Is(err, eventlog.ErrBusy) {
		err = nil // The document says what stays.
	}
	return doc, err
}

// fileSize is nil for a database.
func (c *pruneCommand) fileSize() *int64 {
	if c.env.Log.IsDatabase() {
		return nil
	}
	info, err := os.Stat(c.env.Log.Name)
	if err != nil {
		return nil
	}
	return new(info.Size())
}
