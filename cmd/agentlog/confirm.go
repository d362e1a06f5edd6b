package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
)

func (a *app) confirmCommand() *cobra.Command {
	return a.judgesFacts((*runtime.Operator).Confirm, &cobra.Command{
		Use:     "confirm ID FACT...",
		Short:   "Vouch for progress that the model has reported",
		Long:    "A fact counts as done only once a check or a person has confirmed it. show --checkpoint gives the number of each.",
		Example: "  agentlog show 7f3a --checkpoint\n  agentlog confirm 7f3a 3 4",
	})
}

func (a *app) refuteCommand() *cobra.Command {
	return a.judgesFacts((*runtime.Operator).Refute, &cobra.Command{
		Use:     "refute ID FACT...",
		Short:   "Withdraw progress that does not hold; the model is told why",
		Example: `  agentlog refute 7f3a 4 --why "It fails on an empty file."`,
	})
}

func (a *app) judgesFacts(judge func(*runtime.Operator, context.Context, string, int, ...runtime.RequestOption) error, cmd *cobra.Command) *cobra.Command {
	var author authorFlags
	cmd.Args = operands(2, math.MaxInt, anID+", and the number of a fact")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := a.operate(cmd.Context(), args[0], func(o *runtime.Operator, s *fold.State) error {
			facts, err := factsOf(s, args[1:])
			for i := 0; i < len(facts) && err == nil; i++ {
				err = judge(o, cmd.Context(), s.Session(), facts[i], author.options()...)
			}
			return err
		})
		if err != nil {
			return err
		}
		return output(a, control.CheckpointOf(s.State), func() *screen.Page { return view.Checkpoint(s.State) })
	}
	return author.addTo(cmd)
}

// factsOf checks them all first, so that a slip in one leaves the others alone.
func factsOf(s *fold.State, words []string) (facts []int, err error) {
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
