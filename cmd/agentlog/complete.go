package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/compare"
)

// addCompletions goes by the placeholders in the help, such as ID and FILE, so that a new command or flag needs no more.
func (a *app) addCompletions(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if cmd.ValidArgs == nil {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				return a.completeOperand(cmd, len(args))(cmd, args, typed)
			}
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.NoOptDefVal == "" {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, a.completeFlag(flag)) // the flag exists, and is new
			}
		})
	}
}

func (a *app) completeOperand(cmd *cobra.Command, position int) cobra.CompletionFunc {
	usage := strings.Fields(cmd.Use)[1:]
	if last := len(usage) - 1; last >= 0 && strings.Contains(usage[last], "...") {
		position = min(position, last)
	}
	if position >= len(usage) {
		return cobra.NoFileCompletions
	}
	switch placeholder := strings.Trim(usage[position], "[.]"); {
	case placeholder == "ID":
		return a.sessionIDs(cobra.ShellCompDirectiveNoFileComp)
	case cmd.Name() == "diff" && position < 2: // a shell offers files where no id fits
		return a.sessionIDs(cobra.ShellCompDirectiveDefault)
	case cmd.Name() == "compare":
		return byPlaceholder("SOURCE")
	default:
		return byPlaceholder(placeholder)
	}
}

func (a *app) completeFlag(flag *pflag.Flag) cobra.CompletionFunc {
	switch flag.Name {
	case "session":
		return a.sessionIDs(cobra.ShellCompDirectiveNoFileComp)
	case "policy":
		return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			// A shell offers files only where no name fits, so the names wait for a first letter.
			return slices.DeleteFunc(policyfile.Names(), func(name string) bool { return typed == "" || !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveDefault
		}
	case "as":
		return oneOf(slices.Sorted(maps.Keys(resolutions))...)
	case "format":
		return oneOf(slices.Sorted(maps.Keys(exportFormats))...)
	case "match":
		return oneOf(compare.Strict, compare.InOrder, compare.AnyOrder)
	case "outcome":
		return oneOf(projector.Passed, projector.Failed, projector.Unknown)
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

// oneOf leaves it to the shell to keep those that fit what is typed.
func oneOf[T ~string](values ...T) cobra.CompletionFunc {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// sessionIDs offers the log's newest that begin as typed. A log may come from anyone, so none is offered that a shell would interpret.
func (a *app) sessionIDs(directive cobra.ShellCompDirective) cobra.CompletionFunc {
	const maxIDs, patience = 200, 2 * time.Second
	return func(cmd *cobra.Command, _ []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		if a.chooseLog() != nil { // the line's flags have been read only now
			return nil, directive
		}
		log, err := a.attach(ctx)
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
