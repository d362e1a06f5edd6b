package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
)

// completer completes operands and flag values in a shell. It goes by the placeholders in the help text, such as ID and
// FILE, so a new command or flag needs no code here. A flag with a fixed set of values uses [cli.CompleteFlag].
type completer struct{ log *cli.Log }

func (c completer) addTo(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if cmd.ValidArgs == nil {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				return c.operand(cmd, len(args))(cmd, args, typed)
			}
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.NoOptDefVal == "" {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, c.flag(flag)) // This fails if the command has set its own.
			}
		})
	}
}

func (c completer) operand(cmd *cobra.Command, position int) cobra.CompletionFunc {
	usage := strings.Fields(cmd.Use)[1:]
	if last := len(usage) - 1; last >= 0 && strings.Contains(usage[last], "...") {
		position = min(position, last)
	}
	if position >= len(usage) {
		return cobra.NoFileCompletions
	}
	switch placeholder := strings.Trim(usage[position], "[.]"); {
	case placeholder == "ID":
		return c.sessionIDs(cobra.ShellCompDirectiveNoFileComp)
	case cmd.Name() == "diff" && position < 2: // The shell falls back to files if no id matches.
		return c.sessionIDs(cobra.ShellCompDirectiveDefault)
	case cmd.Name() == "compare":
		return byPlaceholder("SOURCE")
	default:
		return byPlaceholder(placeholder)
	}
}

func (c completer) flag(flag *pflag.Flag) cobra.CompletionFunc {
	switch flag.Name {
	case "session":
		return c.sessionIDs(cobra.ShellCompDirectiveNoFileComp)
	case "policy":
		return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			// The shell offers files only if no name matches, so names are held back until a letter is typed.
			return slices.DeleteFunc(policyfile.Names(), func(name string) bool { return typed == "" || !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveDefault
		}
	}
	placeholder, _ := pflag.UnquoteUsage(flag)
	return byPlaceholder(placeholder)
}

func byPlaceholder(placeholder string) cobra.CompletionFunc {
	switch placeholder {
	case "FILE", "SOURCE":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "MODEL":
		return cobra.FixedCompletions(recipe.ModelPrefixes, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace)
	}
	return cobra.NoFileCompletions
}

// sessionIDs offers the newest session ids that begin with what was typed. A log may come from anyone, so an id that a
// shell would interpret is never offered.
func (c completer) sessionIDs(directive cobra.ShellCompDirective) cobra.CompletionFunc {
	const maxIDs, timeout = 200, 2 * time.Second
	return func(cmd *cobra.Command, _ []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		if c.log.Choose() != nil { // --log was not yet parsed when the log was first chosen.
			return nil, directive
		}
		log, err := c.log.Attach(ctx)
		if err != nil {
			return nil, directive
		}
		defer log.Close()
		for stream, err := range log.Sessions(ctx) {
			if id := stream.Session; err == nil && strings.HasPrefix(id, typed) && view.IsPlainWord(id) && !strings.HasPrefix(id, eventlog.SystemPrefix) {
				ids = append(ids, id)
			}
			if len(ids) == maxIDs || ctx.Err() != nil {
				break
			}
		}
		return ids, directive | cobra.ShellCompDirectiveKeepOrder
	}
}
