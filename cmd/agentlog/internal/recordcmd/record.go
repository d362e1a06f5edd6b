package recordcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/relay"
	"github.com/agentlog/agentlog/runtime/policy"
)

type recordCommand struct {
	env            *cli.Env
	listen, policy string
	labels, set    []string
}

func newRecordCommand(env *cli.Env) *cobra.Command {
	c := &recordCommand{env: env}
	cmd := &cobra.Command{
		Use:   "record [flags] -- COMMAND...",
		Short: "Run a program, and record its model traffic in the log",
		Long: `record runs a program with ANTHROPIC_BASE_URL and OPENAI_BASE_URL pointed at a listener on loopback. It forwards
the requests to what those variables held, or else to the provider, and keeps each conversation as a session.
With --listen and no command it runs until it is stopped, and prints the variables to set.
Budgets hold for the whole run of a command, and without a command for each conversation.

It exits with the program's code, or with 2 if that is 0 and something could not be recorded.`,
		Example: `  agentlog record -- python agent.py
  agentlog record --label ticket=4711 --set budget.turns=50 -- claude -p "Make the tests pass"
  agentlog record --listen 127.0.0.1:8484`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // The flags after the program's name are the program's.
	flags.StringArrayVar(&c.labels, "label", nil, "give every session this `KEY=VALUE`; may be repeated")
	flags.StringVar(&c.listen, "listen", "", "listen at this `ADDRESS` or port on loopback (default: a free port)")
	flags.StringVar(&c.policy, "policy", "", "enforce the budgets of this policy `FILE` or built-in policy")
	flags.StringArrayVar(&c.set, "set", nil, "set this `KEY=VALUE` in the policy, such as budget.turns=20; may be repeated")
	return cmd
}

func (c *recordCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && c.listen == "" {
		return cli.UsageError(cmd, errors.New("record needs a command after --, or --listen"))
	}
	config, err := c.journalConfig(cmd, args)
	if err != nil {
		return err
	}
	ctx := context.WithoutCancel(cmd.Context()) // An interrupt must not keep the last replies from being stored.
	listener, err := endpoint.Listen(ctx, cmp.Or(c.listen, "0"))
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	upstreams, err := findUpstreams(listener.URL, args)
	if err != nil {
		return err
	}
	log, err := c.env.Log.Share(ctx)
	if err != nil {
		return err
	}
	recorder := relay.New(log, relay.Config{
		Journal: config, Next: relay.ProxyTransport(), Warn: func(message string) { c.env.Warn("agentlog: " + message) },
	})
	proxy := relay.NewProxy(recorder)
	variables := upstreams.addTo(proxy, listener.URL)
	listener.Serve(proxy)

	code, started := cli.ExitCode(0), true
	if len(args) == 0 {
		err = c.waitForSignal(cli.UntilSignalled(cmd.Context()), listener.URL, variables)
	} else {
		recorded := program{args: args, variables: variables}
		if config.Policy != nil { // The program must not lift the kill switch that holds it.
			recorded.origin.Log = procmark.NameOf(log)
		}
		if code, started = recorded.run(ctx, c.env.Output); code != 0 {
			recorder.Interrupt(fmt.Sprintf("the program ended with exit code %d", code))
		}
	}
	// The recorder is closed first, so that it is not the client that seems to have cancelled what is under way.
	err = errors.Join(err, recorder.Close(ctx))
	listener.Close()
	err = errors.Join(err, log.Close())
	if started {
		c.env.Notice(summary(recorder.Sessions(), recorder.Counts(), c.env.Log.Flag, len(args) > 0))
	}
	if err != nil {
		c.env.PrintError(err)
		return cmp.Or(code, cli.ExitBadInput)
	}
	return code
}

func (c *recordCommand) journalConfig(cmd *cobra.Command, args []string) (config journal.Config, err error) {
	if config.Labels, err = plan.Labels(c.labels); err != nil {
		return config, fmt.Errorf("--label: %w", err)
	}
	config.Secrets = append(c.env.Log.Secrets(), credential.InText(strings.Join(args, " "))...)
	if config.Standing = len(args) == 0; !config.Standing {
		config.OneBudget = true
		config.Folder, _ = os.Getwd() // A session may lack its folder.
	}
	if cmd.Flags().Changed("policy") && c.policy == "" { // A script may have left a variable unset.
		return config, cli.UsageError(cmd, errors.New("--policy is empty"))
	}
	if c.policy == "" && len(c.set) == 0 {
		return config, nil
	}
	enforced, err := c.loadPolicy()
	if err != nil {
		return config, err
	}
	config.Policy = (*controls.Policy)(enforced)
	if ignored := journal.Unenforced(config.Policy); len(ignored) > 0 {
		c.env.Warn("agentlog: record enforces only budgets and the kill switch, and not " + strings.Join(ignored, ", "))
	}
	return config, nil
}

func (c *recordCommand) loadPolicy() (*policy.Policy, error) {
	edits, err := plan.Edits(nil, c.set)
	if err != nil {
		return nil, err
	}
	base := policy.MustParse("default: allow")
	if c.policy != "" {
		if base, err = policyfile.Load(c.policy); err != nil {
			return nil, err
		}
	}
	return base.With(edits...)
}
