package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

func (a *app) sendCommand() *cobra.Command {
	var once string
	cmd := &cobra.Command{
		Use:     "send ID TEXT",
		Short:   "Add a message, which the model hears in its next turn",
		Long:    "send records a message for a live driver, or for the next resume. A TEXT of - is read from standard input.",
		Example: `  agentlog send 7f3a "Also update the changelog."`,
		Args:    operands(2, math.MaxInt, anID+", and a message"),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := textOf(cmd.Context(), args[1:])
			if err != nil {
				return err
			}
			return a.steer(cmd.Context(), args[0], func(o *runtime.Operator, s *fold.State) error {
				return o.Post(cmd.Context(), s.Session(), text, runtime.Once(once))
			})
		},
	}
	cmd.Flags().StringVar(&once, "once", "", "a `KEY` that makes it safe to send again: the session takes each once")
	return cmd
}

func (a *app) pauseCommand() *cobra.Command {
	return a.requests((*runtime.Operator).Pause, &cobra.Command{
		Use:     "pause ID",
		Short:   "Have a session pause at its next safe point",
		Long:    "pause lets the model call or the tools in flight finish. Nothing more starts until resume.",
		Example: "  agentlog pause 7f3a --why \"Wait for the review\"\n  agentlog resume 7f3a",
	})
}

func (a *app) cancelCommand() *cobra.Command {
	return a.requests((*runtime.Operator).Cancel, &cobra.Command{
		Use:     "cancel ID",
		Short:   "End a session's work at once",
		Long:    "Nothing starts after cancel. A call that is running is ended, and its outcome is unknown.\nA new message takes the session up again.",
		Example: `  agentlog cancel 7f3a --why "Wrong repository"`,
	})
}

func (a *app) requests(request func(*runtime.Operator, context.Context, string, ...runtime.RequestOption) error, cmd *cobra.Command) *cobra.Command {
	var author authorFlags
	cmd.Args = operands(1, 1, anID)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.steer(cmd.Context(), args[0], func(o *runtime.Operator, s *fold.State) error {
			return request(o, cmd.Context(), s.Session(), author.options()...)
		})
	}
	return author.addTo(cmd)
}
