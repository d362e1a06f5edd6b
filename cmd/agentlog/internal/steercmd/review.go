package steercmd

import (
	"cmp"
	"errors"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/procmark"
)

type reviewCommand struct {
	env          *cli.Env
	accept, undo bool
}

func newReviewCommand(env *cli.Env) *cobra.Command {
	c := &reviewCommand{env: env}
	cmd := &cobra.Command{
		Use:   "review FILE",
		Short: "Accept or undo what a command did to a policy or an agent file",
		Long: `An agent may not set its own limits. So if its policy or agent file changes while one of its commands runs,
that file is not used again until a person has looked at it. review shows the change, and exits with 4 until
it is accepted or undone.

The policy of agentlog guard needs a review after any edit, since a guard cannot tell who made it.`,
		Example: "  agentlog review policy.yaml\n  agentlog review policy.yaml --undo",
		Args:    cli.Args(1, 1, "a policy or an agent file"),
		RunE:    c.run,
	}
	cmd.Flags().BoolVar(&c.accept, "accept", false, "use the file as it is now")
	cmd.Flags().BoolVar(&c.undo, "undo", false, "put back what it held before")
	cmd.MarkFlagsMutuallyExclusive("accept", "undo")
	return cmd
}

func (c *reviewCommand) run(_ *cobra.Command, args []string) (err error) {
	file := args[0]
	doc := reviewDocument{File: file, Status: reviewUnchanged}
	change, changed := errors.AsType[*controlfile.ChangedError](cmp.Or(controlfile.CheckConfirmed(file), controlfile.Check(file)))
	switch {
	case !changed:
	case (c.accept || c.undo) && procmark.InsideAny():
		return errors.New("an agent may not review its own limits: this process was started by one of its commands, so ask a person to do this")
	case c.accept:
		doc.Status, err = reviewAccepted, change.Accept()
	case c.undo:
		doc.Status, err = reviewUndone, change.Undo()
	default:
		doc.Status = reviewWaiting
	}
	if err != nil {
		return err
	}
	if doc.Status == reviewUndone {
		doc.Diff = fileDiff(change.After, change.Before)
	} else if changed {
		doc.Diff = fileDiff(change.Before, change.After)
	}
	if err := cli.Print(c.env, doc, func() *screen.Page { return reviewPage(doc) }); err != nil || doc.Status != reviewWaiting {
		return err
	}
	return cli.ExitWaiting
}

// reviewStatus is what has become of a change that an agent's command made to a policy or an agent file.
type reviewStatus string

const (
	reviewUnchanged reviewStatus = "unchanged"
	reviewWaiting   reviewStatus = "waiting"
	reviewAccepted  reviewStatus = "accepted"
	reviewUndone    reviewStatus = "undone"
)

type reviewDocument struct {
	File   string       `json:"file"`
	Status reviewStatus `json:"status"`
	Diff   string       `json:"diff"`
}

// fileDiff returns a change in the unified format.
func fileDiff(before, after []byte) string {
	return udiff.Unified("before", "now", strings.ToValidUTF8(string(before), "\ufffd"),
		strings.ToValidUTF8(string(after), "\ufffd"))
}

// reviewPage shows the change, and what has been or can be done about it.
func reviewPage(doc reviewDocument) *screen.Page {
	page := new(screen.Page)
	for line := range strings.Lines(doc.Diff) {
		style := screen.Quiet
		switch line[0] {
		case '+':
			style = screen.Good
		case '-':
			style = screen.Bad
		}
		page.Line(style(strings.TrimRight(line, "\r\n")))
	}
	page.Gap()
	page.Line(screen.Name(doc.File), screen.Plain(map[reviewStatus]string{
		reviewUnchanged: " has no change that waits for a review.",
		reviewWaiting:   " has changed, and an agent may have done that. The change waits until you choose:",
		reviewAccepted:  " is accepted as it is now.",
		reviewUndone:    " is back as it was before the change.",
	}[doc.Status]))
	if doc.Status == reviewWaiting {
		page.Line(screen.Plain(screen.Indent + view.CommandLine("review", []string{doc.File}, "--accept")))
		page.Line(screen.Plain(screen.Indent + view.CommandLine("review", []string{doc.File}, "--undo")))
	}
	return page
}
