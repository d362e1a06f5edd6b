package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/projector"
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
	found, notes, err := a.settled(cmd.Context(), set, limit+min(limit, 1)) // one more shows that there are more
	if err != nil {
		return err
	}
	more := limit > 0 && len(found) > limit
	if more {
		found = found[:limit]
	}
	var sessions []projector.Summary
	document := view.ListDocument{Files: view.FilesOf(notes)}
	for _, s := range found {
		if a.json {
			document.Sessions = append(document.Sessions, view.SessionOf(s.Own(), s.Source))
		} else {
			sessions = append(sessions, s.Own())
		}
	}
	return cmp.Or(output(a, document, func() *screen.Page { return view.List(sessions, more, notes) }), unreadable(notes))
}
