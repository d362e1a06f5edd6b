//go:build unix

package cluster_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/cluster"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

const (
	urlVariable, worldVariable, nameVariable = "AGENTLOG_CHAOS_URL", "AGENTLOG_CHAOS_WORLD", "AGENTLOG_CHAOS_WORKER"

	placesPerWorker = 16
	stepsPerSession = 3
	checkedStep     = 2 // the one whose tool can reconcile
	checkedTime     = 5 * time.Second
	modelTime       = 20 * time.Millisecond
	longestHold     = 2 * time.Minute
)

// The points at which a worker can be made to hold a call, so that a fault is sure to find one there.
const (
	beforePlain, afterPlain     = "before-plain", "after-plain"
	beforeChecked, afterChecked = "before-checked", "after-checked"
	inChild                     = "in-child"
)

var holdPoints = []string{beforePlain, afterPlain, beforeChecked, afterChecked, inChild}

// entry is a line of the ledger.
type entry struct {
	Key, Session, Call string
	Step               int
}

// world is a folder that the workers and the test share. It has the ledger, and the files by which the test holds work up.
type world struct{ dir, worker string }

func (w world) ledgerFile() string        { return filepath.Join(w.dir, "ledger") }
func (w world) gateFile() string          { return filepath.Join(w.dir, "gate") }
func (w world) armed(point string) string { return filepath.Join(w.dir, w.worker+"."+point+".armed") }
func (w world) held(point string) string  { return filepath.Join(w.dir, w.worker+"."+point+".held") }

// write refuses nothing, so a call that runs twice leaves two lines.
func (w world) write(e entry) error {
	file, err := os.OpenFile(w.ledgerFile(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(e), file.Close())
}

func (w world) ledger() (entries []entry) {
	for line := range bytes.Lines(must(os.ReadFile(w.ledgerFile()))) {
		if bytes.HasSuffix(line, []byte("\n")) { // else it is being written
			var e entry
			must(0, json.Unmarshal(line, &e))
			entries = append(entries, e)
		}
	}
	return entries
}

// hold keeps the first call that comes to an armed point until the test lets it go. It heeds no context, as a blocked system call would not.
func (w world) hold(point string, e entry) {
	if os.Rename(w.armed(point), w.held(point)) == nil {
		must(0, os.WriteFile(w.held(point), must(json.Marshal(e)), 0o600))
		awaitRemoval(w.held(point))
	}
}

func (w world) letGo() {
	for _, point := range holdPoints {
		must(0, os.RemoveAll(w.held(point)))
	}
}

func awaitRemoval(file string) {
	for giveUp := time.Now().Add(longestHold); time.Now().Before(giveUp); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(file); err != nil {
			return
		}
	}
}

type stepArgs struct {
	Step int `json:"step"`
}

func entryOf(call runtime.Call, args stepArgs) entry {
	return entry{Key: call.Key, Session: call.Session, Call: call.ID, Step: args.Step}
}

func (w world) plainWrite(_ context.Context, call runtime.Call, args stepArgs) (string, error) {
	e, after := entryOf(call, args), afterPlain
	if !strings.HasPrefix(call.Session, rootPrefix) {
		after = inChild
	}
	w.hold(beforePlain, e)
	defer w.hold(after, e)
	return "written", w.write(e)
}

// checkedWrite keeps its deadline by the clock, as a tool that reconciles must: after a thaw, its context may not have ended yet.
func (w world) checkedWrite(ctx context.Context, call runtime.Call, args stepArgs) (string, error) {
	e := entryOf(call, args)
	w.hold(beforeChecked, e)
	if deadline, _ := ctx.Deadline(); time.Now().After(deadline) {
		return "", context.DeadlineExceeded
	}
	defer w.hold(afterChecked, e)
	return "written", w.write(e)
}

func (w world) find(_ context.Context, call runtime.Call, _ stepArgs) (string, bool, error) {
	return "written", slices.ContainsFunc(w.ledger(), func(e entry) bool { return e.Key == call.Key }), nil
}

// reply asks for a step until it is told that it was done. So a step is written twice if the runtime ever wrongly says that it was not.
func (w world) reply(_ context.Context, request runtime.Request) (runtime.Reply, error) {
	if request.Turn == 1 {
		awaitRemoval(w.gateFile())
	}
	time.Sleep(modelTime)
	step := 1
	for _, message := range request.Messages {
		for _, block := range message.Content {
			if block.Result != nil && block.Result.Outcome == eventlog.OutcomeOK {
				step++
			}
		}
	}
	args, delegates := fmt.Sprintf(`{"step":%d}`, step), strings.HasPrefix(request.Session, parentPrefix)
	switch {
	case delegates && step == 1:
		return script.Call("delegate", `{"task":"Write."}`), nil
	case delegates || step > stepsPerSession:
		return script.Say("Done."), nil
	case step == checkedStep:
		return script.Call("checked_write", args), nil
	}
	return script.Call("plain_write", args), nil
}

func (w world) agent() runtime.Agent {
	agent := runtime.Agent{Name: "bookkeeper", Model: script.ModelFunc(w.reply), Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{
		runtime.Func("plain_write", "", w.plainWrite),
		runtime.Func("checked_write", "", w.checkedWrite, runtime.Reconcile(w.find), runtime.Timeout(checkedTime)),
	}}
	clerk := agent
	clerk.Name, agent.Tools = "clerk", append(slices.Clip(agent.Tools), runtime.Child("delegate", "", &clerk))
	return agent
}

// beWorker is all that a worker's process does. It ends after a SIGTERM, or with the test, which has the other end of its input.
func beWorker() {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error is an end, too
		os.Exit(1)
	}()
	ctx, w := context.Background(), world{os.Getenv(worldVariable), os.Getenv(nameVariable)}
	terminated, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	log := must(postgres.Open(ctx, os.Getenv(urlVariable)))
	worker := must(cluster.Open(ctx, log, w.agent(), cluster.Config{MaxSessions: placesPerWorker}))
	<-terminated.Done()
	stop()
	ctx, cancel := context.WithTimeout(ctx, longestHold)
	go func() { // its held calls go on only once it is draining
		for err := error(nil); !errors.Is(err, runtime.ErrClosed) && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			_, err = runtimeext.Drive(ctx, worker.Runtime, "none")
		}
		w.letGo()
	}()
	must(0, errors.Join(worker.Drain(ctx), log.Close()))
	cancel()
	os.Exit(0)
}
