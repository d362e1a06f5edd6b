package main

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

const anID = "a session's id, or a part of it"

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// needs is an argument check that says what is missing.
func needs(what string) cobra.PositionalArgs { return operands(1, math.MaxInt, what) }

func operands(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, errors.New(cmd.Name()+" needs "+what))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("%s has no use for %.80q", cmd.Name(), shownAs(args[most])))
		}
		return nil
	}
}

func newFileOperand(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && (args[0] == "" || likeDatabase.MatchString(args[0])) {
		return usageError(cmd, fmt.Errorf("%s makes a file, and %.80q names none", cmd.Name(), shownAs(args[0])))
	}
	return operands(1, 1, "the name of a new file")(cmd, args)
}

// textOf joins the words of a message, or reads it from standard input.
func textOf(ctx context.Context, words []string) (string, error) {
	const maxSize = 8 << 20
	text := strings.Join(words, " ")
	if text == "-" {
		stop := context.AfterFunc(ctx, func() { os.Exit(int(exitInterrupted)) }) // the read cannot be ended, and nothing has begun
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
