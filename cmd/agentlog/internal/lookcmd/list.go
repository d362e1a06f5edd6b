package lookcmd

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

type listCommand struct {
	env    *cli.Env
	filter cli.Filter
	limit  int
}

// terminalLimit is the default of --limit on a terminal.
const terminalLimit = 50

func newListCommand(env *cli.Env) *cobra.Command {
	c := &listCommand{env: env}
	cmd := &cobra.Command{
		Use:     "list [SOURCE...]",
		Short:   "List sessions, a log's newest first",
		Example: "  agentlog list --label outcome=failed --since 7d\n  agentlog list ~/.claude/projects",
		PreRun:  env.KeepPrivate,
		RunE:    c.run,
	}
	cmd.Flags().IntVar(&c.limit, "limit", 0, "list at most `N`, or 0 for all (default 50 on a terminal, else all)")
	c.filter.AddTo(cmd)
	return cmd
}

func (c *listCommand) run(cmd *cobra.Command, paths []string) error {
	limit := c.limit
	if limit < 0 {
		return cli.UsageError(cmd, errors.New("--limit cannot be negative"))
	}
	if !cmd.Flags().Changed("limit") && !c.env.JSON && screen.IsTerminal(c.env.Stdout) {
		limit = terminalLimit
	}
	set, err := c.env.Sources.Open(cmd.Context(), paths, c.filter, "listing")
	if err != nil {
		return err
	}
	set.NewestFirst = true
	// One extra tells whether there are more.
	found, notes, err := c.env.Sources.Settled(cmd.Context(), set, limit+min(limit, 1))
	if err != nil {
		return err
	}
	more := limit > 0 && len(found) > limit
	if more {
		found = found[:limit]
	}
	var sessions []projector.Summary
	document := listDocument{Files: view.FilesOf(notes)}
	for _, s := range found {
		if c.env.JSON {
			document.Sessions = append(document.Sessions, view.SessionOf(s.Own(), s.Source))
		} else {
			sessions = append(sessions, s.Own())
		}
	}
	return cmp.Or(cli.Print(c.env, document, func() *screen.Page { return listPage(sessions, more, notes) }), cli.ExitIfUnreadable(notes))
}

type listDocument struct {
	Sessions []view.Session `json:"sessions"`
	view.Files
}

// listPage has a line for each session. more is set if the limit left some out.
func listPage(sessions []projector.Summary, more bool, notes source.Notes) *screen.Page {
	p, t := new(screen.Page), screen.Table{Align: "lllrrll"}
	t.Header("id", "status", "outcome", "turns", "calls", "started", "goal")
	copied := 0
	for _, s := range sessions {
		copied += s.CopiedTurns
		t.Row(screen.Name(s.Session), view.StatusSpan(s), view.OutcomeSpan(s.Outcome()), view.NumberSpan(s.Turns),
			view.NumberSpan(s.ToolCalls()), screen.Plain(view.TimeText(s.Started)), screen.Plain(screen.Clip(s.Goal, 40)))
	}
	if len(sessions) == 0 {
		p.Line(screen.Plain("No sessions."))
	} else {
		p.Table(&t)
	}
	if copied > 0 {
		p.Line(screen.Quiet("The counts leave out " + screen.Count(copied, "turn") + " copied from other sessions."))
	}
	if more {
		p.Line(screen.Quiet("There are more; --limit 0 lists them all."))
	}
	view.AddFileCounts(p, notes)
	return p
}
