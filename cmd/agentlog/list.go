package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

const terminalLimit = 50

func (a *app) listCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "list [SOURCE...]",
		Short:   "List sessions, a log's newest first",
		Example: "  agentlog list --label outcome=failed --since 7d\n  agentlog list ~/.claude/projects",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if limit < 0 {
				return usageError(cmd, errors.New("--limit cannot be negative"))
			}
			if !cmd.Flags().Changed("limit") && !a.json && screen.IsTerminal(a.stdout) {
				limit = terminalLimit
			}
			return a.list(cmd, paths, limit)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most `N`, or 0 for all (default 50 on a terminal, else all)")
	return a.chooses(cmd)
}

func (a *app) list(cmd *cobra.Command, paths []string, limit int) error {
	set, err := a.sources(cmd.Context(), paths, "listing")
	if err != nil {
		return err
	}
	set.NewestFirst = true
	var (
		sessions []projector.Summary
		document view.ListDocument
		listed   int
		more     bool
	)
	notes, err := a.summaries(cmd.Context(), set, func(s projector.Summary, file string) error {
		if more = limit > 0 && listed == limit; more {
			return source.ErrStop
		}
		if listed++; a.json {
			document.Sessions = append(document.Sessions, view.SessionOf(s, file))
		} else {
			sessions = append(sessions, s)
		}
		return nil
	})
	if err != nil {
		return err
	}
	document.Files = view.FilesOf(notes)
	return cmp.Or(output(a, document, func() *screen.Page { return view.List(sessions, more, notes) }), unreadable(notes))
}
