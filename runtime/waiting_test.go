package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func operate(log eventlog.Log) *runtime.Operator {
	return must(runtime.Operate(log, runtime.WithLogger(slog.New(slog.DiscardHandler))))
}

// catchUp reads the feed as a new process would, until it has caught up.
func catchUp(tb testing.TB, log eventlog.Log, cursor string) (notices []runtime.Notice, next string) {
	for n, err := range operate(log).Waiting(tb.Context(), cursor) {
		if must(n, err).Kind == runtime.NoticeCaughtUp {
			return notices, n.Cursor
		}
		notices = append(notices, n)
	}
	panic("the feed has ended")
}

// followFeed returns a function that waits for the next notice. Nothing may be waiting yet.
func followFeed(t *testing.T, log eventlog.Log) func() runtime.Notice {
	next, stop := iter.Pull2(operate(log).Waiting(t.Context(), ""))
	t.Cleanup(stop)
	pull := func() runtime.Notice {
		n, err, _ := next()
		return must(n, err)
	}
	equal(t, "the first notice", pull().Kind, runtime.NoticeCaughtUp)
	return pull
}

func inBrief(notices ...runtime.Notice) (briefs []string) {
	for _, n := range notices {
		briefs = append(briefs, strings.Join(strings.Fields(fmt.Sprint(n.Kind, " ", n.Session, " ", n.Control, " ", n.StopReason)), " "))
	}
	return briefs
}

func expectNotices(t *testing.T, notices []runtime.Notice, want ...string) {
	t.Helper()
	equal(t, "the notices", inBrief(notices...), want)
}

func TestTheFeedHasEveryWayOfNeedingAPerson(t *testing.T) {
	hold := func(context.Context, runtime.Call) error { return runtime.Hold("look") }
	pay, look := call("pay", "{}"), call("look", "{}")
	for name, c := range map[string]struct {
		rules   string
		replies []runtime.Reply
		setUp   func(*rig)
		want    string
	}{
		"policy": {rules: "default: ask", want: "approval s default"},
		"hook":   {setUp: func(r *rig) { r.agent.Hooks.BeforeTool = hold }, want: "approval s hooks.before_tool"},
		"validator": {want: "approval s hooks.validate", setUp: func(r *rig) {
			r.agent.Tools[1] = r.tool("pay", nil, runtime.Validate(func(ctx context.Context, c runtime.Call, _ anyArgs) error { return hold(ctx, c) }))
		}},
		"doubt": {want: "in_doubt s", setUp: func(r *rig) {
			r.agent.Tools[1] = r.tool("pay", func(context.Context, runtime.Call) error { return runtime.ErrInDoubt })
		}},
		"drift": {
			rules: "{default: allow, drift: {repeat: {count: 3, then: [pause]}}}", replies: []runtime.Reply{look, look, look},
			want: "paused s drift.repeat",
		},
		"budget": {rules: "{default: allow, budget: {turns: 1}}", want: "stopped s budget.turns budget_turns"},
		"key": {want: "stopped s runtime.reply model_auth", setUp: func(r *rig) {
			r.agent.Model = runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
				return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultAuth, Err: errors.New("bad key")}
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.rules == "" {
				c.rules = "default: allow"
			}
			r := newRig(t, c.rules, append(c.replies, pay, say("done"))...)
			if c.setUp != nil {
				c.setUp(r)
			}
			next := followFeed(t, r.log)
			must(r.open().Send(t.Context(), "s", "Pay up.", runtime.Labels(map[string]string{"shop": "a"})))
			live := next()
			expectNotices(t, []runtime.Notice{live}, c.want)
			equal(t, "whose it is", []string{live.Agent, live.Root, live.Goal, live.Labels["shop"]}, []string{"a", "s", "Pay up.", "a"})
			later, _ := catchUp(t, r.log, "")
			equal(t, "what a later reader gets", later, []runtime.Notice{live})
		})
	}
}

func TestTheFeedLeavesOutWhatNeedsNobody(t *testing.T) {
	r := newRig(t, "default: allow", call("pay", "{}"), say("done"), say("again"))
	rt := r.open()
	r.send(rt)
	check(rt.Pause(t.Context(), "s"))
	equal(t, "the status", r.send(rt).Status, "paused")
	notices, _ := catchUp(t, r.log, "")
	expectNotices(t, notices)
	equal(t, "the journal", must(r.log.Head(t.Context(), eventlog.SystemPrefix+"waiting")), eventlog.Head{})
}

func TestTheFeedLeavesOutQuestionsAndSuspendedCalls(t *testing.T) {
	r := newRig(t, "default: allow", call("ask_user", `{"question":"Which?"}`), call("ship", "{}"), call("lose", "{}"), say("done"))
	r.add(runtime.QuestionTool(), r.tool("ship", func(context.Context, runtime.Call) error { return runtime.Suspend(time.Hour, "a courier") }),
		r.tool("lose", func(context.Context, runtime.Call) error { return runtime.ErrInDoubt }))
	rt := r.open()
	var pending projector.Pending
	for _, reason := range []projector.WaitReason{projector.WaitQuestion, projector.WaitCompletion} {
		pending = r.send(rt).Pending[0]
		equal(t, "what the call waits for", pending.Reason, reason)
		notices, _ := catchUp(t, r.log, "")
		expectNotices(t, notices)
	}
	check(rt.Complete(t.Context(), "s", pending.Call, "shipped"))
	r.wait(rt)
	notices, cursor := catchUp(t, r.log, "")
	expectNotices(t, notices, "in_doubt s")
	check(rt.Complete(t.Context(), "s", notices[0].Call.Call, "found")) // A result from outside settles a doubt too.
	notices, _ = catchUp(t, r.log, cursor)
	expectNotices(t, notices, "cleared s")
}

func TestTheFeedGoesOnFromAnyCursorAfterARestart(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("done"))
	rt := r.open()
	for _, session := range []string{"a", "b", "c"} {
		must(rt.Send(t.Context(), session, "Pay."))
	}
	first, cursor := catchUp(t, r.log, "")
	expectNotices(t, first, "approval a default", "approval b default", "approval c default")
	rest, _ := catchUp(t, r.log, first[0].Cursor)
	equal(t, "after the first", rest, first[1:])

	// Nobody reads meanwhile.
	check(rt.Deny(t.Context(), "b", first[1].Call.Call))
	must(rt.Wait(t.Context(), "b"))
	must(rt.Send(t.Context(), "d", "Pay."))
	check(rt.Close())
	missed, cursor := catchUp(t, r.log, cursor)
	expectNotices(t, missed, "cleared b", "approval d default")
	equal(t, "what was cleared", missed[0].ID, first[1].ID)
	rest, _ = catchUp(t, r.log, first[0].Cursor)
	expectNotices(t, rest, "approval c default", "cleared b", "approval d default")
	rest, _ = catchUp(t, r.log, cursor)
	expectNotices(t, rest)
	rest, _ = catchUp(t, r.log, "")
	expectNotices(t, rest, "approval a default", "approval c default", "approval d default")
}

func TestWaitingAgainIsAnotherItem(t *testing.T) {
	t.Run("a revoked approval", func(t *testing.T) {
		r := newRig(t, "default: ask", call("pay", "{}"))
		rt := r.open()
		held := r.send(rt).Pending[0]
		check(rt.Close())
		_, cursor := catchUp(t, r.log, "")
		check(operate(r.log).Approve(t.Context(), "s", held.Call))
		check(operate(r.log).Amend(t.Context(), "s", nil, runtime.Revoking()))
		notices, _ := catchUp(t, r.log, cursor)
		expectNotices(t, notices, "cleared s", "approval s default")
	})
	t.Run("a second stop", func(t *testing.T) {
		r := newRig(t, "{default: allow, budget: {turns: 1}}", call("pay", "{}"))
		rt := r.open()
		r.send(rt)
		_, cursor := catchUp(t, r.log, "")
		r.resume(rt)
		notices, _ := catchUp(t, r.log, cursor)
		expectNotices(t, notices, "cleared s", "stopped s budget.turns budget_turns")
	})
}

func TestAChildsItemComesOnceWithItsRoot(t *testing.T) {
	look := call("look", "{}")
	r, helper := family(t, "{default: allow, rules: [{name: mail, tool: mail, then: ask}]}", call("mail", "{}"), look, look, look, say("seen"))
	helper.Policy = policy.MustParse("{default: allow, drift: {repeat: {count: 3, then: [pause]}}}")
	rt := r.open()
	must(rt.Send(t.Context(), "s", "Go.", runtime.Labels(map[string]string{"shop": "a"})))
	child := r.child().Session()
	notices, cursor := catchUp(t, r.log, "")
	expectNotices(t, notices, "approval "+child+" rules.mail")
	held := notices[0]
	equal(t, "whose it is", []string{held.Agent, held.Root, held.Labels["shop"]}, []string{"helper", "s", "a"})

	check(rt.Approve(t.Context(), held.Session, held.Call.Call))
	r.wait(rt)
	notices, _ = catchUp(t, r.log, cursor)
	expectNotices(t, notices, "paused s children", "cleared "+child)
}

func TestTheFeedHasACopysPauseUntilItIsResumed(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
		r.send(r.open())
		c := copyOf(r)
		notices, cursor := catchUp(t, c.log, "")
		expectNotices(t, notices, "approval s rules.payments", "paused s runtime.copy")
		check(operate(c.log).Post(t.Context(), "s", "Hello?")) // This records that it is a copy.
		again, _ := catchUp(t, c.log, cursor)
		expectNotices(t, again)
		c.resume(c.open())
		again, _ = catchUp(t, c.log, cursor)
		expectNotices(t, again, "cleared s")
		equal(t, "what was cleared", again[0].ID, notices[1].ID)
	})
}

func TestAFollowerSeesAnImportAndAMark(t *testing.T) {
	r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
	r.approveUndriven()
	log := openAt(t, newPath(t))
	imports := followFeed(t, log)
	r.importInto(log, "s")
	expectNotices(t, []runtime.Notice{imports()}, "paused s runtime.copy")

	marks := followFeed(t, r.log)
	check(eventlog.MarkCopy(t.Context(), r.log, eventlog.AllSessions, "A test."))
	expectNotices(t, []runtime.Notice{marks()}, "paused s runtime.copy")
}

func TestACursorThatIsNotThisLogsIsRefused(t *testing.T) {
	waits := func() (*rig, *runtime.Runtime, string) {
		r := newRig(t, "default: ask", call("pay", "{}"))
		rt := r.open()
		r.send(rt)
		_, cursor := catchUp(t, r.log, "")
		return r, rt, cursor
	}
	r, rt, early := waits()
	_, _, foreign := waits()
	path := newPath(t)
	must(upkeep.Backup(t.Context(), r.log.(eventlog.Upkeep), path))
	must(rt.Send(t.Context(), "later", "Pay."))
	_, late := catchUp(t, r.log, early)

	restored := openAt(t, path)
	notices, _ := catchUp(t, restored, early)
	expectNotices(t, notices, "paused s runtime.copy")
	for _, cursor := range []string{foreign, late, "7", early + "0", "w1-3-2-00", "w1-0-99999999999999999999-00", strings.Repeat("-", 1<<20)} {
		var got error
		for _, got = range operate(restored).Waiting(t.Context(), cursor) {
			break
		}
		if !errors.Is(got, runtime.ErrBadCursor) || !errors.Is(got, eventlog.ErrInvalid) || len(got.Error()) > 300 {
			t.Errorf("%.40q gives %.400v", cursor, got)
		}
	}
}

// countedReads is a user's own Log. It counts the sessions that are read, and can make one seem damaged.
type countedReads struct {
	eventlog.Log
	damaged string

	mu   sync.Mutex
	read []string
}

func (l *countedReads) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if session == l.damaged {
		return func(yield func(eventlog.Record, error) bool) { yield(eventlog.Record{}, eventlog.ErrDamaged) }
	}
	if !strings.HasPrefix(session, eventlog.SystemPrefix) && !slices.Contains(l.read, session) {
		l.read = append(l.read, session)
	}
	return l.Log.Read(ctx, session, after)
}

func TestResumingTheFeedReadsOnlyWhatHasChanged(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"))
	rt := r.open()
	for i := range 20 {
		must(rt.Send(t.Context(), fmt.Sprint("old-", i), "Pay."))
	}
	_, cursor := catchUp(t, r.log, "")
	must(rt.Send(t.Context(), "new", "Pay."))
	log := &countedReads{Log: r.log}
	notices, _ := catchUp(t, log, cursor)
	expectNotices(t, notices, "approval new default")
	equal(t, "the sessions that were read", log.read, []string{"new"})
}

func TestADamagedSessionNeitherStopsTheFeedNorIsCleared(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"))
	rt := r.open()
	must(rt.Send(t.Context(), "a", "Pay."))
	catchUp(t, r.log, "")
	must(rt.Send(t.Context(), "b", "Pay."))
	notices, _ := catchUp(t, &countedReads{Log: r.log, damaged: "a"}, "")
	expectNotices(t, notices, "approval a", "approval b default")
	equal(t, "why", notices[0].Message, eventlog.ErrDamaged.Error())
}

func TestTheFeedEndsWithItsContextOrItsLog(t *testing.T) {
	log := must(eventlog.Open(newPath(t)))
	ctx, cancel := context.WithCancel(t.Context())
	lastError := func(ctx context.Context, end func()) (last error) {
		for _, last = range operate(log).Waiting(ctx, "") {
			if last == nil {
				end()
			}
		}
		return last
	}
	if err := lastError(ctx, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("with its context, it gives %v", err)
	}
	if err := lastError(t.Context(), func() { check(log.Close()) }); !errors.Is(err, eventlog.ErrClosed) {
		t.Errorf("with its log, it gives %v", err)
	}
}

// Three replicas drive sessions and read the feed at once. Every reader must get the same notices, each once.
func TestReplicasShareOneFeed(t *testing.T) {
	const replicas, each = 3, 10
	url := postgrestest.URL(t)
	r := newRig(t, "{default: allow, budget: {turns: 1}}", call("pay", "{}"))
	var (
		work  sync.WaitGroup
		feeds []func() runtime.Notice
	)
	for range replicas {
		feeds = append(feeds, followFeed(t, postgrestest.Open(t, url)))
	}
	log := postgrestest.Open(t, url)
	r.options = []runtime.Option{runtime.OnDemand()}
	for i := range replicas {
		rt := r.openOn(postgrestest.Open(t, url))
		work.Go(func() {
			for n := range each {
				must(rt.Send(t.Context(), fmt.Sprint(i, "-", n), "Pay."))
			}
		})
	}
	got := make([][]runtime.Notice, replicas)
	for i, next := range feeds {
		for range replicas * each {
			got[i] = append(got[i], next())
		}
		equal(t, "a replica's notices", got[i], got[0])
	}
	work.Wait()
	all, _ := catchUp(t, log, "")
	equal(t, "the items", inBrief(all...), inBrief(got[0]...))

	must(upkeep.PruneDatabase(t.Context(), log, upkeep.Selection{Sessions: []string{all[0].Session}}))
	for _, next := range feeds {
		n := next()
		equal(t, "after a prune", n, runtime.Notice{Kind: runtime.NoticeCleared, ID: all[0].ID, Session: all[0].Session, At: n.At, Cursor: n.Cursor})
	}
}

func TestALongJournalIsReadFromItsCachedFold(t *testing.T) {
	const sessions = 600
	log := logtest.Open(t)
	fillForFeed(t, log, sessions, 1)
	first, _ := catchUp(t, log, "")
	again, _ := catchUp(t, log, "")
	equal(t, "the items", len(first), sessions)
	equal(t, "what a second process gets", again, first)
}

// fillForFeed stores sessions, of which one in every so many waits for approval.
func fillForFeed(tb testing.TB, log eventlog.Log, sessions, every int) {
	model := runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Messages[0].Content.Text() == "0" {
			return call("pay", "{}"), nil
		}
		return say("done"), nil
	})
	pay := runtime.Func("pay", "", func(context.Context, runtime.Call, anyArgs) (string, error) { return "", nil })
	rt := must(runtime.Open(tb.Context(), log, runtime.Agent{Name: "a", Model: model, Policy: policy.MustParse("default: ask"), Tools: []runtime.Tool{pay}}))
	defer rt.Close()
	const senders = 50
	var work sync.WaitGroup
	for first := range senders {
		work.Go(func() {
			for i := first; i < sessions; i += senders {
				must(rt.Send(tb.Context(), fmt.Sprint("s", i), fmt.Sprint((i+1)%every)))
			}
		})
	}
	work.Wait()
}

// BenchmarkResumeFeed times a new operator that goes on from a cursor, on 5,000 sessions of which 50 wait.
func BenchmarkResumeFeed(b *testing.B) {
	for name, open := range map[string]func(testing.TB) eventlog.Log{
		"file":     func(tb testing.TB) eventlog.Log { return logtest.Open(tb) },
		"postgres": func(tb testing.TB) eventlog.Log { return postgrestest.Open(tb, postgrestest.URL(tb)) },
	} {
		b.Run(name, func(b *testing.B) {
			log := open(b)
			fillForFeed(b, log, 5000, 100)
			_, cursor := catchUp(b, log, "")
			for b.Loop() {
				catchUp(b, log, cursor)
			}
		})
	}
}

// BenchmarkTurnsBesideFeed times 1,000 sessions that wait for nobody, with and without a reader of the feed.
func BenchmarkTurnsBesideFeed(b *testing.B) {
	for _, readers := range []int{0, 1} {
		b.Run(fmt.Sprint(readers, " readers"), func(b *testing.B) {
			for b.Loop() {
				log := logtest.Open(b)
				next, stop := iter.Pull2(operate(log).Waiting(b.Context(), ""))
				for range readers {
					_, err, _ := next()
					check(err)
				}
				fillForFeed(b, log, 1000, 1001)
				stop()
			}
		})
	}
}
