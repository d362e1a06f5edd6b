package steercmd

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// factCommand is confirm or refute, which differ only in the judgement that they record.
type factCommand struct {
	env    *cli.Env
	author authorFlags
	judge  func(*runtime.Operator, context.Context, string, int, ...runtime.RequestOption) error
}

func newConfirmCommand(env *cli.Env) *cobra.Command {
	c := &factCommand{env: env, judge: (*runtime.Operator).Confirm}
	return c.bind(&cobra.Command{
		Use:     "confirm ID FACT...",
		Short:   "Vouch for progress that the model has reported",
		Long:    "A fact counts as done only once a check or a person has confirmed it. show --checkpoint gives the number of each.",
		Example: "  agentlog show 7f3a --checkpoint\n  agentlog confirm 7f3a 3 4",
	})
}

func newRefuteCommand(env *cli.Env) *cobra.Command {
	c := &factCommand{env: env, judge: (*runtime.Operator).Refute}
	return c.bind(&cobra.Command{
		Use:     "refute ID FACT...",
		Short:   "Withdraw progress that does not hold; the model is told why",
		Example: `  agentlog refute 7f3a 4 --why "It fails on an empty file."`,
	})
}

func (c *factCommand) bind(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = cli.Args(2, math.MaxInt, cli.SessionArg+", and the number of a fact"), c.run
	c.author.addTo(cmd)
	c.env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *factCommand) run(cmd *cobra.Command, args []string) error {
	s, err := operate.Request(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		facts, err := parseFacts(s, args[1:])
		for i := 0; i < len(facts) && err == nil; i++ {
			err = c.judge(o, cmd.Context(), s.Session(), facts[i], c.author.options()...)
		}
		return err
	})
	if err != nil {
		return withoutWhy(err, "request")
	}
	return cli.Print(c.env, document.CheckpointOf((*projector.State)(s.State)), func() *screen.Page { return sessionview.Checkpoint(s.State) })
}

// parseFacts checks every number before any fact is judged, so that a typo in one leaves the others unchanged.
func parseFacts(s *fold.State, words []string) (facts []int, err error) {
	for _, word := range words {
		fact, err := strconv.Atoi(word)
		if err != nil || s.Fact(fact) == nil {
			return nil, fmt.Errorf("session %s has no fact %.40q; show --checkpoint lists them", s.Session(), word)
		}
		if !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	return facts, nil
}
