package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

const modelStep, toolStep = "model", "tool"

// theirs is DBOS, with a workflow for each session, and a step for each model call and tool call.
type theirs struct {
	executor dbos.Context
	work     *workload
	// lastBody is how long the latest workflow's own function took, which leaves out any wait in a queue.
	lastBody atomic.Int64
}

// openDBOS leaves all at its default but the store, which config names.
// It reaches nothing else: Conductor needs a module that is not linked, and only paid features ask for a licence.
func openDBOS(ctx context.Context, config dbos.Config, w *workload) (*theirs, error) {
	config.AppName = "bench"
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	executor, err := dbos.NewContext(ctx, config)
	if err != nil {
		return nil, err
	}
	t := &theirs{executor: executor, work: w}
	dbos.RegisterWorkflow(executor, t.workflow)
	if err := dbos.Launch(executor); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *theirs) workflow(ctx dbos.Context, session int) (string, error) {
	start := time.Now()
	defer func() { t.lastBody.Store(int64(time.Since(start))) }()
	history := []string{prompt}
	for turn := 1; ; turn++ {
		r, err := dbos.RunAsStep(ctx, func(context.Context) (reply, error) { return t.ask(session, turn, history) }, dbos.WithStepName(modelStep))
		if err != nil || r.Tool == "" {
			return r.Text, err
		}
		result, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) { return t.call(r) }, dbos.WithStepName(toolStep))
		if err != nil {
			return "", err
		}
		history = append(history, r.Text, result)
	}
}

func (t *theirs) ask(session, turn int, history []string) (reply, error) {
	shown := 0
	for _, message := range history {
		if message != "" {
			shown++
		}
	}
	return t.work.model(session, turn, shown)
}

func (t *theirs) call(r reply) (string, error) {
	var args toolArgs
	if err := json.Unmarshal([]byte(r.Args), &args); err != nil {
		return "", err
	}
	return t.work.tool(args)
}

func (t *theirs) converse(_ context.Context, session int) (string, error) {
	handle, err := dbos.RunWorkflow(t.executor, t.workflow, session, dbos.WithWorkflowID(strconv.Itoa(session)))
	if err != nil {
		return "", err
	}
	return handle.GetResult()
}

func (t *theirs) storedResults(_ context.Context, session int) (results []string, err error) {
	steps, err := dbos.GetWorkflowSteps(t.executor, strconv.Itoa(session), dbos.WithStepsLoadOutput(true))
	for _, step := range steps {
		if step.StepName != toolStep {
			continue
		}
		var result string
		encoded, _ := step.Output.(string) // anything else fails to decode
		if err := json.Unmarshal([]byte(encoded), &result); err != nil {
			return nil, fmt.Errorf("step %d: %w", step.StepID, err)
		}
		results = append(results, result)
	}
	return results, err
}

// replay forks the workflow after its last step, which has DBOS run it again from the recorded ones.
func (t *theirs) replay(_ context.Context, session int) (time.Duration, error) {
	handle, err := dbos.ForkWorkflow[string](t.executor, dbos.ForkWorkflowInput{OriginalWorkflowID: strconv.Itoa(session), StartStep: uint(2*t.work.Turns + 1)})
	if err != nil {
		return 0, err
	}
	got, err := handle.GetResult()
	if err == nil && got != answer {
		err = fmt.Errorf("the replay answered %q", got)
	}
	return time.Duration(t.lastBody.Load()), err
}

func (t *theirs) Close() error { return dbos.Shutdown(t.executor, 10*time.Second) }
