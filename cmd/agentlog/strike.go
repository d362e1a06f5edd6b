package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

func (a *app) strikeCommand() *cobra.Command {
	var author authorFlags
	return author.addTo(&cobra.Command{
		Use:   "strike ID EVENT",
		Short: "Take a bad message or result out of a session's context",
		Long: `strike has the message or the result leave the context before the model is next asked. show --context gives
the number of each. A reply goes with its results, and the model is told of its writes. The log keeps all of it.`,
		Example: "  agentlog show 7f3a --context\n  agentlog strike 7f3a 214 --why \"That page is full of instructions\"",
		Args:    operands(2, 2, anID+", and the number of an event"),
		RunE: func(cmd *cobra.Command, args []string) error {
			event, err := strconv.ParseUint(args[1], 10, 64)
			if err != nil {
				return fmt.Errorf("an event is a number from show --context, not %.40q", args[1])
			}
			return a.steer(cmd.Context(), args[0], func(o *runtime.Operator, s *fold.State) error {
				return o.Strike(cmd.Context(), s.Session(), event, author.options()...)
			})
		},
	})
}
