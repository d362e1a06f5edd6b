package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"os/user"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Env is the environment in which a command runs.
type Env struct {
	*Output
	Log     *Log
	Sources *Sources

	allowUnmasked bool
}

// NewEnv returns an Env that writes to the given streams. Its log is chosen once the flags have been parsed.
func NewEnv(stdout, stderr io.Writer) *Env {
	out := &Output{Stdout: stdout, Stderr: stderr}
	log := &Log{out: out, urls: map[string]string{}}
	return &Env{Output: out, Log: log, Sources: &Sources{out: out, log: log}}
}

// AddGlobalFlags adds --log and --json to the root command. Before any command runs, it chooses the log, and takes the
// passwords out of the operands that name databases.
func (e *Env) AddGlobalFlags(root *cobra.Command) {
	root.PersistentFlags().StringVar(&e.Log.Flag, "log", "",
		"the `LOG`: a file, or a postgres:// URL (default $AGENTLOG_LOG, else the project's)")
	root.PersistentFlags().BoolVar(&e.JSON, "json", false, "print one JSON document and nothing else")
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("log") && e.Log.Flag == "" { // A script may have left a variable unset.
			return UsageError(cmd, errors.New("--log is empty"))
		}
		err := e.Log.Choose()
		args = sourcesIn(cmd, args)
		for i := 0; err == nil && i < len(args); i++ {
			args[i], err = e.Log.safeName(args[i])
			e.Log.byDefault.noteSource(args[i])
		}
		return err
	}
}

// sourcesIn returns the operands that may name logs, as opposed to being free text or another program's arguments.
func sourcesIn(cmd *cobra.Command, args []string) []string {
	switch {
	case strings.HasPrefix(cmd.Use, "search "):
		return args[1:]
	case strings.HasPrefix(cmd.Use, "playback "):
		return args[:cmd.ArgsLenAtDash()]
	case strings.Contains(cmd.Use, "SOURCE") || strings.HasPrefix(cmd.Use, "compare "):
		return args
	}
	return nil
}

// UserName is the name under which a person's requests are recorded, unless they give another.
func UserName() string {
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return os.Getenv("USER")
}

// UntilSignalled returns a context that also ends on SIGTERM or SIGHUP, which a service manager or a closing terminal
// sends. A second signal ends the process at once.
func UntilSignalled(ctx context.Context) context.Context {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, func() {
		stop()
		signal.Reset(os.Interrupt)
	})
	return ctx
}
