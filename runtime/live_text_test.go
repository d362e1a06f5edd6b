package runtime_test

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// twoProcesses runs a test with a log to drive sessions in, and with a way to reach it as another process would.
func twoProcesses(t *testing.T, test func(t *testing.T, own eventlog.Log, other func() eventlog.Log)) {
	t.Run("file", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "log.db")
		own := must(eventlog.Open(path))
		t.Cleanup(func() { check(own.Close()) })
		test(t, own, func() eventlog.Log {
			other := must(eventlog.Attach(path))
			t.Cleanup(func() { check(other.Close()) })
			return other
		})
	})
	t.Run("postgres", func(t *testing.T) {
		url := postgrestest.URL(t)
		test(t, postgrestest.Open(t, url), func() eventlog.Log { return postgrestest.Open(t, url) })
	})
}

func TestLiveTextReachesAnotherProcessFromItsBeginningAndMasked(t *testing.T) {
	const secret = "hunter2-secret"
	long := strings.Repeat("é€\x00", 60_000) // more than one notification holds, or one message on the socket
	twoProcesses(t, func(t *testing.T, own eventlog.Log, other func() eventlog.Log) {
		begun, steps := make(chan struct{}), make(chan struct{})
		rt := must(runtime.Open(t.Context(), own, runtime.Agent{Name: "a", Policy: policy.MustParse("default: allow"),
			Model: writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
				write("Key: " + secret[:5])
				write(secret[5:] + ".")
				close(begun)
				until(ctx, steps)
				write(long + "!")
				until(ctx, steps)
				return say("Key: " + secret + "." + long + "!"), nil
			})}, runtime.WithSecrets(secret)))
		defer rt.Close()
		check(rt.Post(t.Context(), "s", "go"))
		<-begun

		var text strings.Builder
		var last eventlog.Body
		for u, err := range must(runtime.Operate(other())).Subscribe(t.Context(), "s", 0) {
			if must(u, err).Event.Body != nil {
				if last = u.Event.Body; last.Kind() == "model_replied" {
					break
				}
				continue
			}
			equal(t, "the event before a delta", last.Kind(), "model_asked")
			equal(t, "a delta is whole characters", utf8.ValidString(u.Delta.Text), true)
			if !u.Delta.Reasoning {
				if text.WriteString(u.Delta.Text); strings.ContainsAny(u.Delta.Text, ".!") {
					steps <- struct{}{}
				}
			}
		}
		equal(t, "the deltas are the reply", text.String() == last.(*eventlog.ModelReplied).Content.Text(), true)
		equal(t, "their start", text.String()[:len("Key: "+eventlog.Masked)], "Key: "+eventlog.Masked)
	})
}

func TestASubscriberGetsTheTextOfAProcessThatStartsLater(t *testing.T) {
	started := eventlog.Event{Body: &eventlog.Started{Agent: "a", Policy: "{}"}}
	t.Run("file", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "log.db")
		first := must(eventlog.Open(path))
		must(eventlog.Append(t.Context(), first, "s", eventlog.Head{}, started))
		check(first.Close())
		attached := must(eventlog.Attach(path))
		defer attached.Close()
		awaitLaterText(t, attached, func() eventlog.Log {
			later := must(eventlog.Open(path))
			t.Cleanup(func() { check(later.Close()) })
			return later
		})
	})
	t.Run("postgres", func(t *testing.T) {
		url := postgrestest.URL(t)
		log := postgrestest.Open(t, url)
		must(eventlog.Append(t.Context(), log, "s", eventlog.Head{}, started))
		awaitLaterText(t, log, func() eventlog.Log { return postgrestest.Open(t, url) })
	})
}

// awaitLaterText subscribes to a session, and only then opens the log in which a runtime drives it.
func awaitLaterText(t *testing.T, log eventlog.Log, open func() eventlog.Log) {
	for u, err := range must(runtime.Operate(log)).Subscribe(t.Context(), "s", 0) {
		if must(u, err).Event.Seq == 1 {
			rt := must(runtime.Open(t.Context(), open(), runtime.Agent{Name: "a", Policy: policy.MustParse("default: allow"),
				Model: writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
					write("Hel")
					<-ctx.Done()
					return runtime.Reply{}, ctx.Err()
				})}))
			t.Cleanup(func() { check(rt.Close()) })
			check(rt.Post(t.Context(), "s", "go"))
		}
		if u.Delta.Text == "Hel" {
			return
		}
	}
	t.Error("the subscription ended without the text")
}

func TestASubscriberToAllSessionsIsNotShownTheTailOfAReply(t *testing.T) {
	r, begun, joined := newRig(t, "default: allow"), make(chan struct{}), make(chan struct{})
	r.agent.Model = writer(func(ctx context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
		write("Do not ")
		close(begun)
		until(ctx, joined)
		write("pay.")
		return say("Do not pay."), nil
	})
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-begun
	labelled := make(chan struct{})
	go func() { // a change tells that the subscription has begun
		defer close(labelled)
		for n := 0; ; n++ {
			select {
			case <-joined:
				return
			default:
				must(rt.Label(t.Context(), "s", map[string]string{"n": strconv.Itoa(n)}))
			}
		}
	}()
	dropped, join := 0, sync.OnceFunc(func() { close(joined) })
	for u, err := range rt.SubscribeAll(t.Context()) {
		join()
		equal(t, "the text", must(u, err).Delta.Text, "")
		if dropped += u.Dropped; u.Event.Body.Kind() == "ended" {
			break
		}
	}
	<-labelled
	equal(t, "the deltas that were dropped", dropped, 1)
}
