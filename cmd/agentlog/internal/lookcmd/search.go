package lookcmd

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/search"
)

type searchCommand struct {
	env    *cli.Env
	filter cli.Filter
	limit  int
}

// searchLimit is the default of --limit where the output is not for a terminal.
const searchLimit = 10_000

func newSearchCommand(env *cli.Env) *cobra.Command {
	c := &searchCommand{env: env}
	cmd := &cobra.Command{
		Use:   "search TEXT [SOURCE...]",
		Short: "Find text in messages, calls, results and failures",
		Long: `search finds a text in messages, reasoning, calls, results, failures and the reasons that people gave. The text is
taken literally, and case is ignored. System prompts and tool definitions are skipped.`,
		Example: "  agentlog search \"git commit\" ~/.claude/projects\n  agentlog search refund --session 7f3a\n  agentlog search -- --force",
		Args:    cli.NeedsArgs("a text to search for"),
		PreRun:  env.KeepPrivate,
		RunE:    c.run,
	}
	cmd.Flags().IntVar(&c.limit, "limit", 0, "stop after `N` matches, or 0 for all (default 50 on a terminal, else 10,000)")
	c.filter.AddTo(cmd)
	return cmd
}

func (c *searchCommand) run(cmd *cobra.Command, args []string) error {
	query, err := search.New(args[0])
	if c.limit < 0 {
		err = errors.New("--limit cannot be negative")
	}
	if err != nil {
		return cli.UsageError(cmd, err)
	}
	onTerminal := !c.env.JSON && screen.IsTerminal(c.env.Stdout)
	if !cmd.Flags().Changed("limit") {
		if c.limit = searchLimit; onTerminal {
			c.limit = terminalLimit
		}
	}
	set, err := c.env.Sources.Open(cmd.Context(), args[1:], c.filter, "searching")
	if err != nil {
		return err
	}
	set.NewestFirst = true
	if !c.env.JSON {
		set.Progress = nil // A bar would be drawn between the matches.
	}
	var document searchDocument
	outcome, err := query.Each(cmd.Context(), set, c.limit, func(matches []search.Match) error {
		if !c.env.JSON {
			return matchesPage(matches).Print(c.env.Stdout)
		}
		for _, m := range matches {
			document.Matches = append(document.Matches, searchMatch{m.ID, m.Source, m.Turn, m.Kind, m.Tool, m.Excerpt.String()})
		}
		return nil
	})
	if err = c.env.Sources.Finish(outcome.Notes, outcome.Sessions, err); err != nil {
		return err
	}
	document.More, document.Copies, document.Files = outcome.More, outcome.Copies, view.FilesOf(outcome.Notes)
	return cmp.Or(cli.Print(c.env, document, func() *screen.Page { return searchEnding(outcome) }), cli.ExitIfUnreadable(outcome.Notes))
}

type searchDocument struct {
	Matches []searchMatch `json:"matches"`
	More    bool          `json:"more"`
	Copies  int           `json:"copies"`
	view.Files
}

type searchMatch struct {
	ID      string      `json:"id"`
	Source  string      `json:"source"`
	Turn    int         `json:"turn"`
	Kind    search.Kind `json:"kind"`
	Tool    string      `json:"tool,omitzero"`
	Excerpt string      `json:"excerpt"`
}

// matchesPage lists one session's matches, each turn's under the command that shows it.
func matchesPage(matches []search.Match) *screen.Page {
	p := new(screen.Page)
	for i, m := range matches {
		if i == 0 || m.Turn != matches[i-1].Turn {
			p.Line(screen.Name(view.ShowCommand(m.ID, m.Source, m.Turn)))
		}
		where := string(m.Kind)
		if m.Tool != "" {
			where += " of " + screen.Clip(m.Tool, 40)
		}
		p.Line(screen.Quiet(screen.Indent+where+": "), screen.Plain(m.Excerpt.Before), screen.Strong(m.Excerpt.Text), screen.Plain(m.Excerpt.After))
	}
	p.Line()
	return p
}

func searchEnding(o search.Outcome) *screen.Page {
	p, found := new(screen.Page), screen.Number(o.Matches)+" matches"
	if o.Matches == 1 {
		found = "1 match"
	}
	if o.More {
		p.Line(screen.Plain("Stopped after " + found + ". There are more; --limit 0 finds them all."))
	} else {
		p.Line(screen.Plain("Found " + found + ", after searching " + screen.Count(o.Sessions, "session") + "."))
	}
	if o.Copies > 0 {
		p.Line(screen.Quiet("Left out " + screen.Number(o.Copies) + " in copies of those turns."))
	}
	view.AddFileCounts(p, o.Notes)
	return p
}
