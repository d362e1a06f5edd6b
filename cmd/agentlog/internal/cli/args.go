package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// SessionArg describes the ID operand, for the message that says it is missing.
const SessionArg = "a session's id, or a part of it"

// UsageError adds a pointer to the command's help to an error.
func UsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// NeedsArgs requires at least one operand. what describes it in the error.
func NeedsArgs(what string) cobra.PositionalArgs { return Args(1, math.MaxInt, what) }

// Args requires from least to most operands. what describes them in the error for too few.
func Args(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return UsageError(cmd, errors.New(cmd.Name()+" needs "+what))
		case len(args) > most:
			return UsageError(cmd, fmt.Errorf("%s has no use for %.80q", cmd.Name(), Redact(args[most])))
		}
		return nil
	}
}

// NewFileArg requires one operand, which names a file to create.
func NewFileArg(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && (args[0] == "" || databaseName.MatchString(args[0])) {
		return UsageError(cmd, fmt.Errorf("%s makes a file, and %.80q names none", cmd.Name(), Redact(args[0])))
	}
	return Args(1, 1, "the name of a new file")(cmd, args)
}

// ReadMessage joins the words of a message. If the message is "-", it is read from standard input.
func ReadMessage(ctx context.Context, words []string) (string, error) {
	const maxSize = 8 << 20
	text := strings.Join(words, " ")
	if text == "-" {
		// The read cannot be cancelled. Nothing has been started yet, so an interrupt can simply exit.
		stop := context.AfterFunc(ctx, func() { os.Exit(int(ExitInterrupted)) })
		defer stop()
		data, err := io.ReadAll(io.LimitReader(os.Stdin, maxSize+1))
		if err != nil || len(data) > maxSize {
			return "", cmp.Or(err, fmt.Errorf("the message is longer than %d MiB", maxSize>>20))
		}
		text = string(data)
	}
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the message is empty")
	}
	return text, nil
}

// OneOf completes to a fixed set of values. The shell keeps those that match what was typed.
func OneOf[T ~string](values ...T) cobra.CompletionFunc {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// CompleteFlag has the shell offer a fixed set of values for a flag that cmd already has.
func CompleteFlag[T ~string](cmd *cobra.Command, flag string, values ...T) {
	_ = cmd.RegisterFlagCompletionFunc(flag, OneOf(values...)) // This fails only for an unknown flag or a second call.
}
