package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// everyCommand begins with the root.
func everyCommand() []*cobra.Command {
	root := rootCommand(cli.NewEnv(io.Discard, io.Discard))
	root.InitDefaultHelpCmd()
	all := []*cobra.Command{root}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return all
}

func TestTheCommandLineIsFrozen(t *testing.T) {
	const golden = "testdata/command-line.txt"
	var have []string
	for _, cmd := range everyCommand() {
		have = append(have, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			have = append(have, fmt.Sprintf("%s --%s: %s", cmd.CommandPath(), flag.Name, flag.Value.Type()))
			if flag.Shorthand != "" {
				have = append(have, fmt.Sprintf("%s -%s: --%s", cmd.CommandPath(), flag.Shorthand, flag.Name))
			}
		})
	}
	text, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !strings.HasPrefix(line, "#") && !slices.Contains(have, line) {
			t.Errorf("this is promised for good, and has gone or changed; put it back:\n%s", line)
		}
	}
	for _, line := range have {
		if !slices.Contains(promised, line) {
			t.Errorf("this is new; once its name can stay for good, add the line to %s:\n%s", golden, line)
		}
	}
}

func TestEveryCommandHasExamplesThatItWouldTake(t *testing.T) {
	for _, cmd := range everyCommand() {
		shown := false
		for _, args := range invocations(t, cmd.Example) {
			called, rest, err := everyCommand()[0].Find(args)
			if err == nil {
				err = called.ParseFlags(rest)
			}
			if err == nil {
				err = errors.Join(called.ValidateArgs(called.Flags().Args()), called.ValidateFlagGroups())
			}
			if err != nil {
				t.Errorf("%s has the example %q: %v", cmd.CommandPath(), args, err)
			}
			shown = shown || !cmd.HasParent() || strings.HasPrefix(called.CommandPath(), cmd.CommandPath())
		}
		if !shown {
			t.Errorf("%s has no example of its own", cmd.CommandPath())
		}
	}
}

// invocations are the arguments of each agentlog in a script. Nothing is run.
func invocations(t *testing.T, script string) (found [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%v in\n%s", err, script)
	}
	inert := &expand.Config{CmdSubst: func(io.Writer, *syntax.CmdSubst) error { return nil }}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "agentlog" {
			args, err := expand.Fields(inert, call.Args[1:]...)
			if err != nil {
				t.Fatalf("%v in\n%s", err, script)
			}
			found = append(found, args)
		}
		return true
	})
	return found
}
