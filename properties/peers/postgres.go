package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
)

type postgresReport struct {
	Version      string     `json:"version"`
	ManySessions comparison `json:"many_sessions"`
	OneSession   comparison `json:"one_session"`
}

type comparison struct {
	shape
	Worker  figures `json:"worker"`
	Runtime figures `json:"runtime"`
	DBOS    figures `json:"dbos"`
	// WorkerOverDBOS is of the rates within each round, which ran under much the same load.
	WorkerOverDBOS samples `json:"worker_over_dbos"`
}

type opener func(ctx context.Context, schema string, w *workload) (engine, error)

func measurePostgres(ctx context.Context, url, text string, rounds int) (*postgresReport, error) {
	s, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer s.admin.Close()
	r := new(postgresReport)
	r.Version, r.ManySessions.shape, r.OneSession.shape = s.version, manySessions, oneSession
	for round := range rounds {
		for _, c := range []*comparison{&r.ManySessions, &r.OneSession} {
			if err := s.addRound(ctx, c, round, text); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

// addRound has another engine go first in each round, so that none always inherits the same one's dirty pages.
func (s *server) addRound(ctx context.Context, c *comparison, round int, text string) error {
	entrants := []struct {
		name string
		open opener
		into *figures
	}{{"the worker", s.openWorker, &c.Worker}, {"the runtime", s.openRuntime, &c.Runtime}, {"DBOS", s.openDBOS, &c.DBOS}}
	for i := range entrants {
		e := entrants[(round+i)%len(entrants)]
		err := s.inFreshSchema(ctx, func(schema string) error {
			return s.addRun(ctx, e.into, e.open, schema, &workload{shape: c.shape, text: text})
		})
		if err != nil {
			return fmt.Errorf("measure %s: %w", e.name, err)
		}
	}
	c.WorkerOverDBOS = c.Worker.TurnsPerSecond.over(c.DBOS.TurnsPerSecond)
	return nil
}

func (s *server) addRun(ctx context.Context, into *figures, open opener, schema string, w *workload) error {
	e, err := open(ctx, schema, w)
	if err != nil {
		return err
	}
	var rate float64
	empty, err := s.size(ctx, schema)
	if err == nil {
		rate, err = w.rate(ctx, e)
	}
	if err := errors.Join(err, e.Close()); err != nil {
		return err
	}
	full, err := s.size(ctx, schema) // after Close, so that what is written in the background counts
	into.TurnsPerSecond = append(into.TurnsPerSecond, rate)
	into.DiskOverPayload = append(into.DiskOverPayload, float64(full-empty)/float64(w.payloadSize()))
	return err
}

func (s *server) openWorker(ctx context.Context, schema string, w *workload) (engine, error) {
	log, err := postgres.Open(ctx, s.url, postgres.Schema(schema))
	if err != nil {
		return nil, err
	}
	worker, err := cluster.Open(ctx, log, agentFor(w), cluster.Config{})
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return ours{log, worker.Runtime, func() error { return errors.Join(worker.Close(), log.Close()) }}, nil
}

func (s *server) openRuntime(ctx context.Context, schema string, w *workload) (engine, error) {
	log, err := postgres.Open(ctx, s.url, postgres.Schema(schema))
	if err != nil {
		return nil, err
	}
	rt, err := runtime.Open(ctx, log, agentFor(w))
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return ours{log, rt, func() error { return errors.Join(rt.Close(), log.Close()) }}, nil
}

func (s *server) openDBOS(ctx context.Context, schema string, w *workload) (engine, error) {
	return openDBOS(ctx, dbos.Config{DatabaseURL: s.url, DatabaseSchema: schema}, w)
}
