package main

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

type tailFlags struct {
	after  uint64
	follow bool
}

func (a *app) tailCommand() *cobra.Command {
	var f tailFlags
	cmd := &cobra.Command{
		Use:   "tail [ID]",
		Short: "Show events as they are recorded",
		Long: `With an ID, tail shows that session from its start, and exits when it has ended. With none, it shows
every session from now on, until it is interrupted. With --json, each event is a line as export writes it.`,
		Example: "  agentlog tail\n  agentlog tail 7f3a --json",
		Args:    operands(0, 1, ""),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.after > 0 && len(args) == 0 {
				return usageError(cmd, errors.New("--after needs an ID, since each session numbers its own events"))
			}
			log, err := a.attach(cmd.Context())
			if err != nil {
				return err
			}
			defer log.Close()
			return cmp.Or(a.tail(cmd.Context(), log, args, f), cmd.Context().Err())
		},
	}
	cmd.Flags().Uint64Var(&f.after, "after", 0, "with an ID, leave out the events up to number `N`")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "with an ID, go on after the session has ended")
	return cmd
}

func (a *app) tail(ctx context.Context, log eventlog.Log, ids []string, f tailFlags) error {
	operator, err := runtime.Operate(log)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return a.showUpdates(operator.SubscribeAll(ctx), nil)
	}
	s, err := a.find(ctx, log, ids[0])
	if err != nil || !f.follow && s.StopReason() != "" && f.after >= s.Head().Seq {
		return err
	}
	return a.showUpdates(operator.Subscribe(ctx, s.Session(), f.after), func(e eventlog.Event) (over bool, err error) {
		if e.Seq > s.Head().Seq { // to the head, since one commit may both end the session and take it up again
			err = s.CatchUp(ctx, log)
		}
		return !f.follow && e.Seq == s.Head().Seq && s.StopReason() != "", err
	})
}

// showUpdates goes on until isLast, if there is one, says so.
func (a *app) showUpdates(updates iter.Seq2[runtime.Update, error], isLast func(eventlog.Event) (bool, error)) error {
	var lines view.Tail
	for update, err := range updates {
		if err == nil && a.json {
			err = screen.PrintJSONLine(a.stdout, eventlog.Line{Session: update.Session, Record: update.Record})
		} else if err == nil {
			err = lines.Event(update.Session, update.Event).Print(a.stdout)
		}
		last := false
		if err == nil && isLast != nil {
			last, err = isLast(update.Event)
		}
		if err != nil || last {
			return err
		}
	}
	return nil
}
