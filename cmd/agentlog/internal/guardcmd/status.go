package guardcmd

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/policy"
)

type statusCommand struct{ env *cli.Env }

type statusDocument struct {
	// OK is set if there is a guard, and none has a problem.
	OK     bool          `json:"ok"`
	Guards []guardStatus `json:"guards"`
}

type guardStatus struct {
	targetDocument
	Policy  string `json:"policy"`
	Program string `json:"program"`
	// Log is null if each session goes to its project's.
	Log       *string    `json:"log"`
	LastFired *time.Time `json:"last_fired"`
	// Spent is null if the policy has no limit on all sessions' cost.
	Spent    *spentDocument  `json:"spent"`
	Problems []setup.Problem `json:"problems"`
}

// spentDocument is what all guarded sessions have spent in the present period.
type spentDocument struct {
	USD      float64 `json:"usd"`
	LimitUSD float64 `json:"limit_usd"`
}

func newStatusCommand(env *cli.Env) *cobra.Command {
	c := &statusCommand{env}
	return &cobra.Command{
		Use:   "status [claude-code|codex]",
		Short: "Say whether the guard's hook really fires",
		Long: `status looks at the user's guards, and at those of the current project. It checks that the program and the policy
are there, that hooks are not turned off, that Codex trusts the hook, and that no session has made calls without it.
It also reports what blocks every call: a log that cannot be used, the kill switch, or the cap on all sessions' cost.

Exit codes: 0 every guard works; 1 there is no guard, or one has a problem.`,
		Example:   "  agentlog guard status\n  agentlog guard status codex --json",
		Args:      clientOperand(0),
		ValidArgs: setup.Clients,
		RunE:      c.run,
	}
}

func (c *statusCommand) run(cmd *cobra.Command, args []string) error {
	here, err := currentProject()
	if err != nil {
		return err
	}
	doc, problems := statusDocument{}, 0
	for _, client := range namedClients(args) {
		for _, target := range []setup.Target{{Client: client}, {Client: client, Project: here}} {
			if st := target.Status(here); st.Installed || len(st.Problems) > 0 {
				g := c.statusOf(cmd.Context(), target, st)
				doc.Guards, problems = append(doc.Guards, g), problems+len(g.Problems)
			}
		}
	}
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	doc.OK = len(doc.Guards) > 0 && problems == 0
	if err := cli.Print(c.env, doc, func() *screen.Page { return doc.page(namedClients(args)) }); err != nil || doc.OK {
		return err
	}
	return cli.ExitFound
}

// statusOf adds to what the settings say the state of the policy, and the evidence of the client's sessions.
func (c *statusCommand) statusOf(ctx context.Context, target setup.Target, st setup.Status) guardStatus {
	g := guardStatus{targetDocument: documentOf(target, st.File), Policy: st.Hook.Policy, Program: st.Hook.Program, Problems: st.Problems}
	if !st.Installed {
		return g
	}
	if st.Hook.Log != "" {
		g.Log = new(cli.Redact(st.Hook.Log))
	}
	if !st.Fired.IsZero() {
		g.LastFired = new(st.Fired.UTC())
	}
	g.Problems = append(g.Problems, policyProblems(st.Hook.Policy)...)
	blockages, spent := c.blockages(ctx, target.Client, st)
	if g.Problems = append(g.Problems, blockages...); spent != nil {
		g.Spent = &spentDocument{spent.Total.USD(), spent.Limit.USD()}
	}
	if started := missedSession(ctx, target, st); !started.IsZero() {
		g.Problems = append(g.Problems, setup.Problem{Kind: setup.NotFiring, Message: fmt.Sprintf(
			"A session that began at %s made calls, and the hook has not fired since. Once the cause is gone, a new session clears this.",
			started.Local().Format(time.DateTime))})
	}
	return g
}

func policyProblems(ref string) []setup.Problem {
	var (
		text, edited []byte
		err          error
	)
	if policyfile.IsBuiltIn(ref) {
		_, err = policyfile.Read(ref)
	} else if text, edited, err = controlfile.Confirmed(ref); err == nil {
		_, err = policy.Parse(text)
	}
	if err == nil && edited != nil {
		if _, err = policy.Parse(edited); err == nil {
			return []setup.Problem{{Kind: setup.PolicyEdited, Message: "The policy has been edited, and the guard keeps to the one that you " +
				"last confirmed. To see the change and accept it: " + view.CommandLine("review", []string{ref})}}
		} else if policyfile.IsGone(ref) {
			_, err = os.Stat(ref)
		}
		err = fmt.Errorf("%w. The guard keeps to the one that you last confirmed, and this puts it back: %s", err, view.CommandLine("review", []string{ref}, "--undo"))
	}
	if err != nil {
		return []setup.Problem{{Kind: setup.BadPolicy, Message: "The policy cannot be used: " + err.Error()}}
	}
	return nil
}

// missedSession returns the start of a session that should have fired the hook and has not, or else the zero time.
// Such a session began after the guard was installed and after the hook last fired, and has a call with an outcome.
func missedSession(ctx context.Context, target setup.Target, st setup.Status) (started time.Time) {
	const latestFiles = 10
	if st.Since.IsZero() && st.Fired.IsZero() { // A hook that was written by hand may be newer than every session.
		return started
	}
	since := st.Since
	if st.Fired.After(since) {
		since = st.Fired
	}
	ctx, cancel := context.WithTimeout(ctx, recentTime)
	defer cancel()
	set, _ := recentSessions(ctx, target.Client, since, latestFiles) // Sessions that cannot be read are no evidence.
	if set == nil {
		return started
	}
	set.Filter.Since, set.Skim = since, true
	_, _ = source.Each(ctx, set, func(r *source.Recording) error {
		var began time.Time
		for event, err := range r.Skim(ctx) {
			if err != nil {
				return r.Broken(err)
			}
			if began.IsZero() && event.At != 0 {
				began = event.At.Time()
			}
			switch body := event.Body.(type) {
			case *eventlog.Started:
				if target.Project != "" && (body.Folder == nil || !realpath.Within(realpath.Of(body.Folder.Path), target.Project)) {
					return nil
				}
			case *eventlog.ToolReturned:
				if body.Outcome == eventlog.OutcomeOK {
					started = began
					return source.ErrStop
				}
			}
		}
		return nil
	})
	return started
}

func (d statusDocument) page(clients []string) *screen.Page {
	page := new(screen.Page)
	for _, g := range d.Guards {
		page.Gap()
		switch {
		case len(g.Problems) > 0:
			page.Line(screen.Strong(g.title()+": "), screen.Bad("the guard needs your attention"))
		case g.LastFired == nil:
			page.Line(screen.Strong(g.title()+": "), screen.Good("the guard is ready"), screen.Plain(", and no session has used it yet"))
		default:
			page.Line(screen.Strong(g.title()+": "), screen.Good("the guard is on"))
		}
		table := screen.Table{Indent: screen.Indent, Align: "ll"}
		table.Row(screen.Quiet("settings"), screen.Plain(g.Settings))
		if g.Program != "" {
			table.Row(screen.Quiet("program"), screen.Plain(g.Program))
			table.Row(screen.Quiet("policy"), screen.Plain(g.Policy))
		}
		if g.Log != nil {
			table.Row(screen.Quiet("log"), screen.Plain(*g.Log))
		}
		if g.LastFired != nil {
			table.Row(screen.Quiet("last fired"), screen.Plain(g.LastFired.Local().Format(time.DateTime)))
		}
		if s := g.Spent; s != nil {
			used, limit := phrase.RoundedDollars(eventlog.USD(s.USD)), phrase.RoundedDollars(eventlog.USD(s.LimitUSD))
			table.Row(screen.Quiet("spent"), screen.Plain(used+" of "+limit+" in this period"))
		}
		page.Table(&table)
		addProblems(page, g.Problems)
	}
	if len(d.Guards) == 0 {
		page.Line(screen.Plain("The guard is not installed. To install it: " + view.CommandLine("guard install", clients[:1])))
	}
	return page
}

func addProblems(page *screen.Page, problems []setup.Problem) {
	for _, problem := range problems {
		page.Line(screen.Plain(screen.Indent), screen.Caution(problem.Message))
	}
}
