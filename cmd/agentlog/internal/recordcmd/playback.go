package recordcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/playback"
)

type playbackCommand struct {
	env    *cli.Env
	filter cli.Filter
	config playback.Config
}

func newPlaybackCommand(env *cli.Env) *cobra.Command {
	c := &playbackCommand{env: env}
	cmd := &cobra.Command{
		Use:   "playback [SOURCE...] [flags] -- COMMAND...",
		Short: "Run a program, and answer its model requests from recordings",
		Long: `playback runs a program with ANTHROPIC_BASE_URL and OPENAI_BASE_URL pointed at a listener on loopback, which answers
from what record has kept. It needs no key, and forwards nothing.

Only the model is played back. The program's own tools do run: its commands, file edits and API calls happen again.

The current date and time, generated ids, temporary paths, loopback ports and how long a tool took may differ from the
recording. Any other difference is a miss. playback exits with the program's code, or with 1 if that is 0 and a request
had no recording, no request came, or the program played only a part of what one run of record kept.`,
		Example: `  agentlog playback -- python agent.py
  agentlog playback testdata/refund.jsonl --ignore 'build (\d+)' -- npm test
  agentlog playback --label ticket=4711 -- claude -p "Make the tests pass"`,
		Args: needsCommand,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.config.Ignore, "ignore", nil, "let what this `REGEXP` matches, or its groups, differ; may be repeated")
	flags.StringArrayVar(&c.config.IgnoreFields, "ignore-field", nil, "let the JSON field with this `NAME` differ; may be repeated")
	flags.BoolVar(&c.config.Partial, "partial", false, "let the program play only a part of a recorded run")
	c.filter.AddTo(cmd)
	return cmd
}

func needsCommand(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash < 0 || dash == len(args) {
		return cli.UsageError(cmd, errors.New("playback needs a command after --"))
	}
	return nil
}

func (c *playbackCommand) run(cmd *cobra.Command, args []string) error {
	paths, command := args[:cmd.ArgsLenAtDash()], args[cmd.ArgsLenAtDash():]
	c.config.Secrets = slices.Concat(c.env.Log.Secrets(), credential.InEnvironment(os.Environ()),
		credential.InText(strings.Join(command, " ")), []string{madeUpKey})
	player, err := playback.New(c.config)
	if err != nil {
		return cli.UsageError(cmd, err)
	}
	sessions, err := c.load(cmd.Context(), player, paths)
	if err != nil {
		return err
	}
	listener, err := endpoint.Listen(context.WithoutCancel(cmd.Context()), "0")
	if err != nil {
		return err
	}
	defer listener.Close()
	listener.Serve(player)

	c.env.Warn("agentlog: playing back the model from " + screen.Count(sessions, "session") + ". The program's own tools do run.")
	variables := append(baseVariables(listener.URL+"/anthropic", listener.URL+"/openai/v1"), madeUpKeys()...)
	code, started := program{args: command, variables: variables}.run(cmd.Context(), c.env.Output)
	listener.Close()
	report := player.Report()
	if started {
		c.env.Notice(playbackSummary(report))
	}
	if report.Missed > 0 || report.Bypassed() || report.Incomplete {
		return cmp.Or(code, cli.ExitFound)
	}
	return code
}

// load reads the recordings. It fails if any cannot be read, since an older one might then answer in its place.
func (c *playbackCommand) load(ctx context.Context, player *playback.Player, paths []string) (sessions int, err error) {
	set, err := c.env.Sources.Open(ctx, paths, c.filter, "reading")
	if err != nil {
		return 0, err
	}
	sessions, notes, err := player.Load(ctx, set)
	switch err = cmp.Or(c.env.Sources.Finish(notes, sessions, err), cli.ExitIfUnreadable(notes)); {
	case err != nil || sessions > 0:
		return sessions, err
	case c.filter.Given():
		return 0, fmt.Errorf("%w; check --session, --label, --since and --until against agentlog list", playback.ErrNoneChosen)
	default:
		return 0, fmt.Errorf("%w; make some with agentlog record -- COMMAND", playback.ErrNoRecordings)
	}
}

const madeUpKey = "agentlog-playback-needs-no-key"

// madeUpKeys returns NAME=VALUE pairs for the keys that the environment lacks, since the SDKs do not start without one.
func madeUpKeys() (pairs []string) {
	if os.Getenv("ANTHROPIC_API_KEY")+os.Getenv("ANTHROPIC_AUTH_TOKEN")+os.Getenv("CLAUDE_CODE_OAUTH_TOKEN") == "" {
		pairs = append(pairs, "ANTHROPIC_API_KEY="+madeUpKey)
	}
	if os.Getenv("OPENAI_API_KEY") == "" {
		// The OpenAI Agents SDK would send its traces to OpenAI with this key, whatever the base URL is.
		pairs = append(pairs, "OPENAI_API_KEY="+madeUpKey, "OPENAI_AGENTS_DISABLE_TRACING=1")
	}
	// A key would outrank Codex's sign-in, and Codex would then offer the model other tools than it did when recorded.
	if _, err := os.Stat(filepath.Join(codexHome(), "auth.json")); err != nil && os.Getenv("CODEX_API_KEY") == "" {
		pairs = append(pairs, "CODEX_API_KEY="+madeUpKey)
	}
	return pairs
}

func playbackSummary(report playback.Report) *screen.Page {
	const maxUnplayed = 5
	p := new(screen.Page)
	for _, miss := range report.Misses {
		lines := miss.Lines()
		p.Line(screen.Bad("agentlog: "), screen.Plain(lines[0]))
		for _, line := range lines[1:] {
			p.Line(screen.Plain(line))
		}
		if flag, value := "--ignore", cmp.Or(miss.Ignore, miss.IgnoreField); value != "" {
			if miss.Ignore == "" {
				flag = "--ignore-field"
			}
			p.Line(screen.Plain("  If that difference does not matter, add: " + flag + " " + view.Quote(value)))
		}
	}
	total := "agentlog: played back " + screen.Count(report.Answered, "request")
	switch {
	case report.Bypassed():
		p.Line(screen.Bad("agentlog: no model request reached playback, so nothing was tested."))
		p.Line(screen.Plain("  The program ended early, or it has a base URL of its own and may have called a real model."))
		p.Line(screen.Plain("  It must take the URL from ANTHROPIC_BASE_URL or OPENAI_BASE_URL, and not from its code, settings or .env file."))
	case report.Missed > 0:
		p.Line(screen.Bad(total + ", and " + screen.Number(report.Missed) + " had no recording."))
		addAlternatives(p, report)
	case report.Incomplete:
		p.Line(screen.Bad(total + ", but the recorded run has more."))
		addAlternatives(p, report)
		p.Line(screen.Plain("  " + report.UnplayedCauses()))
		p.Line(screen.Plain("  If it should now ask less, record again. To play a part, choose it with --session or --label, or add --partial."))
	default:
		p.Line(screen.Plain(total + "."))
	}
	if len(report.Differed) > 0 {
		p.Line(screen.Plain("  allowed to differ: " + strings.Join(report.Differed, ", ")))
	}
	for _, unplayed := range report.Unplayed[:min(len(report.Unplayed), maxUnplayed)] {
		p.Line(screen.Caution("  " + unplayed.String()))
	}
	if more := len(report.Unplayed) - maxUnplayed; more > 0 {
		p.Line(screen.Caution("  not played: requests in " + screen.Count(more, "more session")))
	}
	if report.OtherSessions > 0 {
		p.Line(screen.Quiet("  unused: " + screen.Count(report.OtherSessions, "session") + " of other runs"))
	}
	for _, route := range report.Refused {
		p.Line(screen.Caution("  answered with 404, since only requests for replies are recorded: " + route))
	}
	return p
}

// addAlternatives gives the flag for each other run that the program may have been meant to repeat.
func addAlternatives(p *screen.Page, report playback.Report) {
	if len(report.Alternatives) == 0 {
		return
	}
	p.Line(screen.Plain("  " + playback.SeveralRuns + " To choose another, add:"))
	for _, other := range report.Alternatives {
		p.Line(screen.Plain("    --label "+view.Quote(journal.RunLabel+"="+other.Run)), screen.Quiet("  ("+other.String()+")"))
	}
	if report.MoreAlternatives > 0 {
		p.Line(screen.Quiet("    and " + screen.Count(report.MoreAlternatives, "more run")))
	}
}
