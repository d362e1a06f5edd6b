package guardcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/guard"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/userdir"
	"github.com/agentlog/agentlog/runtime"
)

// blockages finds what makes a hook that fires refuse every call. spent is nil if all sessions' cost has no limit.
func (c *statusCommand) blockages(ctx context.Context, client string, st setup.Status) (problems []setup.Problem, spent *guard.Spent) {
	add := func(kind setup.ProblemKind, format string, args ...any) {
		problems = append(problems, setup.Problem{Kind: kind, Message: fmt.Sprintf(format, args...)})
	}
	state, stateErr := userdir.State()
	var spentErr error
	if _, p, _, err := enforcedPolicy(st.Hook.Policy); err == nil && stateErr == nil { // A bad policy is reported as such.
		spent, spentErr = guard.SpentUnder(p, spendingFolder(state), time.Now())
	}
	log := *c.env.Log
	log.Flag = st.Hook.Log
	killed, logErr := killSwitchOf(ctx, &log)
	if err := cmp.Or(stateErr, logErr, spentErr, tryWriting(filepath.Join(state, "guard"))); err != nil {
		add(setup.BadLog, "The guard cannot keep its records, so every call is blocked: %v. %s", redacted(err), guard.Remedy(err))
	} else if st.Failure != "" {
		add(setup.Failing, "The latest call was blocked, since the hook failed: %s. Once the cause is gone, the next call clears this.",
			strings.TrimSuffix(st.Failure, "."))
	}
	if killed != nil {
		add(setup.Killed, "The kill switch is on, so every call is blocked. To lift it: %s", view.CommandLine("kill", nil, "--lift", "--log", log.Name))
	}
	if spent != nil && spent.UsedUp {
		add(setup.CapReached, "All sessions together have used %s of %s, so calls are blocked until the next period. %s",
			phrase.RoundedDollars(spent.Total), phrase.RoundedDollars(spent.Limit), guard.RaiseForAll(client))
	}
	return problems, spent
}

// killSwitchOf returns nil if a log's kill switch is off. It fails if the hook could not use that log.
func killSwitchOf(ctx context.Context, named *cli.Log) (*eventlog.KillSwitched, error) {
	if err := named.Choose(); err != nil {
		return nil, err
	}
	if !named.IsDatabase() {
		dir := filepath.Dir(named.Name)
		if _, err := os.Stat(dir); err != nil && named.Flag != "" { // The hook makes only the folder of a project's own log.
			return nil, err
		} else if err := tryWriting(dir); err != nil {
			return nil, err
		}
	}
	log, err := named.Attach(ctx)
	if cli.IsNoLog(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer log.Close()
	operator, err := runtime.Operate(log)
	if err != nil {
		return nil, err
	}
	return operator.Killed(ctx)
}

// tryWriting finds out whether a folder, if it exists, has room for what a hook writes. It leaves nothing there.
func tryWriting(dir string) error {
	const size = 256 << 10
	file, err := os.CreateTemp(dir, ".status-")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		_, err = file.Write(make([]byte, size))
		err = cmp.Or(err, file.Close(), os.Remove(file.Name()))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Op, failed.Path = "write in", dir
	}
	return err
}
