package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
)

// app is what the commands share: the outputs, the log, and the choice of sessions.
type app struct {
	stdout, stderr io.Writer
	log, logFlag   string            // as it is used, and as it was given
	byDefault      *defaultLog       // nil if a flag or the environment names the log
	urls           map[string]string // of databases, by the names that they are shown under
	opened         closers           // when the command ends
	json           bool
	filter         filterFlags
	endProgress    func()
	onLogLost      func()
}

func (a *app) addFlags(root *cobra.Command) {
	root.PersistentFlags().StringVar(&a.logFlag, "log", "", "the `LOG`: a file, or a postgres:// URL (default $AGENTLOG_LOG, else the project's)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document and nothing else")
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.Flags().Changed("log") && a.logFlag == "" { // as from a variable that a script has left unset
			return usageError(cmd, errors.New("--log is empty"))
		}
		err = a.chooseLog()
		for i := 0; err == nil && i < len(args) && takesSources(cmd.Use); i++ {
			args[i], err = a.hide(args[i])
			a.byDefault.noteSource(args[i])
		}
		return err
	}
}

func (a *app) chooseLog() (err error) {
	named := cmp.Or(a.logFlag, os.Getenv("AGENTLOG_LOG"))
	if named == "" {
		a.byDefault = findDefaultLog()
		a.log = a.byDefault.path()
		return nil
	}
	if a.log, err = a.hide(named); a.logFlag != "" {
		a.logFlag = a.log
	}
	return err
}

// closers are called in reverse.
type closers []func() error

func (c *closers) add(closer func() error) { *c = append(*c, closer) }

func (c *closers) close() (err error) {
	for _, closer := range slices.Backward(*c) {
		err = errors.Join(err, closer())
	}
	return err
}
