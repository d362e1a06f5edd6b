package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

func (a *app) denyCommand() *cobra.Command {
	var author authorFlags
	cmd := &cobra.Command{
		Use:     "deny ID [CALL]",
		Short:   "Refuse a held call; the model is told why",
		Example: `  agentlog deny 7f3a --why "Leave the lock file alone."`,
	}
	return a.answers(author.addTo(cmd), projector.WaitApproval, func(o *runtime.Operator, session, call string) error {
		return o.Deny(cmd.Context(), session, call, author.options()...)
	})
}

var resolutions = map[string]eventlog.Outcome{"done": eventlog.OutcomeOK, "not-done": eventlog.OutcomeNotRun, "unknown": eventlog.OutcomeUnknown}

func (a *app) resolveCommand() *cobra.Command {
	var (
		author authorFlags
		as     string
	)
	cmd := &cobra.Command{
		Use:   "resolve ID [CALL] --as done|not-done|unknown",
		Short: "Say whether a call in doubt took effect",
		Long: `A call is in doubt when it started and its outcome was lost. A command outlives a run that is killed,
so not-done is accepted only once it has ended. Look at what it would have changed, and say.
The call is not run again: the model is told what you said.`,
		Example: "  agentlog resolve 7f3a --as done",
	}
	cmd.Flags().StringVar(&as, "as", "", "`WHAT` happened: done, not-done or unknown")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if resolutions[as] == "" {
			return usageError(cmd, errors.New("resolve needs --as done, not-done or unknown"))
		}
		return nil
	}
	return a.answers(author.addTo(cmd), projector.WaitInDoubt, func(o *runtime.Operator, session, call string) error {
		return o.Resolve(cmd.Context(), session, call, resolutions[as], author.options()...)
	})
}

// answers makes cmd answer one call that waits for a reason.
func (a *app) answers(cmd *cobra.Command, reason projector.WaitReason, answer func(o *runtime.Operator, session, call string) error) *cobra.Command {
	cmd.Args = operands(1, 2, anID)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.steer(cmd.Context(), args[0], func(o *runtime.Operator, s *fold.State) error {
			call, err := chosenCall(s, reason, args[1:])
			if err != nil {
				return err
			}
			return answer(o, s.Session(), call)
		})
	}
	return cmd
}

// chosenCall is the call that was given on the command line, or else the only one that waits for the reason.
func chosenCall(s *fold.State, reason projector.WaitReason, given []string) (string, error) {
	if len(given) > 0 {
		return given[0], nil
	}
	var call string
	var named []string
	for _, p := range (*projector.State)(s).Pending() {
		if p.Reason == reason {
			call, named = p.Call, append(named, fmt.Sprintf("%s (%s)", p.Call, screen.Clip(p.Tool+" "+p.Args, 60)))
		}
	}
	waits := map[projector.WaitReason]string{projector.WaitApproval: "waiting for approval", projector.WaitInDoubt: "in doubt"}[reason]
	switch {
	case len(named) > 1:
		return "", fmt.Errorf("%d calls are %s; name one: %s", len(named), waits, strings.Join(named, ", "))
	case len(named) == 1:
		return call, nil
	case pausedAsCopy(s):
		return "", fmt.Errorf("session %s has no call %s yet; it is a copy, and resume finds out which of its calls need an answer", s.Session(), waits)
	case reason == projector.WaitInDoubt && s.InFlight():
		return "", fmt.Errorf("session %s has no call in doubt yet; if its process has died, resume finds out what is", s.Session())
	}
	return "", fmt.Errorf("session %s has no call %s; it is %s", s.Session(), waits, s.Status())
}
