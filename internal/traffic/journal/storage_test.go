package journal_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/stream"
	"github.com/agentlog/agentlog/internal/wire/cassette"
)

// prose returns n bytes of random words. They compress less well than any real text.
func prose(random *rand.Rand, n int) string {
	const letters = "abcdefghijklmnopqrstuvwxyz     "
	text := make([]byte, n)
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return "x" + string(text[2:]) + "."
}

// longTurn is a turn with 1,500 bytes of new text.
func longTurn(random *rand.Rand) step {
	return step{text: prose(random, 200), call: fmt.Sprintf("call_%024x", random.Uint64()), result: prose(random, 1300)}
}

// spaceOf returns the bytes of new text in a conversation of 200 turns, and those of the pages that its log's file uses.
// The file itself grows in large steps.
func spaceOf(tb testing.TB, api traffic.API) (text, stored int) {
	path := filepath.Join(tb.TempDir(), "log.db")
	file, random := must(eventlog.Open(path)), rand.New(rand.NewPCG(1, 2))
	r := &rig{t: tb, log: file, now: 1, sent: map[eventlog.Time]*sent{}}
	r.restart(journal.Config{})
	c := &chat{api: api, prompt: prose(random, 10_000), steps: []step{user("Begin.")}}
	text = len(c.prompt)
	for range 200 {
		s := longTurn(random)
		r.ask(c, s)
		clear(r.sent)
		text += len(s.text) + len(s.result)
	}
	equal(tb, "the error of closing", errors.Join(r.Close(tb.Context()), file.Close()), nil)
	db := must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true}))
	tx := must(db.Begin(false))
	stored = int(tx.Size()) - db.Stats().FreePageN*db.Info().PageSize
	equal(tb, "the error of closing", errors.Join(tx.Rollback(), db.Close()), nil)
	return text, stored
}

func TestSpaceGrowsWithWhatIsNew(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 1,200 synced appends")
	}
	for _, api := range apis {
		if text, stored := spaceOf(t, api); stored >= 2*text {
			t.Errorf("%s: %d bytes of new text take %d bytes", api, text, stored)
		}
	}
}

func BenchmarkSpace(b *testing.B) {
	for _, api := range apis {
		b.Run(string(api), func(b *testing.B) {
			for b.Loop() {
				text, stored := spaceOf(b, api)
				b.ReportMetric(float64(stored)/float64(text), "disk/text")
				b.ReportMetric(float64(stored-text)/200, "extra-B/turn")
			}
		})
	}
}

// BenchmarkTurn measures Begin and Finish for requests of 90 to 110 kB, on a log in memory. One request in 16 is the
// first of its conversation, and all of it is new.
func BenchmarkTurn(b *testing.B) {
	for _, api := range apis {
		b.Run(string(api), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			c := &chat{api: api, prompt: prose(random, 20_000), steps: []step{user("Begin.")}}
			var exchanges []traffic.Exchange
			for len(exchanges) < 16 {
				s, request := longTurn(random), c.request()
				if len(request.Body) > 90_000 {
					exchanges = append(exchanges, traffic.Exchange{Request: request, Response: c.response(s.call, s)})
				}
				c.add(s)
			}
			var j *journal.Journal
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) % len(exchanges) {
				if i == 0 {
					j = journal.New(logtest.Memory(), journal.Config{Secrets: []string{"sk-made-up-0f3a9c71d2b84e65"}})
				}
				if err := must(j.Begin(b.Context(), exchanges[i].Request)).Finish(b.Context(), exchanges[i].Response); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkFirstTurn is BenchmarkTurn for a request of 100 kB that is all new.
func BenchmarkFirstTurn(b *testing.B) {
	c := &chat{api: traffic.Messages, steps: []step{user(prose(rand.New(rand.NewPCG(1, 2)), 100_000))}}
	request, response := c.request(), c.response("id", says("Done."))
	for b.Loop() {
		j := journal.New(logtest.Memory(), journal.Config{Secrets: []string{"sk-made-up-0f3a9c71d2b84e65"}})
		if err := must(j.Begin(b.Context(), request)).Finish(b.Context(), response); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzWhatIsAcceptedIsRebuilt(f *testing.F) {
	for i, api := range apis {
		c := &chat{api: api, steps: []step{user("Hi."), calls("ls")}}
		first, reply := c.request().Body, c.response("r1", calls("cat")).Body
		f.Add(uint8(i), []byte(first), reply, []byte(c.add(calls("cat")).request().Body))
	}
	f.Fuzz(func(t *testing.T, api uint8, first, reply, second []byte) {
		r := newRig(t, journal.Config{})
		var accepted []any
		for i, body := range [][]byte{first, second, second, first} {
			if i == 2 {
				r.restart(journal.Config{})
			}
			pending, err := r.Begin(t.Context(), traffic.Request{API: apis[int(api)%len(apis)], Session: "s", Body: body, At: r.tick()})
			if errors.Is(err, eventlog.ErrInvalid) {
				continue
			}
			err = must(pending, err).Finish(t.Context(), traffic.Response{Status: http.StatusOK, Body: reply, At: r.tick()})
			if err != nil && !strings.HasPrefix(err.Error(), "the reply cannot be read") {
				t.Fatal(err)
			}
			accepted = append(accepted, decoded(journal.Mask(body, nil)))
		}
		equal(t, "the error of Close", r.Close(t.Context()), nil)
		for _, s := range r.sessions() {
			for _, e := range s.exchanges {
				i := slices.IndexFunc(accepted, func(body any) bool { return reflect.DeepEqual(body, decoded(e.Request.Body)) })
				if i < 0 {
					t.Fatalf("%s was never sent", e.Request.Body)
				}
				accepted = slices.Delete(accepted, i, i+1)
			}
		}
		equal(t, "the requests that are missing", len(accepted), 0)
	})
}

func TestUnusualJSONIsRebuilt(t *testing.T) {
	r := newRig(t, journal.Config{})
	long := strings.Repeat("long ", 10)
	for _, members := range []string{
		`"a":[],"b":{},"c":null,"":"` + long + `","n":12345678901234567890.10e+2`,
		`"a":null,"b":[1,1,2,1],"c":["` + long + `\ud83d","\u0000` + long + `<\n>"]`,
		`"a":[null],"b":[2,1,1,1,1],"tools":[7,{"type":"web_search"}],"system":null`,
	} {
		request := traffic.Request{API: traffic.Messages, Session: "s", Body: []byte(` {"messages": [{"role":"user","content":"Hi."}], ` + members + "}\n")}
		reply := `{"content":[{"type":"redacted_thinking","data":"e30="},{"type":"new_kind","x":[1]}],` + members + `}`
		must(r.beginRequest(request, nil))(traffic.Response{Status: http.StatusOK, Body: []byte(reply)})
	}
	s := r.finish(3)[0]
	for i, want := range []string{`12345678901234567890.10e+2`, `\ud83d`} {
		equal(t, "whether the request has "+want, bytes.Contains(s.exchanges[i].Request.Body, []byte(want)), true)
	}
	equal(t, "whether a part of an unknown kind may hide a call", s.Started().Origin.HiddenCalls, true)
}

func TestABodyThatCannotBeReadIsAnErrorThatSaysWhy(t *testing.T) {
	r := newRig(t, journal.Config{})
	for body, want := range map[string]string{
		`{"messages":[`:                    "not valid JSON",
		`{"messages":[]} {}`:               "not valid JSON",
		`[]`:                               "not a JSON object",
		`{"model":"m"}`:                    "no list of messages",
		`{"messages":[],"messages":[]}`:    `"messages" twice`,
		`{"messages":[7]}`:                 "at /messages/0: a number is not a message",
		`{"messages":[{"role":"oracle"}]}`: `at /messages/0: a message has the unknown role "oracle"`,
	} {
		if _, err := r.Begin(t.Context(), traffic.Request{API: traffic.Chat, Body: []byte(body)}); !errors.Is(err, eventlog.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
	c := &chat{api: traffic.Chat, steps: []step{user("Hi.")}}
	err := must(r.Begin(t.Context(), c.request())).Finish(t.Context(), traffic.Response{Status: http.StatusOK, Body: []byte("<html>")})
	equal(t, "the error", err.Error(), "the reply cannot be read: it is not valid JSON")
	equal(t, "what is kept of the reply", string(r.sessions()[0].exchanges[0].Response.Body), "<html>")
}

func TestADamagedRecordingIsAnError(t *testing.T) {
	for _, piece := range []eventlog.JSONPiece{{Keep: &eventlog.Span{To: 1}}, {Value: []eventlog.Fragment{{Again: 9}, {}}}, {Like: 1}} {
		log, sent := logtest.Memory(), &eventlog.Sent{Body: []eventlog.MemberChange{{Name: "messages", List: true, Pieces: []eventlog.JSONPiece{piece}}}}
		must(eventlog.Append(t.Context(), log, "s", eventlog.Head{},
			eventlog.Event{Body: &eventlog.Started{Origin: &eventlog.Origin{Recorded: true}}}, eventlog.Event{Body: &eventlog.ModelAsked{Sent: sent}}))
		_, err := journal.Exchanges(eventlog.Events(log.Read(t.Context(), "s", 0)))
		equal(t, "whether it is damage", errors.Is(err, eventlog.ErrDamaged), true)
	}
}

func TestSecretsAreMaskedAsPlaybackMasksThem(t *testing.T) {
	const given, added, printed = `given "secret" 0123`, "sk-added-0123456789", "ghp_Zk3j9XqLm2Pw8Rt5Vb7Nc4Hd6Fg1Sa0YuEiO"
	for _, api := range apis {
		r := newRig(t, journal.Config{Secrets: []string{given, "Tidy"}, Labels: map[string]string{"key": given}})
		r.AddSecrets(added)
		c := &chat{api: api, prompt: "Use " + added, steps: []step{user("Tidy with " + given)}, more: object{added: []any{given}}}
		r.begin(c)(traffic.Response{Status: http.StatusUnauthorized, Body: []byte("Bad key " + added)})
		r.ask(c, step{text: "login " + given, call: "c1", result: "GITHUB_TOKEN=" + printed})
		live := c.request().Body
		r.ask(c, says("Done."))

		all := r.sessions()
		equal(t, "the sessions and the goal", []any{len(all), all[0].Goal()}, []any{1, "Tidy with " + eventlog.Masked})
		equal(t, "the request", decoded(all[0].exchanges[2].Request.Body), decoded(journal.Mask(live, []string{given, added})))
		for record, err := range r.log.Read(t.Context(), all[0].Session(), 0) {
			equal(t, "the error of Read", err, nil)
			for _, secret := range []string{"0123456789\"", "given", "sk-added", printed} {
				equal(t, "whether an event has "+secret, bytes.Contains(record.Data, []byte(secret)), false)
			}
		}
	}
}

func TestAFailedAppendIsAnErrorAndTheSessionGoesOn(t *testing.T) {
	r, c := newRig(t, journal.Config{}), &chat{api: traffic.Chat, steps: []step{user("Tidy.")}}
	log := &failing{Log: r.log}
	r.Journal = journal.New(log, journal.Config{})
	r.ask(c, calls("ls"))
	log.err = logtest.ErrInjected
	_, err := r.Begin(t.Context(), c.request())
	equal(t, "whether the error is the log's", errors.Is(err, logtest.ErrInjected), true)
	log.err = nil
	r.ask(c, says("Done."))
	equal(t, "the outcomes", outcomes(r.finish(2)[0]), []eventlog.Outcome{ok})
}

type failing struct {
	eventlog.Log
	err error
}

func (f *failing) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	if f.err != nil {
		return f.err
	}
	return f.Log.Append(ctx, session, after, records)
}

func TestManyConversationsAtOnce(t *testing.T) {
	r := newRig(t, journal.Config{Policy: policyOf("budget: {turns: 1000}\nsystem: {cost: {usd: 1000, per: 24h}}")})
	var conversations sync.WaitGroup
	for i := range 12 {
		conversations.Go(func() {
			c := &chat{api: apis[i%len(apis)], steps: []step{user("Hi.")}}
			if i%2 == 0 {
				c.session, c.agent = "s", strings.Repeat("a", i)
			}
			for turn := range 5 {
				s := calls(fmt.Sprint(i, " ", turn))
				pending, err := r.Begin(t.Context(), c.request())
				if err == nil {
					err = pending.Finish(t.Context(), c.response(s.call, s))
				}
				if c.add(s); err != nil {
					t.Error(err)
				}
			}
		})
	}
	conversations.Wait()
	equal(t, "the error of Close", r.Close(t.Context()), nil)
	children := 0
	for _, s := range r.sessions() {
		equal(t, "the turns", s.Counts().Turns, 5)
		children += len(s.ChildIDs())
	}
	equal(t, "the children that are named", children, 5)
}

func TestEveryRecordedExchangeIsRebuilt(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of recorded exchanges")
	}
	rigs, count := map[string]*rig{}, 0
	for _, e := range must(cassette.All(filepath.Join(shared, "wire"))) {
		folder, _, _ := strings.Cut(e.File, "/")
		request := traffic.Request{API: traffic.API(folder), Body: []byte(e.Request)}
		if request.Body.Kind() != '{' {
			continue // The request was not kept.
		}
		response := traffic.Response{Status: e.Status, Body: []byte(e.Body)}
		if e.Status == http.StatusOK {
			body, err := stream.Collect(request.API, strings.NewReader(e.Body))
			if response.Body = body; err != nil {
				response.Broken = err.Error()
			}
		}
		if rigs[e.File] == nil {
			rigs[e.File] = newRig(t, journal.Config{})
		}
		t.Run(e.File, func(t *testing.T) {
			rigs[e.File].t = t
			finish, err := rigs[e.File].beginRequest(request, nil)
			equal(t, "the error of Begin", err, nil)
			finish(response)
		})
		count++
	}
	for file, r := range rigs {
		t.Run(file, func(t *testing.T) {
			r.t = t
			r.finish()
		})
	}
	if count < 100 {
		t.Errorf("only %d exchanges have their requests", count)
	}
}

func TestCredentialsInARequestsOwnFieldsAreMaskedWhateverTheyAre(t *testing.T) {
	fields := func(key string) object {
		server := object{
			"type": "mcp", "server_label": "shop", "server_url": "https://kim:" + key + "1@mcp.example/sse?v=2&api_key=" + key + "2",
			"authorization": key + "3", "headers": object{"Authorization": "Bearer " + key + "4", "Accept": "application/json"},
		}
		schema := object{"properties": object{"token": object{"type": "string", "default": "an ordinary default"}}}
		return object{
			"tools":       []any{server, object{"type": "function", "name": "run", "parameters": schema}},
			"mcp_servers": []any{object{"name": "shop", "authorization_token": key + "5"}}, "api_key": key + "6",
			"data_sources":     []any{object{"parameters": object{"authentication": object{"key": key + "7"}}}},
			"prompt_cache_key": "conversation-4711", "metadata": object{"issue_key": "SHOP-12345"},
		}
	}
	const key = "madeUpKey0123"
	for _, api := range apis {
		r := newRig(t, journal.Config{})
		c := &chat{api: api, steps: []step{user("Send application/json about SHOP-12345.")}, more: fields(key)}
		echo := key + "1 " + key + "2 " + key + "3 " + key + "4 " + key + "5 " + key + "6 " + key + "7"
		r.begin(c)(traffic.Response{Status: http.StatusUnauthorized, Body: []byte(echo)})
		reply := decoded(r.reply(c, says(echo)).Body).(object)
		reply["tools"] = c.more["tools"]
		r.begin(c)(traffic.Response{Status: http.StatusOK, Body: encode(reply)})

		s := r.sessions()[0]
		for record, err := range r.log.Read(t.Context(), s.Session(), 0) {
			equal(t, "the error of Read", err, nil)
			equal(t, "whether an event has a key", bytes.Contains(record.Data, []byte(key)), false)
		}
		stored := s.exchanges[1].Request.Body
		for _, kept := range []string{"an ordinary default", "conversation-4711", "Send application/json about SHOP-12345.", "mcp.example/sse?v=2"} {
			equal(t, "whether the request has "+kept, bytes.Contains(stored, []byte(kept)), true)
		}
		for _, other := range []string{key, "anotherKey98765", "x"} {
			c.more = fields(other)
			equal(t, "the request with the key "+other, decoded(journal.Mask(c.request().Body, nil)), decoded(stored))
		}
	}
}
