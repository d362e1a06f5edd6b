package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

// fileReport compares agentlog on bbolt with DBOS on SQLite. A ratio is the median of those within each round,
// whose runs had much the same load.
type fileReport struct {
	OneSession   float64 `json:"one_session"`
	ManySessions float64 `json:"many_sessions"`
	Replay       float64 `json:"replay"`
	LongSession  float64 `json:"long_session"`
	Disk         float64 `json:"disk"`
	BareBbolt    float64 `json:"bare_bbolt"`

	Runs fileRuns `json:"runs"`
}

type fileRuns struct {
	OneSession   pair    `json:"one_session"`
	ManySessions pair    `json:"many_sessions"`
	LongSession  figures `json:"long_session"`
	BareBbolt    samples `json:"bare_bbolt"`
}

type pair struct {
	Agentlog figures `json:"agentlog"`
	DBOS     figures `json:"dbos"`
}

// fileStore is an engine whose store is one file.
type fileStore interface {
	fmt.Stringer
	open(ctx context.Context, path string, w *workload) (replayer, error)
	// size is the bytes of the pages in use, while no engine has the file.
	size(ctx context.Context, path string) (int64, error)
}

type replayer interface {
	engine
	// replay goes through a finished session again from its recorded steps, and returns how long that took.
	replay(ctx context.Context, session int) (time.Duration, error)
}

func measureFiles(ctx context.Context, dir, text string, rounds int) (*fileReport, error) {
	var r fileRuns
	run := func(store fileStore, s shape, into *figures) func(string) error {
		return func(path string) error { return into.addFileRun(ctx, store, path, &workload{shape: s, text: text}) }
	}
	// The runs that are compared stand side by side, and every other round goes backwards, so that none always follows the same one.
	runs := []func(path string) error{
		func(path string) error {
			rate, err := bareRate(path, &workload{shape: oneSession, text: text})
			r.BareBbolt = append(r.BareBbolt, rate)
			return err
		},
		run(sqliteFile{}, oneSession, &r.OneSession.DBOS),
		run(bboltFile{}, oneSession, &r.OneSession.Agentlog),
		run(bboltFile{}, longSession, &r.LongSession),
		run(bboltFile{}, manySessions, &r.ManySessions.Agentlog),
		run(sqliteFile{}, manySessions, &r.ManySessions.DBOS),
	}
	for range rounds {
		for _, run := range runs {
			if err := inFreshFolder(dir, run); err != nil {
				return nil, err
			}
		}
		slices.Reverse(runs)
	}
	report := &fileReport{Runs: r}
	for _, line := range report.lines() {
		*line.median = line.rounds.median()
	}
	return report, nil
}

// headline is one key of the report.
type headline struct {
	key, meaning string
	median       *float64
	rounds       samples
}

func (r *fileReport) lines() []headline {
	one, many := r.Runs.OneSession, r.Runs.ManySessions
	return []headline{
		{"one_session", "turns/s over DBOS's", &r.OneSession, one.Agentlog.TurnsPerSecond.over(one.DBOS.TurnsPerSecond)},
		{"many_sessions", "turns/s over DBOS's", &r.ManySessions, many.Agentlog.TurnsPerSecond.over(many.DBOS.TurnsPerSecond)},
		{"replay", "turns/s over DBOS's", &r.Replay, one.Agentlog.ReplayedPerSecond.over(one.DBOS.ReplayedPerSecond)},
		{"long_session", "turns/s over those of one_session", &r.LongSession, r.Runs.LongSession.TurnsPerSecond.over(one.Agentlog.TurnsPerSecond)},
		{"disk", "pages used over raw payload", &r.Disk, one.Agentlog.DiskOverPayload},
		{"bare_bbolt", "turns/s over bare bbolt's", &r.BareBbolt, one.Agentlog.TurnsPerSecond.over(r.Runs.BareBbolt)},
	}
}

func inFreshFolder(parent string, use func(path string) error) error {
	dir, err := os.MkdirTemp(parent, "peers")
	if err != nil {
		return err
	}
	return errors.Join(use(filepath.Join(dir, "store")), os.RemoveAll(dir))
}

// addFileRun opens the store anew for each step, so that setting it up is not measured, and a replay finds nothing in memory.
func (f *figures) addFileRun(ctx context.Context, store fileStore, path string, w *workload) error {
	step := func(use func(replayer) error) (size int64, err error) {
		e, err := store.open(ctx, path, w)
		if err != nil {
			return 0, err
		}
		if err := errors.Join(use(e), e.Close()); err != nil {
			return 0, fmt.Errorf("%d x %d turns on %s: %w", w.Sessions, w.Turns, store, err)
		}
		return store.size(ctx, path)
	}
	empty, err := step(func(replayer) error { return nil })
	if err != nil {
		return err
	}
	full, err := step(func(e replayer) error {
		rate, err := w.rate(ctx, e)
		f.TurnsPerSecond = append(f.TurnsPerSecond, rate)
		return err
	})
	f.DiskOverPayload = append(f.DiskOverPayload, float64(full-empty)/float64(w.payloadSize()))
	if err != nil || w.shape != oneSession {
		return err
	}
	_, err = step(func(e replayer) error {
		runtime.GC()
		took, err := e.replay(ctx, 0)
		f.ReplayedPerSecond = append(f.ReplayedPerSecond, float64(w.Turns)/took.Seconds())
		return errors.Join(err, w.checkCalls()) // which it must not have added to
	})
	return err
}
