package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// streaming is a scripted model that writes its own deltas.
type streaming func(runtime.Request, func(runtime.Delta)) (runtime.Reply, error)

func (streaming) Name() string { return "scripted" }

func (s streaming) Reply(_ context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	return s(request, emit)
}

// subscribed starts the session, and returns a function that gives the updates after that, up to the next end.
func (r *rig) subscribed(rt *runtime.Runtime) func() []runtime.Update {
	r.send(rt)
	next, stop := iter.Pull2(rt.Subscribe(r.Context(), "s", r.state().Head().Seq-1))
	r.Cleanup(stop)
	_, err, _ := next() // so the subscription stands, and stalls until it is pulled again
	check(err)
	return func() (updates []runtime.Update) {
		for {
			update, err, _ := next()
			updates = append(updates, must(update, err))
			if _, ended := update.Event.Body.(*eventlog.Ended); ended {
				return updates
			}
		}
	}
}

func TestAStalledSubscriberSlowsNobodyAndMissesNoEvent(t *testing.T) {
	const deltas = 50_000
	r := newRig(t, allowAll)
	r.agent.Model = streaming(func(request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
		for range deltas * (request.Turn - 1) {
			emit(runtime.Delta{Text: "x"})
		}
		return say("done"), nil
	})
	rt := r.open()
	updates := r.subscribed(rt)
	r.send(rt) // it would never return if it waited for the subscriber
	var (
		order        []string
		got, dropped int
	)
	for _, update := range updates() {
		kind := "deltas"
		if update.Event.Body != nil {
			kind = update.Event.Body.Kind()
		}
		order, got, dropped = append(order, kind), got+len(update.Delta.Text), dropped+update.Dropped
	}
	equal(t, "order", fmt.Sprint(slices.Compact(order)), "[claimed user_spoke turn_began model_asked deltas model_replied reply_committed turn_ended ended]")
	if got+dropped != deltas || got > deltas/10 {
		t.Errorf("%d deltas were kept, and %d counted as dropped", got, dropped)
	}
}

func TestOneSubscriptionFollowsEverySession(t *testing.T) {
	r := newRig(t, allowAll, call("look", "{}"), say("one"), say("two"))
	rt := r.open()
	ctx, cancel := context.WithCancel(t.Context())
	var (
		seen       sync.Map
		subscriber sync.WaitGroup
	)
	subscriber.Go(func() {
		for update, err := range rt.SubscribeAll(ctx) {
			if last, _ := seen.LoadOrStore(must(update, err).Session, uint64(0)); update.Event.Body != nil {
				if update.Session != "s" && update.Event.Seq != last.(uint64)+1 {
					t.Errorf("%s: event %d follows event %d", update.Session, update.Event.Seq, last)
				}
				seen.Store(update.Session, update.Event.Seq)
			} else if update.Session != "s" && last == uint64(0) {
				t.Errorf("%s: a delta comes before the first event", update.Session)
			}
		}
	})
	r.send(rt)
	for i, standing := 0, false; !standing; i++ {
		must(rt.Label(ctx, "s", map[string]string{"n": fmt.Sprint(i)}))
		_, standing = seen.Load("s")
	}
	var senders sync.WaitGroup
	for i := range 8 {
		senders.Go(func() {
			id := fmt.Sprint(i)
			must(rt.Send(ctx, id, "a"))
			must(rt.Send(ctx, id, "b"))
			for last := any(nil); last != must(r.log.Head(ctx, id)).Seq; last, _ = seen.Load(id) {
				time.Sleep(time.Millisecond)
			}
		})
	}
	senders.Wait()
	cancel()
	subscriber.Wait()
}

func TestASecretIsInNoStoredByteAndNoStream(t *testing.T) {
	const secret, part = `sk-l"ve/4f9a77c1`, "4f9a77c1"
	quoted := strconv.Quote(secret)
	r := newRig(t, allowAll)
	r.options, r.agent.Prompt = append(r.options, runtime.WithSecrets(secret)), "The key is "+secret
	echo := func(_ context.Context, c runtime.Call, _ map[string]string) (string, error) {
		return c.Args + secret, nil
	}
	r.add(runtime.Func("echo", "", echo, runtime.Read), runtime.Func("write", "", echo),
		r.tool("fails", func(context.Context, runtime.Call) error { return errors.New("GET /?key=" + url.QueryEscape(secret)) }))
	r.agent.Model = streaming(func(request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
		if request.Turn != 2 {
			return say("ok"), nil
		}
		for _, c := range "sk-sk " + secret + " sk" {
			emit(runtime.Delta{Text: string(c)})
		}
		thinks := func(text string) runtime.Reply {
			return runtime.Reply{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: text}, Opaque: &eventlog.Opaque{Provider: "p", Data: "signed"}}}}
		}
		return together(thinks("plain"), thinks(secret), thinks("later"), say(secret), call("echo", `{"k":`+quoted+`}`),
			call("echo", `{"k":"\u0073`+quoted[2:]+`}`), call("write", `{"k":`+quoted+`}`), call("fails", "{}")), nil
	})
	rt := r.open()
	updates := r.subscribed(rt)
	must(rt.Send(t.Context(), "s", "use "+secret, runtime.Labels(map[string]string{secret: secret}), runtime.WithMedia(eventlog.Media{Data: []byte(secret)})))
	streamed := ""
	for _, update := range updates() {
		streamed += update.Delta.Text
	}
	equal(t, "the stream", streamed, "sk-sk "+eventlog.Masked+" sk")
	for record, err := range r.log.Read(t.Context(), "s", 0) {
		if bytes.Contains(must(record, err).Data, []byte(part)) {
			t.Errorf("event %d holds the secret: %q", record.Seq, record.Data)
		}
	}
	masked := `ok: {"k":"[masked secret]"}[masked secret]`
	r.expectResults(masked, masked, "not_run: The call was not run: its arguments hold a masked secret", "error: GET /?key=[masked secret]")
	thinking := r.state().Request().Messages[3].Content
	equal(t, "which thinking is still signed", []bool{thinking[0].Opaque != nil, thinking[1].Opaque != nil, thinking[2].Opaque != nil}, []bool{true, false, false})
}

func TestASecretIsMaskedHoweverItIsEscaped(t *testing.T) {
	r := newRig(t, allowAll, say("ok"))
	r.options = []runtime.Option{runtime.WithSecrets("pä/ss <99>")}
	must(r.open().Send(t.Context(), "s", `pä\/ss <99>, p\u00e4/ss <99>, pä/ss \u003c99\u003e, p%C3%A4/ss%20%3C99%3E, p%C3%A4%2Fss+%3C99%3E, `))
	equal(t, "the message", r.state().Goal(), strings.Repeat(eventlog.Masked+", ", 5))
}
