package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type pruneFlags struct {
	olderThan string
	dryRun    bool
}

func (a *app) pruneCommand() *cobra.Command {
	var f pruneFlags
	cmd := a.chooses(&cobra.Command{
		Use:   "prune",
		Short: "Remove finished sessions for good",
		Long: `prune removes the finished sessions that meet all the flags, each with its children. Forks stay whole.
A tombstone keeps each id from being used or imported again. It exits with 3 if a session
that --session or --label selects has to stay.

With --session or --label, the memos that those sessions wrote are erased too. A prune by time alone keeps
them. Every prune erases the memos that were forgotten.

A file is rewritten without them, and no other process may have it open meanwhile. A database may be in use.`,
		Example: "  agentlog prune --older-than 90d --dry-run\n  agentlog prune --label customer=1042\n  agentlog prune --session 7f3a",
		Args:    operands(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			selection, err := a.selection(cmd, f)
			if err != nil {
				return usageError(cmd, err)
			}
			doc, err := a.prune(cmd.Context(), selection, f.dryRun)
			if err != nil && doc.Empty() {
				return a.advise(err)
			}
			if err == nil && len(doc.Kept) > 0 && len(selection.Sessions)+len(selection.Labels) > 0 { // whoever must erase something has to know
				err = exitInconclusive
			}
			return cmp.Or(output(a, doc, func() *screen.Page { return view.Prune(doc, a.onDatabase()) }), err)
		},
	})
	cmd.Flags().StringVar(&f.olderThan, "older-than", "", "only sessions with no event since this `TIME`: an age such as 90d, or a date")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would go, and change nothing")
	return cmd
}

func (a *app) selection(cmd *cobra.Command, f pruneFlags) (s upkeep.Selection, err error) {
	for _, name := range []string{"older-than", "since", "until"} { // as from a variable that a script has left unset
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return s, fmt.Errorf("--%s is empty", name)
		}
	}
	filter, err := a.filter.parse()
	if err != nil {
		return s, err
	}
	s = upkeep.Selection{Sessions: filter.Sessions, Labels: filter.Labels, Since: filter.Since, Until: filter.Until}
	if s.IdleSince, err = parseTime(f.olderThan, 0); err != nil {
		return s, fmt.Errorf("--older-than: %w", err)
	}
	if err = s.Validate(); err != nil && len(s.Labels) == 0 {
		err = errors.New("prune needs --older-than, --label, --session, --since or --until")
	}
	return s, err
}

func (a *app) prune(ctx context.Context, selection upkeep.Selection, dryRun bool) (doc view.PruneDocument, err error) {
	log, err := a.attach(ctx)
	if err != nil {
		return doc, err
	}
	defer log.Close()
	for i, part := range selection.Sessions {
		selection.Sessions[i], err = source.Resolve(ctx, log, part)
		if tombstone, ok := errors.AsType[eventlog.Tombstone](err); ok {
			selection.Sessions[i] = tombstone.Session
			a.say("Already done: " + tombstone.Error() + ".")
		} else if err != nil {
			return doc, err
		}
	}
	var plan upkeep.Pruning
	if dryRun {
		plan, err = upkeep.PlanPrune(ctx, log, selection)
	} else if db, ok := log.(upkeep.Database); ok {
		plan, err = upkeep.PruneDatabase(ctx, db, selection)
	} else if err = log.Close(); err == nil {
		return a.pruneFile(ctx, selection)
	}
	return view.PruneOf(plan, dryRun), err
}

func (a *app) pruneFile(ctx context.Context, selection upkeep.Selection) (view.PruneDocument, error) {
	before, err := os.Stat(a.log)
	if err != nil {
		return view.PruneDocument{}, err
	}
	plan, err := upkeep.Prune(ctx, a.log, selection)
	doc := view.PruneOf(plan, false)
	if after, _ := os.Stat(a.log); after != nil && !doc.Empty() {
		doc.BytesBefore, doc.BytesAfter = new(before.Size()), new(after.Size())
	}
	return doc, err
}
