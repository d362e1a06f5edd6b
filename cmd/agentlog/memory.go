package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/memory"
)

func (a *app) memoryCommand() *cobra.Command {
	var forget []string
	cmd := &cobra.Command{
		Use:     "memory [NAME]",
		Short:   "List what agents have remembered, or have it forgotten",
		Long:    "memory lists the memos of one memory in the log, or of all. A forgotten memo is no longer recalled, and the next prune erases it.",
		Example: "  agentlog memory\n  agentlog memory project --forget 3f9c0a51d7e24b86a1c05e7742d9b3f0-1",
		Args:    operands(0, 1, ""),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(forget) > 0 && len(names) == 0 {
				return usageError(cmd, errors.New("--forget needs the memory's name"))
			}
			return a.memory(cmd.Context(), names, forget)
		},
	}
	cmd.Flags().StringArrayVar(&forget, "forget", nil, "keep the memo with this `ID` from being recalled; may be repeated")
	return cmd
}

func (a *app) memory(ctx context.Context, names, forget []string) error {
	log, err := a.attach(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	if names, err = memoriesIn(ctx, log, names); err != nil {
		return err
	}
	var doc view.MemoryDocument
	for _, name := range names {
		store := memory.InLog(log, name)
		for _, id := range forget {
			if err := store.Forget(ctx, id); err != nil {
				return err
			}
		}
		memos, err := store.All(ctx)
		if err != nil {
			return err
		}
		for _, memo := range memos {
			doc.Memos = append(doc.Memos, view.Memo{Memory: name, Memo: memo})
		}
	}
	return output(a, doc, func() *screen.Page { return view.Memory(doc) })
}

// memoriesIn checks a name that is given, and otherwise finds them all.
func memoriesIn(ctx context.Context, log eventlog.Log, given []string) (names []string, err error) {
	if len(given) > 0 {
		head, err := log.Head(ctx, memory.StreamPrefix+given[0])
		if err == nil && head.Seq == 0 {
			err = fmt.Errorf("the log has no memory named %.80q", given[0])
		}
		return given, err
	}
	for stream, err := range log.Sessions(ctx) {
		if name, found := strings.CutPrefix(stream.Session, memory.StreamPrefix); found {
			names = append(names, name)
		} else if err != nil && !errors.Is(err, eventlog.ErrDamaged) {
			return nil, err
		}
	}
	return names, nil
}
