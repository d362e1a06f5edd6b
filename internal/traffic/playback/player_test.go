package playback_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/playback"
)

func TestEqualRequestsGetTheAnswersOfTheNewestRunInOrder(t *testing.T) {
	roll := chat("user: Roll a die.")
	p := newPlayer(t, playback.Config{})
	p.record("old", exchange(roll, saying("6")))
	p.record("new", exchange(roll, saying("1"))).record("new", exchange(roll, saying("2")))
	p.record("new", exchange(chat("user: Other."), saying("?")))
	p.answers(roll, saying("1"))
	p.answers(roll, saying("2"))
	p.misses(roll, "request 3 has no recording", "more often than in the recorded run, where it was sent 2 times")
	if r := p.Report(); r.Answered != 2 || r.Missed != 1 || r.OtherSessions != 1 || !reflect.DeepEqual(r.Unplayed, []playback.Unplayed{{Session: "s4", Left: 1, All: 1, First: 1, Model: "m"}}) {
		t.Errorf("the report is %+v", r)
	}
}

func TestASessionThatSeveralRunsShareIsPlayedOneRunAtATime(t *testing.T) {
	roll, p := chat("user: Roll a die."), newPlayer(t, playback.Config{})
	exchanges := []traffic.Exchange{exchange(roll, saying("1")), exchange(roll, saying("2"))}
	for i, run := range []string{"old", "new"} {
		exchanges[i].Request.Labels = map[string]string{journal.RunLabel: run}
	}
	exchanges[1].Request.At = eventlog.At(recordedAt.AddDate(0, 0, 1))
	if err := p.Add("named", exchanges); err != nil {
		t.Fatal(err)
	}
	p.answers(roll, saying("2"))
	p.misses(roll, "request 2 of session named")
}

func TestAConversationStaysWithItsRecording(t *testing.T) {
	first, second := chat("user: Hello"), chat("user: Hello", "assistant: Hi", "user: Roll a die.")
	p := newPlayer(t, playback.Config{})
	p.record("old", exchange(chat("user: Only here"), saying("Yes")))
	p.record("old", exchange(first, saying("Hi")), exchange(second, saying("1")))
	p.record("new", exchange(first, saying("Hi")), exchange(second, saying("2")))
	p.answers(chat("user: Only here"), saying("Yes"))
	p.answers(first, saying("Hi"))
	p.answers(second, saying("1"))
}

func TestAnExactMatchWinsAndAnAmbiguousOneMisses(t *testing.T) {
	ids := map[string]string{"1": uuid1, "2": uuid2, "3": uuid3}
	on := func(shop string) string { return chat("user: Is it open?", "tool: shop "+ids[shop]) }
	p := newPlayer(t, playback.Config{}).record("run", exchange(on("1"), saying("No"))).record("run", exchange(on("2"), saying("Yes")))
	p.misses(on("3"), "as close to request 1 of session s2", uuid1, uuid2)
	p.answers(on("2"), saying("Yes"))
	p.misses(on("2"), "more often")
	p.answers(on("1"), saying("No"))

	p = newPlayer(t, playback.Config{}).record("old", exchange(on("1"), saying("No"))).record("new", exchange(on("2"), saying("Yes")))
	p.answers(on("1"), saying("No"))

	about := func(id string) string { return chat("user: Which job?", "tool: job "+id) }
	p = newPlayer(t, playback.Config{}).record("run", exchange(about(uuid1), saying(uuid1))).record("run", exchange(about(uuid2), saying(uuid2)))
	p.answers(about(uuid3), saying(uuid3)) // Both would say the same.
}

func TestAMissShowsTheDifferenceAndWhatWouldAllowIt(t *testing.T) {
	long := strings.Repeat("Nothing to see here. ", 50)
	with := func(setting string) string { return `{` + setting + `"messages":[{"role":"user","content":"Go"}]}` }
	for _, c := range []struct {
		conversation, recorded, live string
		says                         []string
		generated                    bool
	}{
		{
			conversation: "user: Go ¶ tool: /tmp/«tmpa8x1k2qz|tmp93mzhrle» " + long + "This is build «41|1042», on main. " + long,
			says:         []string{"message 3 (tool) differs", `…"`, "build 41, on main", "build 1042, on main"},
		},
		{conversation: `tool: {"load":«0.5|0.7»}`, says: []string{`"load: 0.5"`, `"load: 0.7"`}},
		{conversation: "user: Refund order «U1|U2» now.", says: []string{uuid1, uuid2}, generated: true},
		{conversation: "tool: pod «x7k2p9|b4n8q1» is up", generated: true},
		{conversation: `tool: {"pod":"«x7k2p9|b4n8q1»"}`, generated: true},
		{conversation: "system: «old|newer» prompt"},
		{conversation: "tool: p99 latency «1035ms|9500ms»"},
		{conversation: "tool: «alpha|beta»", says: []string{`"alpha"`, `"beta"`}},
		{recorded: with(`"temperature":1,`), live: with(`"temperature":0,`), says: []string{"temperature differs"}},
		{recorded: with(``), live: with(`"seed":7,`), says: []string{"recorded: (nothing)", "seed: 7"}},
		{
			recorded: with(`"tools":[{"name":"a","description":"Reads the file."}],`), live: with(`"tools":[{"name":"a","description":"Opens any file."}],`),
			says: []string{"tools, at description, differs"},
		},
	} {
		if c.conversation != "" {
			c.recorded, c.live = versions(c.conversation)
		}
		other := exchange(chat("user: Something else entirely", "tool: and more of it"), saying("No"))
		miss := newPlayer(t, playback.Config{}).record("run", exchange(c.recorded, saying("Done."))).record("run", other).
			misses(c.live, append(c.says, "session s1")...)
		if suggests := miss.Ignore+miss.IgnoreField != ""; suggests != c.generated || suggests == strings.Contains(fmt.Sprint(miss.Lines()), "record again") {
			t.Errorf("the advice is wrong in %+v", miss)
		}
		if !c.generated {
			continue
		}
		config := playback.Config{Ignore: strings.Fields(strings.ReplaceAll(miss.Ignore, " ", `\x20`)), IgnoreFields: strings.Fields(miss.IgnoreField)}
		newPlayer(t, config).record("run", exchange(c.recorded, saying("Done."))).answers(c.live, saying("Done."))
	}
	newPlayer(t, playback.Config{}).record("run", exchange(chat("user: Go"), saying("Done."))).
		misses(chat("user: Go", "assistant: Done.", "user: More"), "message 2 (assistant) differs", "recorded: (nothing)", `"Done."`)
}

func TestTheReportNamesWhatDifferedInAnsweredRequests(t *testing.T) {
	recorded, live := versions("system: Today is «2020-03-02|2020-06-09», in /tmp/tmpa8x1k2qz. ¶ tool: took «5ms|7ms»")
	p := newPlayer(t, playback.Config{}).record("run", exchange(recorded, saying("Done.")))
	p.misses(strings.Replace(live, "tmpa8x1k2qz", "tmp93mzhrle/more", 1))
	p.answers(live, saying("Done."))
	if got := p.Report().Differed; !reflect.DeepEqual(got, []string{"the current date or time", "how long tools took"}) {
		t.Errorf("got %q", got)
	}
}

func TestAMaskedSecretInAReplyIsThisRunsOrAMiss(t *testing.T) {
	const one, longer, other, odd = "tok_9f8e7d6c5b", "tok_9f8e7d6c5b_more", "tok_0a1b2c3d4e", `p@ss"word/1234`
	call := func(secret string) string {
		return `{"choices":[{"message":{"tool_calls":[{"function":{"arguments":` + quote(`{"cmd":"curl -H x:`+secret+` shop"}`) + `}}]}}]}`
	}
	config := playback.Config{Secrets: []string{one, longer, other, odd}}
	for _, c := range []struct{ request, gets, says string }{
		{request: chat("user: Use " + one + ", I said " + one), gets: one},
		{request: chat("user: Use " + longer), gets: longer},
		{request: chat("user: Explain " + eventlog.Masked), gets: eventlog.Masked},
		{request: chat("user: Use " + one + " or " + other), says: "several secrets"},
		{request: chat("user: Use " + odd), says: "several ways"},
		{request: chat("user: Guess"), says: "has no secret"},
		{request: `{"previous_response_id":"r","input":"Use ` + one + `"}`, says: "earlier messages"},
	} {
		p := newPlayer(t, config).record("run", exchange(string(journal.Mask([]byte(c.request), config.Secrets)), call(eventlog.Masked)))
		if c.gets != "" {
			p.answers(c.request, call(c.gets))
		} else {
			p.misses(c.request, "masked secret", c.says)
		}
	}
	newPlayer(t, playback.Config{}).record("run", exchange(chat("user: Use "+eventlog.Masked), saying("Done."))).
		misses(chat("user: Use "+one), "Give this run a secret")
}

func TestTheUserCanNameMore(t *testing.T) {
	recorded, live := versions(`user: Ship «ticket-1041|ticket-2077».« (cached)|» ¶ tool: {"host":"«web-1|web-2»","sent":3}`)
	config := playback.Config{Ignore: []string{`ticket-\d+`, ` \(cached\)`}, IgnoreFields: []string{"host"}}
	p := newPlayer(t, config).record("run", exchange(recorded, saying("Shipped.")))
	p.misses(strings.Replace(live, ":3", ":4", 1), "sent: 4")
	p.answers(live, saying("Shipped."))

	recorded, live = versions("user: Ship «ticket-1041|ticket-2077».")
	newPlayer(t, config).record("run", exchange(recorded, saying("Shipped ticket-1041."))).answers(live, saying("Shipped ticket-2077."))

	for _, bad := range []playback.Config{{Ignore: []string{"("}}, {Ignore: []string{".*"}}, {IgnoreFields: []string{""}}, {IgnoreFields: []string{"messages"}}} {
		if _, err := playback.New(bad); err == nil {
			t.Errorf("%+v is accepted", bad)
		}
	}
}

func TestFailuresAndOtherRoutesAreAnsweredOverHTTP(t *testing.T) {
	request := `{"stream":true,` + chat("user: Go")[1:]
	failed := func(response traffic.Response) traffic.Exchange {
		e := exchange(request, "")
		e.Response = response
		return e
	}
	p := newPlayer(t, playback.Config{}).record("run",
		failed(traffic.Response{Status: 429, Body: []byte("Slow down")}), failed(traffic.Response{Broken: "refused"}),
		failed(traffic.Response{Status: 200, Body: []byte(saying("Half")), Broken: "cut"}), exchange(request, saying("Whole")))
	server := httptest.NewServer(p)
	defer server.Close()
	for _, c := range []struct {
		route, body  string
		status       int
		says, header string
		err          error
	}{
		{"POST /v1/chat/completions", request, 429, "Slow down", "Retry-After-Ms", nil},
		{"POST /v1/chat/completions", request, 502, "no answer", "Retry-After-Ms", nil},
		{"POST /v1/chat/completions", request, 200, "Half", "", io.ErrUnexpectedEOF},
		{"POST /v1/chat/completions", request, 200, "data: [DONE]", "", nil},
		{"POST /v1/chat/completions", request, 400, "agentlog_no_recording", "X-Should-Retry", nil},
		{"POST /v1/messages", "{", 403, "agentlog_no_recording", "X-Should-Retry", nil},
		{"POST /v1/messages/count_tokens", request, 200, `{"input_tokens":`, "", nil},
		{"GET /v1/models", "", 200, `"data":[{"id":"m"`, "", nil},
		{"GET /v1/models/m", "", 200, `{"id":"m"`, "", nil},
		{"HEAD /", "", 200, "", "", nil},
		{"POST /v1/embeddings", "{}", 404, "no answer for POST /v1/embeddings", "X-Should-Retry", nil},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		response, err := server.Client().Do(must(http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(c.body))))
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if response.StatusCode != c.status || !strings.Contains(string(body), c.says) || !errors.Is(err, c.err) ||
			c.header != "" && response.Header.Get(c.header) == "" || err != nil && strings.Contains(string(body), "[DONE]") {
			t.Errorf("%s: %d %v %s, %v; want %+v", c.route, response.StatusCode, response.Header, body, err, c)
		}
	}
	if r := p.Report(); r.Answered != 4 || r.Missed != 2 || len(r.Refused) != 1 {
		t.Errorf("the report is %+v", r)
	}
}

// Fuzz it with -fuzzminimizetime 0. By default Go spends up to a minute on shrinking each new input, and tries no others.
func FuzzNoRequestBreaksThePlayer(f *testing.F) {
	f.Add(chat("user: Today is 2026-01-01 in /tmp/tmpa8x1k2qz", "tool: took 5ms"), chat("user: Today is 1/2/2026 in /tmp/x\x00", "tool: [1]"))
	f.Add(`{"input":[null,5,{"content":[[]],"id":{}}],"system":{"text":7}}`, `{"input":[{"a":1,"a":2}],"system":[]}`)
	f.Add(`{"messages":[{"role":"user","content":[{"type":"tool_result"}]}]}`, `{"messages":[{}]}`)
	f.Fuzz(func(t *testing.T, recorded, live string) {
		p := newPlayer(t, playback.Config{})
		if p.Add("s", []traffic.Exchange{exchange(recorded, saying("Done."))}) != nil {
			return
		}
		if _, miss := p.ask(live); miss != nil {
			p.answers(recorded, saying("Done."))
		}
	})
}
