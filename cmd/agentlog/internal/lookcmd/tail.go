package lookcmd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

type tailCommand struct {
	env    *cli.Env
	after  uint64
	follow bool
}

func newTailCommand(env *cli.Env) *cobra.Command {
	c := &tailCommand{env: env}
	cmd := &cobra.Command{
		Use:   "tail [ID]",
		Short: "Show events as they are recorded",
		Long: `With an ID, tail shows that session from its start, with its replies as they are written, and exits when
it has ended. With none, it shows every session from now on, until it is interrupted. With --json, each event is a
line as export writes it.`,
		Example: "  agentlog tail\n  agentlog tail 7f3a --json",
		Args:    cli.Args(0, 1, ""),
		PreRun:  env.KeepPrivate,
		RunE:    c.run,
	}
	cmd.Flags().Uint64Var(&c.after, "after", 0, "with an ID, leave out the events up to number `N`")
	cmd.Flags().BoolVarP(&c.follow, "follow", "f", false, "with an ID, go on after the session has ended")
	return cmd
}

func (c *tailCommand) run(cmd *cobra.Command, args []string) error {
	if c.after > 0 && len(args) == 0 {
		return cli.UsageError(cmd, errors.New("--after needs an ID, since each session numbers its own events"))
	}
	log, err := c.env.Log.Attach(cmd.Context())
	if err != nil {
		return err
	}
	defer log.Close()
	return cmp.Or(c.tail(cmd.Context(), log, args), cmd.Context().Err())
}

func (c *tailCommand) tail(ctx context.Context, log eventlog.Log, ids []string) error {
	operator, err := runtime.Operate(log)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return c.showUpdates(operator.SubscribeAll(ctx), nil)
	}
	s, err := operate.Find(ctx, c.env, log, ids[0])
	if err != nil || !c.follow && s.State.StopReason() != "" && c.after >= s.State.Head().Seq {
		return err
	}
	return c.showUpdates(operator.Subscribe(ctx, s.State.Session(), c.after), func(e eventlog.Event) (over bool, err error) {
		if e.Seq > s.State.Head().Seq { // Read to the head, since one commit may both end the session and restart it.
			err = s.State.CatchUp(ctx, log)
		}
		return !c.follow && e.Seq == s.State.Head().Seq && s.State.StopReason() != "", err
	})
}

// showUpdates prints updates until isLast reports true. With a nil isLast, it prints them all.
func (c *tailCommand) showUpdates(updates iter.Seq2[runtime.Update, error], isLast func(eventlog.Event) (bool, error)) error {
	var (
		lines sessionview.Tail
		text  = liveText{out: c.env.Stdout}
	)
	for update, err := range updates {
		if err == nil && update.Event.Body == nil {
			if !c.env.JSON && !update.Delta.Reasoning {
				text.write(update.Delta.Text)
			}
			continue
		}
		if err == nil && c.env.JSON {
			err = screen.PrintJSONLine(c.env.Stdout, eventlog.Line{Session: update.Session, Record: update.Record})
		} else if err == nil {
			err = lines.Event(update.Session, text.before(update.Event)).Print(c.env.Stdout)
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

// liveText prints a reply as it is written. It drops write errors, which the next event meets too.
type liveText struct {
	out     io.Writer
	written strings.Builder
	midLine bool
}

func (t *liveText) write(text string) {
	t.written.WriteString(text)
	for line := range strings.Lines(screen.CleanLines(text)) {
		if !t.midLine { // the margin keeps the model's text from passing for an event
			line = "  │ " + line
		}
		_, _ = io.WriteString(t.out, line)
		t.midLine = !strings.HasSuffix(line, "\n")
	}
}

// before makes way for an event's lines. If the event is the reply that has been printed in part, it prints the rest,
// and returns the event without its text.
func (t *liveText) before(e eventlog.Event) eventlog.Event {
	switch body := e.Body.(type) {
	case *eventlog.ModelAsked:
		t.written.Reset()
	case *eventlog.ModelReplied:
		if rest, continues := strings.CutPrefix(body.Content.Text(), t.written.String()); continues && t.written.Len() > 0 {
			t.write(rest)
			shown := *body
			shown.Content = slices.DeleteFunc(slices.Clone(body.Content), func(b eventlog.Block) bool { return b.Text != "" })
			e.Body = &shown
		}
	}
	if t.midLine {
		_, _ = io.WriteString(t.out, "\n")
	}
	t.midLine = false
	return e
}
