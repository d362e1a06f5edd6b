package lookcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/memory"
)

type memoryCommand struct {
	env    *cli.Env
	forget []string
}

func newMemoryCommand(env *cli.Env) *cobra.Command {
	c := &memoryCommand{env: env}
	cmd := &cobra.Command{
		Use:     "memory [NAME]",
		Short:   "List what agents have remembered, or have it forgotten",
		Long:    "memory lists the memos of one memory in the log, or of all. A forgotten memo is no longer recalled, and the next prune erases it.",
		Example: "  agentlog memory\n  agentlog memory project --forget 3f9c0a51d7e24b86a1c05e7742d9b3f0-1",
		Args:    cli.Args(0, 1, ""),
		PreRun:  env.KeepPrivate,
		RunE:    c.run,
	}
	cmd.Flags().StringArrayVar(&c.forget, "forget", nil, "keep the memo with this `ID` from being recalled; may be repeated")
	return cmd
}

func (c *memoryCommand) run(cmd *cobra.Command, names []string) error {
	if len(c.forget) > 0 && len(names) == 0 {
		return cli.UsageError(cmd, errors.New("--forget needs the memory's name"))
	}
	ctx := cmd.Context()
	log, err := c.env.Log.Attach(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	if names, err = memoriesIn(ctx, log, names); err != nil {
		return err
	}
	var doc memoryDocument
	for _, name := range names {
		store := memory.InLog(log, name)
		for _, id := range c.forget {
			if err := store.Forget(ctx, id); err != nil {
				return err
			}
		}
		memos, err := store.All(ctx)
		if err != nil {
			return err
		}
		for _, memo := range memos {
			doc.Memos = append(doc.Memos, namedMemo{Memory: name, Memo: memo})
		}
	}
	return cli.Print(c.env, doc, func() *screen.Page { return memoryPage(doc) })
}

// memoriesIn returns the given name if the log has that memory. With no name given, it returns all that the log has.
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

type memoryDocument struct {
	Memos []namedMemo `json:"memos"`
}

// namedMemo is a memo with the name of its memory.
type namedMemo struct {
	Memory string `json:"memory"`
	eventlog.Memo
}

func memoryPage(doc memoryDocument) *screen.Page {
	p := new(screen.Page)
	if len(doc.Memos) == 0 {
		p.Line(screen.Plain("Nothing is remembered."))
	}
	for _, memo := range doc.Memos {
		p.Line(screen.Name(memo.Memory), screen.Plain("  "+memo.ID),
			screen.Quiet(strings.TrimRight("  from "+memo.Session+"  "+view.LabelsText(memo.Labels), " ")))
		p.Entry(screen.Entry{Text: memo.Text})
	}
	return p
}
