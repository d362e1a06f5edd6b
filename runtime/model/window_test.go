package model_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

const (
	readingGoal = "Read every page of the book."
	summaryMark = "Summarize the transcript"
	// blindAnswer is what the model says when it has lost the goal.
	blindAnswer = "What was I asked?"
)

const (
	sentence = " The tide came in and went out."
	perTurn  = 60 // about the tokens of a call and of what frames its result
)

// smallServer is a scripted server whose model reads a number of pages, within a window.
type smallServer struct {
	window, pages int
	// page is the text of each, or else about 900 tokens.
	page string
	// refusal answers a request that is too long. If it is nil, the oldest messages are dropped, as Ollama does.
	refusal *modelserver.Answer
	// offers has what a GET of each path returns, and name is the Server header.
	offers map[string]string
	name   string
	// counts, if it is set, turns the true count of a request into the one that is reported.
	counts func(tokens int) int

	mu                       sync.Mutex
	read, overflows, lookups int
}

func (s *smallServer) pageText() string { return cmp.Or(s.page, strings.Repeat(sentence, 100)) }

func (s *smallServer) answer(r modelserver.Request) modelserver.Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	tokens, reply := tokencount.Text(r.Body), runtimetest.Say("The book is read.")
	switch {
	case tokens > s.window && s.refusal != nil:
		s.overflows++
		return *s.refusal
	case tokens > s.window:
		s.overflows++
		for reply = runtimetest.Say(blindAnswer); tokens > s.window; {
			tokens -= tokencount.Text(s.pageText()) + perTurn
		}
	case strings.Contains(r.Body, summaryMark):
		reply = runtimetest.Say("Some pages were read.")
	case s.read < s.pages:
		s.read++
		reply = runtimetest.Call("page", fmt.Sprintf(`{"n":%d}`, s.read))
	}
	if s.counts != nil {
		tokens = s.counts(tokens)
	}
	return modelserver.Answer{Reply: runtimetest.Using(int64(tokens), 10, reply)}
}

func (s *smallServer) start(t *testing.T) string {
	behind, _ := url.Parse(modelserver.Start(t, s.answer).URL)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if s.name != "" {
			w.Header().Set("Server", s.name)
		}
		if r.Method != http.MethodGet {
			_ = http.NewResponseController(w).EnableFullDuplex() // or the reply would close a request that is still being passed on
			proxy.ServeHTTP(w, r)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lookups++
		if body, offered := s.offers[r.URL.Path]; offered {
			_, _ = w.Write([]byte(body))
		} else {
			http.NotFound(w, r)
		}
	})
}

// reading is a session that reads from a small server.
type reading struct {
	t   *testing.T
	log eventlog.Log
	rt  *runtime.Runtime
}

func startReading(t *testing.T, a api, server *smallServer, prompt string) reading {
	return startReadingUnder(t, a, server, prompt, policy.Shipped())
}

func startReadingUnder(t *testing.T, a api, server *smallServer, prompt, rules string) reading {
	log, err := eventlog.Open(filepath.Join(t.TempDir(), "log.db"))
	if err != nil {
		t.Fatal(err)
	}
	type args struct {
		N int `json:"n"`
	}
	page := runtime.Func("page", "Read a page", func(_ context.Context, _ runtime.Call, a args) (string, error) {
		return fmt.Sprint("Page ", a.N, server.pageText()), nil
	}, runtime.Read)
	rt, err := runtime.Open(t.Context(), log, runtime.Agent{
		Name: "reader", Model: a.model(setup{name: "small", url: server.start(t)}), Prompt: prompt,
		Policy: policy.MustParse(rules), Tools: []runtime.Tool{page},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = rt.Close()
		if exact := replay.Exact("s", eventlog.Events(log.Read(context.Background(), "s", 0))); exact.Verdict != replay.Unchanged {
			t.Errorf("the replay is not exact: %+v", exact)
		}
		_ = log.Close()
	})
	return reading{t, log, rt}
}

// rest returns the state once the session has come to rest.
func (r reading) rest(_ runtime.Result, err error) *projector.State {
	r.t.Helper()
	s, errLoad := projector.Load(r.t.Context(), r.log, "s")
	if err != nil || errLoad != nil {
		r.t.Fatal(err, errLoad)
	}
	return s
}

func (r reading) run() *projector.State { return r.rest(r.rt.Send(r.t.Context(), "s", readingGoal)) }

func (r reading) resume() *projector.State {
	if err := r.rt.Resume(r.t.Context(), "s"); err != nil {
		r.t.Fatal(err)
	}
	return r.rest(r.rt.Wait(r.t.Context(), "s"))
}

func wantRead(t *testing.T, s *projector.State, server *smallServer, mostOverflows int) {
	t.Helper()
	if s.Ended().Reason != eventlog.StopFinalAnswer || folded(s).Reply().Content.Text() != "The book is read." || server.overflows > mostOverflows {
		t.Errorf("after %d overflows it ended with %+v, and said %q", server.overflows, s.Ended(), folded(s).Reply().Content.Text())
	}
}

func windowOf(s *projector.State) int {
	return (*controls.Policy)(policy.MustParse(s.Policy())).Window(folded(s))
}

func TestASessionStaysWithinTheWindowThatItsServerLists(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for name, offers := range map[string]map[string]string{
			"llama.cpp": {"/v1/models": `{"data":[{"id":"a.gguf","meta":{"n_ctx":4096,"n_ctx_train":8192}}]}`},
			"vLLM":      {"/v1/models": `{"data":[{"id":"other","max_model_len":99999},{"id":"small","max_model_len":4096}]}`},
			"Ollama":    {"/v1/models": `{"data":[{"id":"small:latest"}]}`, "/api/ps": `{"models":[{"name":"small:latest","context_length":4096}]}`},
		} {
			server := &smallServer{window: 4096, pages: 12, offers: offers, name: name}
			s := startReading(t, a, server, "").run()
			lookups := map[string]int{"llama.cpp": 2, "vLLM": 1} // llama.cpp is also asked about its template.
			if wantRead(t, s, server, 0); windowOf(s) != 4096 || name != "Ollama" && server.lookups != lookups[name] {
				t.Errorf("%s: the window is %d after %d lookups", name, windowOf(s), server.lookups)
			}
		}
	})
}

func TestAServerThatDropsTheOldestMessagesIsFoundOutByItsUsage(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, window := range []int{2048, 3000, 4096, 8192} {
			server := &smallServer{window: window, pages: 16}
			s := startReading(t, a, server, "").run()
			if wantRead(t, s, server, 1); windowOf(s) > window || windowOf(s) < window/2 {
				t.Errorf("a window of %d was taken to be %d", window, windowOf(s))
			}
		}
	})
}

func TestAServerThatDropsALittleAtATimeIsFoundOut(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := &smallServer{window: 2048, pages: 30, page: strings.Repeat(sentence, 5)}
		wantRead(t, startReading(t, chat, server, "").run(), server, 1)
	})
}

func TestUsageThatBeginsToLeaveOutTheCacheNarrowsNoWindow(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := &smallServer{window: 1 << 20, pages: 10}
		server.counts = func(tokens int) int { return tokens - 1024*min(server.read/4, 1) }
		s := startReading(t, chat, server, strings.Repeat("Be careful with each page. ", 250)).run()
		if wantRead(t, s, server, 0); windowOf(s) != 200_000 {
			t.Errorf("the window is taken to be %d", windowOf(s))
		}
	})
}

func TestAServerThatFailsOnlyOnLongRequestsGetsAShorterOneBeforeTheSessionGivesUp(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for _, status := range []int{http.StatusTooManyRequests, http.StatusInternalServerError} {
			server := &smallServer{window: 6000, pages: 8, refusal: saysNo(status, "Nope.")}
			r := startReadingUnder(t, chat, server, "", strings.Replace(policy.Shipped(), "within: 10m", "within: 1s", 1))
			wantRead(t, r.run(), server, 4)
		}
	})
}

func TestAPromptThatAServerCutsStopsTheSessionAndNamesTheSetting(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, tellsWindow := range []bool{true, false} {
			server := &smallServer{window: 4096, pages: 1}
			server.counts = func(tokens int) int { return map[bool]int{true: 4096, false: tokens}[server.window == 4096] }
			if tellsWindow {
				server.offers = map[string]string{"/api/ps": `{"models":[{"name":"small","context_length":4096}]}`}
			}
			r := startReading(t, a, server, strings.Repeat("Be careful with each page. ", 1200))
			if s := r.run(); s.Ended().Reason != eventlog.StopContextTooLong || !strings.Contains(s.Ended().Message, "OLLAMA_CONTEXT_LENGTH") || s.Counts().Turns > 0 {
				t.Fatalf("it ended with %+v after %d turns", s.Ended(), s.Counts().Turns)
			}
			server.mu.Lock()
			if server.window = 32768; tellsWindow {
				server.offers["/api/ps"] = `{"models":[{"name":"small","context_length":32768}]}`
			}
			server.mu.Unlock()
			wantRead(t, r.resume(), server, 1)
		}
	})
}

func TestUsageThatIsNotOfTheWholeRequestIsNoSignOfACut(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		last, calls := 0, 0
		for name, counts := range map[string]func(int) int{
			"a constant":        func(int) int { return 1700 },
			"a small constant":  func(int) int { return 10 },
			"a counter":         func(int) int { calls++; return 100 * calls },
			"a thrifty encoder": func(tokens int) int { return tokens * 6 / 10 },
			"only what is new":  func(tokens int) (added int) { added, last = tokens-last, tokens; return added },
		} {
			server := &smallServer{window: 1 << 20, pages: 10, counts: counts}
			s := startReading(t, chat, server, strings.Repeat("Be careful with each page. ", 250)).run()
			if wantRead(t, s, server, 0); s.Counts().ModelCalls != 11 {
				t.Errorf("%s: the model was asked %d times", name, s.Counts().ModelCalls)
			}
		}
	})
}

func saysNo(status int, words string) *modelserver.Answer {
	return &modelserver.Answer{Status: status, Body: fmt.Sprintf(`{"error":{"message":%q}}`, words)}
}

func TestASessionFindsOutThatItsServerHasBeenGivenMoreRoom(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := &smallServer{window: 2048, pages: 3, offers: map[string]string{"/v1/models": `{"data":[{"id":"small","max_model_len":2048}]}`}}
		server.refusal = saysNo(400, "This model's maximum context length is 2048 tokens")
		r := startReading(t, chat, server, "")
		r.run()
		server.mu.Lock()
		server.window, server.offers["/v1/models"] = 32768, `{"data":[{"id":"small","max_model_len":32768}]}`
		server.mu.Unlock()
		s := r.rest(r.rt.Send(t.Context(), "s", strings.Repeat(sentence, 400)))
		if wantRead(t, s, server, 1); windowOf(s) < 4000 {
			t.Errorf("the window is still %d", windowOf(s))
		}
	})
}

func TestASessionLearnsItsWindowFromARefusal(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, c := range []struct {
			refusal   *modelserver.Answer
			overflows int
		}{
			{saysNo(400, "You passed 6100 input tokens. However, the model's context length is only 6000 tokens"), 1},
			{saysNo(429, "Request too large for small on tokens per min (TPM): Limit 6000, Requested 6100."), 1},
			{saysNo(400, "the prompt is longer than the context length currently available to the model"), 1},
			{saysNo(400, "Das passt nicht."), 2},
			{saysNo(422, "E1234"), 2},
		} {
			server := &smallServer{window: 6000, pages: 30, refusal: c.refusal}
			wantRead(t, startReading(t, a, server, "").run(), server, c.overflows)
		}
	})
}

func TestARefusalThatIsNotForTheLengthCostsNoContext(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := &smallServer{window: 1 << 20, pages: 8, refusal: saysNo(400, "The model is withdrawn.")}
		server.counts = func(tokens int) int {
			if server.read == 5 && server.overflows == 0 {
				server.window = 0
			}
			return tokens
		}
		r := startReading(t, a, server, "")
		s := r.run()
		_, entries := folded(s).Context()
		if ended := s.Ended(); ended.Reason != eventlog.StopModelError || !strings.Contains(ended.Message, "withdrawn") || server.overflows != 2 ||
			slices.ContainsFunc(entries, func(e fold.Entry) bool { return e.Kind == fold.KindNote }) {
			t.Fatalf("after %d refusals it ended with %+v, and the context is %+v", server.overflows, ended, entries)
		}
		server.mu.Lock()
		server.window = 1 << 20
		server.mu.Unlock()
		if s = r.resume(); windowOf(s) != 200_000 {
			t.Errorf("the window is now %d", windowOf(s))
		}
		wantRead(t, s, server, 2)
	})
}

func TestARefusalIsClassedByItsWords(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for _, c := range []struct {
			status int
			words  string
			fault  eventlog.Fault
			window int
		}{
			{400, "prompt is too long: 201000 tokens > 200000 maximum", eventlog.FaultTooLong, 200_000},
			{400, "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000", eventlog.FaultTooLong, 200_000},
			{400, "This model's maximum context length is 32,768 tokens. However, you requested 40000", eventlog.FaultTooLong, 32_768},
			{400, "request (2009 tokens) exceeds the available context size (512 tokens)", eventlog.FaultTooLong, 512},
			{400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192.", eventlog.FaultTooLong, 8192},
			{400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", eventlog.FaultTooLong, 1_048_576},
			{400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", eventlog.FaultTooLong, 32_768},
			{400, "the model is loaded with context length of only 4096 tokens", eventlog.FaultTooLong, 4096},
			{400, "prompt too long; exceeded max context length by 5000 tokens", eventlog.FaultTooLong, 0},
			{500, "the prompt is longer than the context length", eventlog.FaultTooLong, 0},
			{429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.", eventlog.FaultTransient, 0},
			{400, "Incorrect API key provided: ab***cd.", eventlog.FaultAuth, 0},
			{400, "API key expired. Please renew the API key.", eventlog.FaultAuth, 0},
			{400, "The security token included in the request is invalid", eventlog.FaultAuth, 0},
			{400, "Missing Authorization header", eventlog.FaultAuth, 0},
			{400, "Invalid value for max_tokens", eventlog.FaultRequest, 0},
			{400, "Invalid schema for function 'rotate': 'api_key' is required to be a string", eventlog.FaultRequest, 0},
			{400, "invalid token in grammar", eventlog.FaultRequest, 0},
		} {
			server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return *saysNo(c.status, c.words) })
			_, err := chat.model(setup{name: "gpt-4o", url: server.URL}).Reply(t.Context(), hello(), ignore)
			if got := modelError(t, err); got.Fault != c.fault || got.Window != c.window {
				t.Errorf("%q is %s, with the window %d", c.words, got.Fault, got.Window)
			}
		}
	})
}

func TestAShortSessionAsksANamelessServerNothing(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := &smallServer{window: 1 << 20, pages: 1}
		if wantRead(t, startReading(t, chat, server, "").run(), server, 0); server.lookups > 0 {
			t.Errorf("it made %d lookups", server.lookups)
		}
	})
}
