package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/runtime"
)

// Version 2025-11-25 of the protocol lets a tool demand to be run as a task: the call is answered at once with the
// task's id, and the client asks until the task has ended. The SDK knows nothing of that.
const (
	getTask    = "tasks/get"
	taskResult = "tasks/result"
	cancelTask = "tasks/cancel"

	// A server says how often to ask, within these bounds.
	defaultPoll, minPoll, maxPoll = time.Second, 50 * time.Millisecond, 10 * time.Second
	// maxTaskTries bounds how often a question about a task is sent when no answer comes.
	maxTaskTries = 4
	// cancelTimeout is within timeoutMargin.
	cancelTimeout = 2 * time.Second
)

type task struct {
	ID      string  `json:"taskId"`
	Status  string  `json:"status"`
	Message string  `json:"statusMessage"`
	PollMS  float64 `json:"pollInterval"`
}

type taskParams struct {
	sdk.ParamsBase
	ID string `json:"taskId"`
}

// unreadResult stands where the SDK needs a type. The tap has the answer itself.
type unreadResult struct{ sdk.ResultBase }

// taskCall is a call that asks for a task, which the server is to keep for so many milliseconds.
type taskCall struct {
	*sdk.CallToolParams
	Task struct {
		TTL int64 `json:"ttl"`
	} `json:"task"`
}

// keepKey is in the context of a call that is to be a task. Its value is how long the server must keep the task.
type keepKey struct{}

// registerTaskMethods lets a client send the requests that tasks need.
func registerTaskMethods(client *sdk.Client) {
	for _, method := range []string{getTask, taskResult, cancelTask} {
		// It fails only for a method that the SDK has itself, and then every test of tasks fails.
		_ = sdk.AddSendingCustomMethod[*taskParams, *unreadResult](client, method)
	}
	client.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			keep, asTask := ctx.Value(keepKey{}).(time.Duration)
			if params, isCall := request.GetParams().(*sdk.CallToolParams); isCall && asTask {
				call := &taskCall{CallToolParams: params}
				call.Task.TTL = keep.Milliseconds()
				request = &sdk.ClientRequest[*taskCall]{Session: request.GetSession().(*sdk.ClientSession), Params: call}
			}
			return next(ctx, method, request)
		}
	})
}

// checkTasks says why no tool can be run as a task over this link.
func (l *link) checkTasks() error {
	var handshake struct {
		Capabilities struct {
			Tasks struct {
				Requests struct {
					Tools struct {
						Call *struct{} `json:"call"`
					} `json:"tools"`
				} `json:"requests"`
			} `json:"tasks"`
		} `json:"capabilities"`
	}
	answer := l.tap.initialize.answered()
	if answer == nil {
		return fmt.Errorf("it must be run as a task, which this client can do only with version %s of the protocol", beforeDiscovery)
	}
	if json.Unmarshal(answer.Result, &handshake, lenient) != nil || handshake.Capabilities.Tasks.Requests.Tools.Call == nil {
		return errors.New("it must be run as a task, and its server does not say that it runs tasks")
	}
	return nil
}

// awaitTask takes the answer to a call that asked for a task, and returns the tool's result.
// The task has begun, so the call is in doubt unless the server says how the task ended.
func (l *link) awaitTask(ctx context.Context, answer []byte) ([]byte, error) {
	var created struct {
		Task *task `json:"task"`
	}
	if err := json.Unmarshal(answer, &created, lenient); err != nil || created.Task != nil && created.Task.ID == "" {
		return nil, fmt.Errorf("the task that it began cannot be read, so %w", runtime.ErrInDoubt)
	}
	if created.Task == nil { // the server has answered as to any other call
		return answer, nil
	}
	t := created.Task
	result, err := l.followTask(ctx, t)
	switch {
	case err == nil:
		return result, nil
	case t.Status == "failed":
		return nil, fmt.Errorf("its task failed: %s", cmp.Or(t.Message, err.Error()))
	case t.Status != "completed" && t.Status != "cancelled":
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_, _ = l.askOnce(ctx, cancelTask, t.ID) // the work may finish even so
	}
	return nil, l.inDoubt(fmt.Errorf("its task %.80q was last known as %.20q: %w", t.ID, t.Status, err))
}

// followTask keeps t up to date until it has a result to fetch.
func (l *link) followTask(ctx context.Context, t *task) ([]byte, error) {
	for t.Status == "working" { // ctx has the call's deadline
		if err := t.pause(ctx); err != nil {
			return nil, err
		}
		state, err := l.askAbout(ctx, getTask, t)
		if err != nil {
			return nil, err
		}
		latest := task{PollMS: t.PollMS}
		if err := json.Unmarshal(state, &latest, lenient); err != nil {
			return nil, fmt.Errorf("its state cannot be read: %w", err)
		}
		t.Status, t.Message, t.PollMS = latest.Status, latest.Message, latest.PollMS
	}
	if t.Status == "cancelled" {
		return nil, errors.New(cmp.Or(t.Message, "the server cancelled it"))
	}
	// A task that wants input asks for it while its result is awaited. The SDK refuses, and the task goes on or fails.
	return l.askAbout(ctx, taskResult, t)
}

func (t *task) pause(ctx context.Context) error {
	asked := time.Duration(min(max(t.PollMS, 0), float64(maxPoll.Milliseconds()))) * time.Millisecond
	return sleep.For(ctx, max(cmp.Or(asked, defaultPoll), minPoll))
}

// askAbout sends a question again if its answer is lost. Unlike the call, a question changes nothing.
func (l *link) askAbout(ctx context.Context, method string, t *task) ([]byte, error) {
	for tries := 1; ; tries++ {
		e, err := l.askOnce(ctx, method, t.ID)
		switch answer := e.answered(); {
		case answer != nil:
			return answer.Result, answer.Error
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case l.broken() || tries == maxTaskTries:
			return nil, err
		}
		if err := t.pause(ctx); err != nil {
			return nil, err
		}
	}
}

func (l *link) askOnce(ctx context.Context, method, id string) (*exchange, error) {
	return l.tap.watch(ctx, func(ctx context.Context) error {
		_, err := sdk.CallCustomMethod[*taskParams, *unreadResult](ctx, l.session, method, &taskParams{ID: id})
		return err
	})
}
