package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/procmark"
)

func (a *app) reviewCommand() *cobra.Command {
	var accept, undo bool
	cmd := &cobra.Command{
		Use:   "review FILE",
		Short: "Accept or undo what a command did to a policy or an agent file",
		Long: `An agent may not set its own limits. So if its policy or agent file changes while one of its commands runs,
that file is not used again until a person has looked at it. review shows the change, and exits with 4 until
it is accepted or undone.`,
		Example: "  agentlog review policy.yaml\n  agentlog review policy.yaml --undo",
		Args:    operands(1, 1, "a policy or an agent file"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.review(args[0], accept, undo) },
	}
	cmd.Flags().BoolVar(&accept, "accept", false, "use the file as it is now")
	cmd.Flags().BoolVar(&undo, "undo", false, "put back what it held before")
	cmd.MarkFlagsMutuallyExclusive("accept", "undo")
	return cmd
}

func (a *app) review(file string, accept, undo bool) (err error) {
	doc := view.ReviewDocument{File: file, Status: view.ReviewUnchanged}
	change, changed := errors.AsType[*controlfile.ChangedError](controlfile.Check(file))
	switch {
	case !changed:
	case (accept || undo) && procmark.InsideAny():
		return errors.New("an agent may not review its own limits: this process was started by one of its commands, so ask a person to do this")
	case accept:
		doc.Status, err = view.ReviewAccepted, change.Accept()
	case undo:
		doc.Status, err = view.ReviewUndone, change.Undo()
	default:
		doc.Status = view.ReviewWaiting
	}
	if err != nil {
		return err
	}
	if changed {
		doc.Diff = view.FileDiff(change.Before, change.After)
	}
	if err := output(a, doc, func() *screen.Page { return view.Review(doc) }); err != nil || doc.Status != view.ReviewWaiting {
		return err
	}
	return exitWaiting
}
