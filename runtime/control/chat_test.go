package control_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

var endUsers = control.Bearer(map[string]control.Grant{
	steerToken: {Who: "kim", Access: control.Steer},
	"ann":      {Who: "ann@example.com", Access: control.Chat, Owner: "ann", Labels: &map[string]string{"tier": "gold"}},
	"bob":      {Access: control.Chat, Owner: "bob"},
	"ticket":   {Access: control.Chat, Session: "s"},
	"unscoped": {Who: "anyone", Access: control.Chat},
	"scoped":   {Access: control.Read, Session: "s"},
})

func as(token string, headers ...string) []string {
	return append([]string{"Authorization", "Bearer " + token}, headers...)
}

func newChatService(t *testing.T, rules string, model runtime.Model) *service {
	s := newService(t, rules, model)
	s.mount(control.Config{Log: s.log, Runtime: s.rt, Authorize: endUsers})
	return s
}

// chatReader reads a stream of an end user's events.
type chatReader struct {
	*service
	lines           *bufio.Scanner
	session, lastID string
	raw             strings.Builder
	close           func() error
}

func (s *service) openChat(route, body string, headers ...string) *chatReader {
	s.Helper()
	response := must(s.server.Client().Do(s.request(route, body, headers...))) //nolint:bodyclose // the cleanup does
	s.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		s.Fatalf("%s: got %d: %s", route, response.StatusCode, must(io.ReadAll(response.Body)))
	}
	return &chatReader{service: s, lines: bufio.NewScanner(response.Body), close: response.Body.Close}
}

// until returns a line for each event up to the one given, without the pieces of text unless that is one.
func (c *chatReader) until(last string) (events []string) {
	c.Helper()
	schemas := map[string]string{"message": "ChatMessage", "call": "ChatCall", "status": "ChatStatus", "done": "ChatStatus"}
	for name := ""; c.lines.Scan(); {
		fmt.Fprintln(&c.raw, c.lines.Text())
		switch field, value, _ := strings.Cut(c.lines.Text(), ": "); field {
		case "id":
			c.lastID = value
		case "event":
			name = value
		case "data":
			if schema := schemas[name]; schema != "" {
				check(description().schemas["#/$defs/"+schema].Validate(decode[any]([]byte(value))))
			}
			d := decode[struct{ ID, Role, Tool, State, Status, Text string }]([]byte(value))
			line := strings.Join(strings.Fields(fmt.Sprintln(name, d.Role, d.Tool, d.State, d.Status, d.Text)), " ")
			switch {
			case line == last:
				return append(events, line)
			case name == "session":
				c.session = d.ID
			case name != "text" && name != "discard":
				events = append(events, line)
			}
		}
	}
	c.Fatalf("the stream ended before %q: %s", last, c.raw.String())
	return nil
}

type conversation struct {
	Status   string
	Seq      uint64
	Earlier  *int
	Calls    []struct{ Tool, State, Text string }
	Messages []struct {
		ID, Text string
		Choices  []string
		Files    []struct {
			Name, Type string
			Size       int
		}
	}
}

func (s *service) conversation(token, path string) (c conversation, texts []string) {
	s.Helper()
	c = decode[conversation](s.call(http.StatusOK, "GET /chat/"+path, "", as(token)...))
	for _, m := range c.Messages {
		texts = append(texts, m.Text)
	}
	return c, texts
}

func TestAnEndUserChatsAndFollowsAnApproval(t *testing.T) {
	s := newChatService(t, "default: ask", script.Script(script.Together(script.Say("Paying."), pays(5)), script.Say("Paid."), script.Say("Bye.")))
	first := s.openChat("POST /chat", `{"text": "Pay."}`, as("ann", "Idempotency-Key", "k")...)
	answer := []string{"message user Pay.", "message assistant Paying.", "call pay waiting", "done waiting"}
	equal(t, "the answer", first.until("done waiting"), answer)
	again := s.openChat("POST /chat", `{"text": "Pay."}`, as("ann", "Idempotency-Key", "k")...)
	equal(t, "a repeat", again.until("done waiting"), answer)
	id := first.session
	equal(t, "its session", again.session, id)
	equal(t, "its labels", s.state(id).Labels, map[string]string{control.LabelChatOwner: "ann", "tier": "gold"})
	equal(t, "its sender", recorded[*eventlog.UserSpoke](s, id)[0].By, "ann@example.com")
	loaded, _ := s.conversation("ann", id)
	equal(t, "where it stands", fmt.Sprint(loaded.Status, loaded.Calls), "waiting[{pay waiting }]")

	follower := s.openChat("GET /chat/"+id+"/events", "", as("ann", "Last-Event-ID", first.lastID)...)
	equal(t, "what is open", follower.until("status waiting"), []string{"call pay waiting", "status waiting"})
	s.post("/sessions/"+id+"/calls/"+s.state(id).Pending[0].Call+"/approve", "")
	equal(t, "what follows", follower.until("status answered"),
		[]string{"status working", "call pay running", "call pay done", "message assistant Paid.", "status answered"})
	equal(t, "the next answer", s.openChat("POST /chat/"+id+"/messages", `{"text": "Thanks."}`, as("ann")...).until("done answered"),
		[]string{"message user Thanks.", "message assistant Bye.", "done answered"})

	loaded, _ = s.conversation("ann", id)
	check(s.rt.Strike(t.Context(), id, must(strconv.ParseUint(loaded.Messages[3].ID[1:], 10, 64))))
	follower.until("removed")
	_, texts := s.conversation("ann", id)
	equal(t, "the conversation, without what was struck", texts, []string{"Pay.", "Paying.", "Paid.", "Bye."})
}

func TestAnEndUserWhoReconnectsGetsTheReplyFromItsStart(t *testing.T) {
	goOn := make(chan struct{})
	s := newChatService(t, "default: allow", streaming(func(ctx context.Context, _ runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
		emit(runtime.Delta{Text: "Hel"})
		select {
		case <-goOn:
		case <-ctx.Done():
		}
		return script.Say("Hello."), nil
	}))
	first := s.openChat("POST /chat/s/messages", `{"text": "Hi."}`, as("ticket")...)
	first.until("text Hel")
	check(first.close())
	second := s.openChat("GET /chat/s/events?after="+first.lastID, "", as("ticket")...)
	second.until("discard")
	second.until("text Hel")
	close(goOn)
	equal(t, "the rest", second.until("text lo."), []string{"text lo."})
	equal(t, "the end", second.until("status answered"), []string{"message assistant Hello.", "status answered"})
}

func TestAServerWithNoAgentStreamsAChatThatAnotherProcessDrives(t *testing.T) {
	goOn := make(chan struct{})
	s := newService(t, "default: allow", streaming(func(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
		if emit(runtime.Delta{Text: "Hel"}); request.Turn > 1 {
			select {
			case <-goOn:
			case <-ctx.Done():
			}
		}
		return script.Say("Hello."), nil
	}))
	must(s.rt.Send(t.Context(), "s", "Hi."))
	attached := must(eventlog.Attach(s.path))
	t.Cleanup(func() { check(attached.Close()) })
	s.mount(control.Config{Log: attached, Authorize: endUsers})
	s.refuses(http.StatusNotImplemented, "no_agent", "cannot start", "POST /chat", `{"text": "Hi."}`, as("ann")...)
	answer := s.openChat("POST /chat/s/messages", `{"text": "Again."}`, as("ticket")...)
	equal(t, "the start", answer.until("text Hel"), []string{"message user Again.", "text Hel"})
	close(goOn)
	equal(t, "the end", answer.until("done answered"), []string{"message assistant Hello.", "done answered"})
}

type streaming func(context.Context, runtime.Request, func(runtime.Delta)) (runtime.Reply, error)

func (streaming) Name() string { return "scripted" }

func (f streaming) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	return f(ctx, request, emit)
}

// withAgent serves another agent on a fresh service's log.
func withAgent(t *testing.T, agent runtime.Agent, config control.Config) *service {
	s := newService(t, "default: allow", script.Script())
	check(s.rt.Close())
	s.rt = must(runtime.Open(t.Context(), s.log, agent))
	config.Log, config.Runtime = s.log, s.rt
	s.mount(config)
	return s
}

type markedMemory struct{}

func (markedMemory) Remember(context.Context, eventlog.Memo) error { return nil }

func (markedMemory) Recall(context.Context, runtime.Query) ([]eventlog.Memo, error) {
	return []eventlog.Memo{{Text: "marker"}}, nil
}

// markedAgent has the word "marker" in every place that an end user must not see.
func markedAgent() runtime.Agent {
	type args struct {
		Note string `json:"note" jsonschema:"marker"`
	}
	tool := func(name string, err error) runtime.Tool {
		return runtime.Func(name, "marker", func(context.Context, runtime.Call, args) (string, error) { return "marker", err })
	}
	calls := []runtime.Reply{script.Say("One moment."), {Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: "marker"}}}}}
	for _, name := range []string{"marker_unknown", "marker_denied", "look", "fail", "helper", "pay", "ship"} {
		calls = append(calls, script.Call(name, map[bool]string{false: `{"note": "marker"}`, true: `{"task": "marker"}`}[name == "helper"]))
	}
	replies := []runtime.Reply{script.Say("marker rejected"), script.Using(7, 7, script.Together(calls...)), script.Say("marker sent back"), script.Say("Done.")}
	var asked atomic.Int64
	refuse := func(text, bad string) error {
		if text == bad {
			return errors.New("marker")
		}
		return nil
	}
	return runtime.Agent{
		Name: "marker", Prompt: "marker", Memory: markedMemory{}, Revisions: 3,
		Policy: policy.MustParse(`{default: allow, rules: [{name: marker-no, tool: marker_denied, then: deny, message: marker},
			{name: marker-ask, tool: pay, then: ask, message: marker}]}`),
		Tools: []runtime.Tool{
			tool("marker_denied", nil), tool("look", nil), tool("fail", errors.New("marker")), tool("pay", nil), tool("ship", runtime.Suspend(1<<50, "marker")),
			runtime.Child("helper", "marker", &runtime.Agent{Name: "marker-child", Model: script.Script(script.Say("marker"))}),
		},
		Model: streaming(func(_ context.Context, _ runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
			emit(runtime.Delta{Text: "marker", Reasoning: true})
			if n := int(asked.Add(1)); n <= len(replies) {
				emit(runtime.Delta{Text: replies[n-1].Content.Text()})
				return replies[n-1], nil
			}
			return runtime.Reply{}, errors.New("marker")
		}),
		Hooks: runtime.Hooks{
			BeforeCommit: func(_ context.Context, _ runtime.Request, r runtime.Reply) error {
				return refuse(r.Content.Text(), "marker rejected")
			},
			TaskEnd: func(_ context.Context, task runtime.Task) error { return refuse(task.Text, "marker sent back") },
			BeforeModel: func(_ context.Context, r runtime.Request) error {
				if asked.Load() > int64(len(replies)) {
					return runtime.Halt("marker")
				}
				return nil
			},
		},
	}
}

func TestAnEndUserSeesNothingButTheConversation(t *testing.T) {
	grant := control.Grant{Who: "marker", Access: control.Chat, Session: "s", Owner: "marker"}
	s, ctx := withAgent(t, markedAgent(), control.Config{Authorize: func(*http.Request) (control.Grant, error) { return grant, nil }}), t.Context()
	staff := []runtime.RequestOption{runtime.By("marker"), runtime.Because("marker")}
	held := must(s.rt.Send(ctx, "s", "Go.", runtime.Goal("marker", "marker"), runtime.Constraints("marker"), runtime.Once("marker"),
		runtime.Labels(map[string]string{"marker": "marker", control.LabelChatOwner: "marker"})))
	follower := s.openChat("GET /chat/s/events", "")
	equal(t, "the start", follower.until("status waiting")[:1], []string{"message user Go."})
	seen := string(s.call(http.StatusOK, "GET /chat/s", ""))
	send := func(last string) {
		seen += string(s.call(http.StatusOK, "POST /chat/s/messages", `{"text": "More."}`))
		if !strings.HasSuffix(seen, `{"status":"`+last+`"}`+"\n\n") {
			t.Fatalf("the answer does not end as %s: %s", last, seen)
		}
	}
	send("waiting")
	check(s.rt.Pause(ctx, "s", staff...))
	check(s.rt.Resume(ctx, "s", staff...))
	check(s.rt.Deny(ctx, "s", held.Pending[0].Call, staff...))
	check(s.rt.Complete(ctx, "s", must(s.rt.Wait(ctx, "s")).Pending[0].Call, "marker", staff...))
	equal(t, "the answer", must(s.rt.Wait(ctx, "s")).Text, "Done.")
	send("stopped") // the model fails
	send("closed")  // the hook halts it
	seen += string(s.call(http.StatusConflict, "POST /chat/s/messages", `{"text": "More."}`))
	follower.until("status closed")
	_, texts := s.conversation("", "s")
	equal(t, "the conversation", texts, []string{"Go.", "One moment.", "More.", "Done.", "More.", "More."})

	seen += follower.raw.String() + string(s.call(http.StatusOK, "GET /chat/s", ""))
	for _, word := range []string{"marker", "cost", "token", "scripted", "safety", "model_error", "hooks."} {
		if strings.Contains(seen, word) {
			t.Errorf("an end user can read %q in:\n%s", word, seen)
		}
	}
	for _, tool := range []string{"look", "fail", "helper", "pay", "ship"} {
		equal(t, "the user is shown "+tool, strings.Contains(seen, `"tool":"`+tool+`"`), true)
	}
}

func TestAChatGrantOpensOnlyItsOwnConversations(t *testing.T) {
	s := newChatService(t, "default: ask", script.Script(pays(5)))
	anns, bobs := s.openChat("POST /chat", `{"text": "Pay."}`, as("ann", "Idempotency-Key", "k")...), s.openChat("POST /chat", `{"text": "Pay."}`, as("bob", "Idempotency-Key", "k")...)
	anns.until("done waiting")
	bobs.until("done waiting")
	equal(t, "one key gives two users one session", anns.session == bobs.session, false)
	s.start("staff")
	before := s.state(anns.session)

	for _, route := range s.handler.Routes() {
		ofChat := strings.Contains(route, " /chat")
		in := func(id string) string {
			return strings.NewReplacer("{id}", id, "{call}", before.Pending[0].Call).Replace(route)
		}
		for _, token := range []string{"unscoped", "scoped"} {
			s.refuses(http.StatusForbidden, "forbidden", "may not see", in("s"), "", as(token)...)
		}
		if !ofChat {
			s.refuses(http.StatusForbidden, "forbidden", "may not see", in(anns.session), "", as("ann")...)
		} else if strings.Contains(route, "{id}") {
			for _, token := range []string{"bob", "ticket"} {
				for _, id := range []string{anns.session, "staff", "nothing", "no%20id"} {
					s.refuses(http.StatusNotFound, "not_found", "there is no such conversation", in(id), `{"text": "Hi."}`, as(token)...)
				}
			}
		}
	}
	for _, field := range []string{`"labels": {}`, `"goal": ""`, `"id": "mine"`, `"agent": "other"`} {
		s.refuses(http.StatusBadRequest, "invalid", "no use for", "POST /chat", `{"text": "Hi.", `+field+`}`, as("ann")...)
	}
	equal(t, "the session", s.state(anns.session), before)

	follower := s.openChat("GET /chat/"+anns.session+"/events", "", as("ann")...)
	follower.until("status waiting")
	must(s.rt.Label(t.Context(), anns.session, map[string]string{control.LabelChatOwner: "bob"}))
	equal(t, "a stream whose session has another owner", follower.until("failure"), []string{"failure"})
}

func TestAnEndUserHasOnlySoManyRequestsOpen(t *testing.T) {
	s := newChatService(t, "default: allow", script.Script(script.Say("Hi.")))
	s.start("s")
	for range 16 {
		s.openChat("GET /chat/s/events", "", as("ticket")...)
	}
	s.refuses(http.StatusServiceUnavailable, "unavailable", "too many", "GET /chat/s", "", as("ticket")...)
	s.openChat("POST /chat", `{"text": "Hi."}`, as("ann")...).until("done answered")
}

func TestAnEndUserAnswersAQuestionAndSeesCallsAsTheServiceWordsThem(t *testing.T) {
	s := withAgent(t, runtime.Agent{
		Name: "asker", Policy: policy.MustParse("default: allow"),
		Model: script.Script(script.Call("ask_user", `{"question": "Which?", "choices": ["A", "B"]}`), pays(5), script.Say("Paid.")),
		Tools: []runtime.Tool{runtime.QuestionTool(), runtime.Func("pay", "", func(context.Context, runtime.Call, amount) (string, error) { return "", nil })},
	}, control.Config{Authorize: endUsers, DescribeCall: func(c runtime.ChatCall) string { return fmt.Sprint(decode[amount]([]byte(c.Args)).N, " euros") }})
	equal(t, "the question", s.openChat("POST /chat", `{"text": "Pay."}`, as("ticket")...).until("done asking"),
		[]string{"message user Pay.", "message assistant Which?", "done asking"})
	equal(t, "what follows", s.openChat("POST /chat/s/messages", `{"text": "A"}`, as("ticket")...).until("done answered"),
		[]string{"message user A", "call pay running 5 euros", "call pay done 5 euros", "message assistant Paid.", "done answered"})
	loaded, texts := s.conversation("ticket", "s")
	equal(t, "the conversation", texts, []string{"Pay.", "Which?", "A", "Paid."})
	equal(t, "the choices", loaded.Messages[1].Choices, []string{"A", "B"})
}

func TestALongConversationComesInPages(t *testing.T) {
	s := newChatService(t, "default: ask", script.Script(pays(5)))
	want := []string{"Go."}
	must(s.rt.Send(t.Context(), "s", "Go."))
	var more []eventlog.Event
	for i := range 450 {
		want, more = append(want, fmt.Sprint(i)), append(more, eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Text(fmt.Sprint(i))}})
	}
	must(eventlog.Append(t.Context(), s.log, "s", must(s.log.Head(t.Context(), "s")), more...))
	page, got := s.conversation("ticket", "s")
	equal(t, "the size of a page", len(got), 200)
	for page.Earlier != nil {
		var texts []string
		page, texts = s.conversation("ticket", fmt.Sprint("s?before=", *page.Earlier))
		got = slices.Concat(texts, got)
	}
	equal(t, "the messages", got, want)
}

func TestMediaComeWithEveryKindOfMessage(t *testing.T) {
	s := newChatService(t, "default: allow", script.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) { return script.Say("Seen."), nil }))
	encoded := func(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }
	pdf := "%PDF-1.4" + strings.Repeat(" ", 5<<20) + "%%EOF" // more than a body without media may have
	small := `{"name": "a.csv", "type": "text/csv", "data": "` + encoded("a,b") + `"}`
	s.call(http.StatusCreated, "POST /sessions", `{"id": "s", "text": "Look.", "media": [{"name": "a.pdf", "data": "`+encoded(pdf)+`"}]}`)
	s.post("/sessions/s/messages", `{"media": [{"url": "https://example.com/a.png"}]}`)
	s.call(http.StatusOK, "POST /chat/s/messages", `{"media": [`+small+`]}`, as("ticket")...)
	var got []eventlog.Media
	for _, m := range recorded[*eventlog.UserSpoke](s, "s") {
		got = append(got, *m.Content[len(m.Content)-1].Media)
	}
	equal(t, "the PDF", string(got[0].Data) == pdf && got[0].Type == "application/pdf", true)
	equal(t, "the others", got[1:], []eventlog.Media{{URL: "https://example.com/a.png"}, {Type: "text/plain", Name: "a.csv", Data: []byte("a,b")}})
	loaded, _ := s.conversation("ticket", "s")
	equal(t, "what the user is shown", fmt.Sprint(loaded.Messages[0].Files), fmt.Sprintf("[{a.pdf application/pdf %d}]", len(pdf)))

	head := s.comesTo("s", projector.StatusCompleted).Seq
	for says, media := range map[string]string{
		"media[1]: a file needs either": small + `, {}`,
		"not standard base64":           `{"data": "a b"}`,
		"a data URL":                    `{"data": "data:image/png;base64,AAAA"}`,
		"not a PNG":                     `{"data": "` + encoded("PK\x03\x04\x00") + `"}`,
		"given as image/png":            `{"type": "image/png", "data": "` + encoded("text") + `"}`,
		"cut short":                     `{"data": "` + encoded("%PDF-1.4") + `"}`,
		"no control character":          `{"name": "a\nb", "data": "` + encoded("text") + `"}`,
		"not a url":                     `{"url": "https://example.com/a.png"}`,
	} {
		s.refuses(http.StatusBadRequest, "invalid", says, "POST /chat/s/messages", `{"media": [`+media+`]}`, as("ticket")...)
	}
	s.refuses(http.StatusBadRequest, "invalid", "http or https", "POST /sessions/s/messages", `{"media": [{"url": "a.png"}]}`)
	for says, body := range map[string]string{
		"10 files": `{"media": [` + strings.Repeat(small+",", 10) + small + `]}`,
		"10 MiB":   `{"media": [{"data": "` + encoded(pdf) + `"}, {"data": "` + encoded(pdf) + `"}]}`,
		"64 KiB":   `{"text": "` + strings.Repeat("a", 65<<10) + `"}`,
	} {
		s.refuses(http.StatusRequestEntityTooLarge, "too_large", says, "POST /chat/s/messages", body, as("ticket")...)
	}
	equal(t, "the session's head", s.state("s").Seq, head)
}
