package relay_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/relay"
	"github.com/agentlog/agentlog/internal/traffic/stream"
	"github.com/agentlog/agentlog/internal/wire/cassette"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryRecordedExchangePassesByteForByte(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of recorded exchanges")
	}
	all := must(cassette.All(filepath.Join(shared, "wire")))
	if len(all) < 100 {
		t.Fatalf("found only %d exchanges", len(all))
	}
	for _, e := range all {
		s := samples[slices.IndexFunc(samples, func(s sample) bool { return strings.HasPrefix(e.File, string(s.api)+"/") })]
		request := cmp.Or(e.Request, s.request)
		t.Run(e.File, func(t *testing.T) {
			header := e.Header.Clone()
			for _, name := range []string{"Content-Length", "Content-Encoding", "Transfer-Encoding", "Connection", "Keep-Alive"} {
				header.Del(name) // They describe the connection on which the body was recorded.
			}
			r := start(t, setup{}, func(w http.ResponseWriter, got *http.Request) {
				if body := must(io.ReadAll(got.Body)); string(body) != request {
					t.Errorf("the server got %.200q", body)
				}
				maps.Copy(w.Header(), header)
				w.WriteHeader(e.Status)
				for piece := range slices.Chunk([]byte(e.Body), 1500) {
					send(w, string(piece))
				}
			})
			got := r.post(s.path, request)
			if got.status != e.Status || got.body != e.Body {
				t.Errorf("the client got %d %.200q", got.status, got.body)
			}
			for name, values := range header {
				if !slices.Equal(got.header[name], values) {
					t.Errorf("%s is %q, want %q", name, got.header[name], values)
				}
			}
			if recorded := r.only(); recorded.Response.Status != e.Status {
				t.Errorf("recorded the status %d", recorded.Response.Status)
			}
		})
	}
}

// The server sends nothing more until the client has what it sent, so a relay that buffers would hang.
func TestEachEventPassesAtOnceAndTheReplyIsDurableBeforeTheLast(t *testing.T) {
	for _, s := range samples {
		for encoding := range compressors {
			for form, pieces := range map[string][]string{"stream": s.events(), "body": {"\n", s.reply[:20], s.reply[20:]}} {
				t.Run(fmt.Sprint(s.api, " ", encoding, " ", form), func(t *testing.T) { passInStep(t, s, encoding, pieces) })
			}
		}
	}
}

func passInStep(t *testing.T, s sample, encoding string, pieces []string) {
	chunks, next := compress(encoding, pieces...), make(chan struct{}, len(pieces)+1)
	r := start(t, setup{log: logtest.Open(t)}, func(w http.ResponseWriter, got *http.Request) {
		w.Header().Set("Content-Encoding", encoding)
		for _, chunk := range chunks {
			send(w, chunk)
			select {
			case <-next:
			case <-got.Context().Done():
			}
		}
	})
	response, err := r.client.Do(r.request(http.MethodPost, s.path, s.request, "Accept-Encoding", encoding))
	check(err)
	defer response.Body.Close()
	for i, chunk := range chunks {
		if !readExactly(response.Body, chunk) {
			t.Fatalf("piece %d was changed", i)
		}
		if i == len(pieces)-1 {
			if all := r.stored(); len(all) != 1 || !strings.Contains(string(all[0].Response.Body), "Hello there") || all[0].Response.Broken != "" {
				t.Errorf("the client has the whole reply, and the log has %+v", all)
			}
		}
		next <- struct{}{}
	}
	if rest, err := io.ReadAll(response.Body); len(rest) > 0 || err != nil {
		t.Errorf("the body ends with %q, %v", rest, err)
	}
}

// stalledLog appends nothing until it is let go.
type stalledLog struct {
	eventlog.Log
	letGo chan struct{}
}

func (l stalledLog) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	<-l.letGo
	return l.Log.Append(ctx, session, after, records)
}

// inPieces is a server that has every piece of its reply ready, and gives one to each read.
type inPieces []string

func (p inPieces) RoundTrip(*http.Request) (*http.Response, error) {
	readers := make([]io.Reader, len(p))
	for i, piece := range p {
		readers[i] = strings.NewReader(piece)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(io.MultiReader(readers...))}, nil
}

func TestOnlyTheEndOfAStreamWaitsForTheLog(t *testing.T) {
	for _, s := range samples {
		events := s.events()
		last := len(events) - 1
		if s.api == traffic.Chat {
			last-- // The finish_reason waits too.
		}
		for _, server := range []inPieces{events, {strings.Join(events, "")}} {
			synctest.Test(t, func(t *testing.T) {
				log := stalledLog{logtest.Memory(), make(chan struct{})}
				recorder := relay.New(log, relay.Config{Next: server})
				//nolint:bodyclose // The linter loses sight of a body that a goroutine reads.
				response, err := recorder.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodPost, s.path, strings.NewReader(s.request)))
				check(err)
				defer response.Body.Close()
				var got strings.Builder
				go func() { must(io.Copy(&got, response.Body)) }()
				if synctest.Wait(); got.String() != strings.Join(events[:last], "") {
					t.Errorf("%s: while the log is stalled, the client has %q", s.api, got.String())
				}
				close(log.letGo)
				if synctest.Wait(); got.String() != strings.Join(events, "") {
					t.Errorf("%s: in the end, the client has %q", s.api, got.String())
				}
				check(recorder.Close(t.Context()))
			})
		}
	}
}

func TestACompressedRequestPassesAsItIsAndIsRecordedPlain(t *testing.T) {
	s := samples[1]
	for encoding := range compressors {
		sent := strings.Join(compress(encoding, s.request), "")
		r := start(t, setup{}, func(w http.ResponseWriter, got *http.Request) {
			if string(must(io.ReadAll(got.Body))) != sent || got.Header.Get("Content-Encoding") != encoding {
				t.Errorf("%s: the request was changed", encoding)
			}
			s.ServeHTTP(w, got)
		})
		r.post(s.path, sent, "Content-Encoding", encoding)
		if body := r.only().Request.Body; !strings.Contains(string(body), `"Hi"`) {
			t.Errorf("%s: recorded %q", encoding, body)
		}
	}
}

func TestHeadersPassExceptOurOwn(t *testing.T) {
	s, seen := samples[0], make(chan http.Header, 1)
	r := start(t, setup{}, func(w http.ResponseWriter, got *http.Request) {
		seen <- got.Header
		w.Header()["Content-Type"] = nil
		s.ServeHTTP(w, got)
	})
	got := r.post(s.path, s.request, "User-Agent", "mine", "X-Forwarded-For", "here", "Anthropic-Beta", "a", "Anthropic-Beta", "b",
		"Accept-Encoding", "br, gzip;q=0.5, zstd", "Agentlog-Session", "chat-1", "Agentlog-Labels", "tenant=acme, note=a%2Cb")
	want := http.Header{
		"User-Agent": {"mine"}, "X-Forwarded-For": {"here"}, "Anthropic-Beta": {"a", "b"}, "Accept-Encoding": {"gzip;q=0.5, zstd"},
		"Content-Length": {fmt.Sprint(len(s.request))},
	}
	if header := <-seen; fmt.Sprint(header) != fmt.Sprint(want) || got.header["Content-Type"] != nil {
		t.Errorf("the server got %v, and the client %v", header, got.header)
	}
	r.only()
	labels := must(projector.Load(t.Context(), r.log, r.relay.Sessions()[0])).Summary().Labels
	if labels["tenant"] != "acme" || labels["note"] != "a,b" {
		t.Errorf("the labels are %v", labels)
	}
}

func TestOtherRoutesPassUnrecorded(t *testing.T) {
	r := start(t, setup{}, func(w http.ResponseWriter, got *http.Request) {
		body := must(io.ReadAll(got.Body))
		w.WriteHeader(http.StatusAccepted)
		send(w, got.Method+" "+got.RequestURI+" "+string(body))
	})
	for _, c := range [][3]string{
		{"POST", "/messages/count_tokens?beta=true", samples[0].request},
		{"GET", "/models?a=1;b=%zz", ""},
		{"POST", "/embeddings", `{"model":"m","input":"x"}`},
		{"DELETE", "/files/a%2Fb", ""},
		{"GET", "/chat/completions", ""},
		{"POST", "/threads/1/messages", `{"role":"user","content":"x"}`},
	} {
		if got := r.do(r.request(c[0], c[1], c[2])); got.status != http.StatusAccepted || got.body != c[0]+" /v1"+c[1]+" "+c[2] {
			t.Errorf("%v: got %d %s", c, got.status, got.body)
		}
	}
	if err := r.relay.Close(t.Context()); err != nil || len(r.relay.Sessions()) > 0 {
		t.Errorf("recorded %v, %v", r.relay.Sessions(), err)
	}
}

func TestCancellationPassesBothWays(t *testing.T) {
	s := samples[0]
	first := strings.Join(s.events()[:3], "")
	for name, stop := range map[string]func(r *rig, cancel, hangUp func()){
		"cancelled": func(_ *rig, cancel, _ func()) { cancel() },
		"EOF":       func(_ *rig, _, hangUp func()) { hangUp() },
		"closed":    func(r *rig, _, _ func()) { check(r.relay.Close(t.Context())) },
	} {
		abort, left := make(chan struct{}), make(chan struct{})
		r := start(t, setup{}, func(w http.ResponseWriter, got *http.Request) {
			defer close(left)
			must(io.ReadAll(got.Body))
			send(w, first)
			select {
			case <-got.Context().Done():
			case <-abort:
				panic(http.ErrAbortHandler)
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		response, err := r.client.Do(r.request(http.MethodPost, s.path, s.request).WithContext(ctx))
		check(err)
		if !readExactly(response.Body, first) {
			t.Fatal("the start was changed")
		}
		stop(r, cancel, func() { close(abort) })
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Errorf("%s: the client saw the stream end as it should", name)
		}
		<-left
		if got := r.only().Response; !strings.Contains(got.Broken, name) || !strings.Contains(string(got.Body), "Hello there") {
			t.Errorf("%s: recorded %q, %s", name, got.Broken, got.Body)
		}
		cancel()
		check(response.Body.Close())
	}
}

func TestAServerThatDoesNotAnswerIsABadGateway(t *testing.T) {
	r := start(t, setup{}, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	got := r.post(samples[2].path, samples[2].request)
	if got.status != http.StatusBadGateway || got.header.Get("X-Should-Retry") != "" || !strings.Contains(got.body, "no answer from 127.0.0.1") {
		t.Errorf("got %+v", got)
	}
	if recorded := r.only().Response; recorded.Status != 0 || recorded.Broken == "" {
		t.Errorf("recorded %+v", recorded)
	}
}

func TestKeysAndCookiesAreNeverStored(t *testing.T) {
	secrets := []string{"made-up-bearer-1", "made-up-header-2", "made-up-cookie-3", "made-up-query-4", "made-up-base-5", "made-up-user-6"}
	echo := strings.Join(secrets, " and ")
	for status, body := range map[int]string{
		http.StatusUnauthorized: `{"error":{"message":"bad key: ` + echo + `"}}`,
		http.StatusOK:           `data: {"type":"error","error":{"message":"bad key: ` + echo + `"}}` + "\n\n",
	} {
		r := start(t, setup{base: "http://me:made-up-user-6@HOST/v1?api_key=made-up-base-5"}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Set-Cookie", "id=made-up-cookie-3")
			w.WriteHeader(status)
			send(w, body)
		})
		got := r.post("/messages?key=made-up-query-4", strings.Replace(samples[0].request, "Hi", echo, 1),
			"Authorization", "Bearer made-up-bearer-1", "X-Api-Key", "made-up-header-2", "Cookie", "id=made-up-cookie-3; theme=dark")
		if got.body != body {
			t.Errorf("the client got %s", got.body)
		}
		if recorded := r.only().Response; !strings.Contains(string(recorded.Body)+recorded.Broken, "bad key") {
			t.Errorf("recorded %+v", recorded)
		}
		for record, err := range r.log.Read(t.Context(), r.relay.Sessions()[0], 0) {
			if check(err); strings.Contains(string(record.Data), "made-up") {
				t.Errorf("stored %q", record.Data)
			}
		}
	}
}

func failingLog() eventlog.Log {
	return &logtest.Faulty{Log: logtest.Memory(), Plan: func(int) logtest.Fault { return logtest.FailBefore }}
}

func TestTrafficPassesWhenRecordingFails(t *testing.T) {
	s := samples[0]
	for why, c := range map[string]struct {
		log                        eventlog.Log
		requestCoding, replyCoding string
	}{
		logtest.ErrInjected.Error(): {log: failingLog()},
		"cannot read the request":   {requestCoding: "br"},
		"cannot read the reply":     {replyCoding: "br"},
	} {
		r := start(t, setup{log: c.log}, func(w http.ResponseWriter, got *http.Request) {
			w.Header().Set("Content-Encoding", c.replyCoding)
			s.ServeHTTP(w, got)
		})
		for range 2 {
			if got := r.post(s.path, s.request, "Content-Encoding", c.requestCoding); got.body != s.reply {
				t.Errorf("%s: got %+v", why, got)
			}
		}
		err := r.relay.Close(t.Context())
		if err == nil || !strings.Contains(err.Error(), "2 of 2") || !strings.Contains(err.Error(), why) || strings.Count(r.warned(), "could not record") != 1 {
			t.Errorf("%s: got %v, after the warnings %q", why, err, r.warned())
		}
	}
}

func TestAStreamThatCannotBeFollowedPassesAndIsReported(t *testing.T) {
	const body = `data: {"choices":[{"delta":{"tool_calls":[{"id":7}]}}]}` + "\n\ndata: [DONE]\n\n"
	r := start(t, setup{}, func(w http.ResponseWriter, _ *http.Request) { send(w, body) })
	got := r.post(samples[2].path, samples[2].request)
	if err := r.relay.Close(t.Context()); got.body != body || !errors.Is(err, stream.ErrUnreadable) {
		t.Errorf("got %q, %v", got.body, err)
	}
}

func TestAPolicyRefusesWhatItCannotCheck(t *testing.T) {
	var asked atomic.Int32
	r := start(t, setup{journal: journal.Config{Policy: must(controls.Parse([]byte("default: allow")))}},
		func(http.ResponseWriter, *http.Request) { asked.Add(1) })
	for _, s := range samples {
		got := r.post(s.path, s.request, "Content-Encoding", "br")
		want := map[traffic.API]int{traffic.Messages: 403, traffic.Responses: 400, traffic.Chat: 400}[s.api]
		if got.status != want || got.header.Get("X-Should-Retry") != "false" || !strings.Contains(got.body, "cannot be checked") ||
			strings.HasPrefix(got.body, `{"type":"error"`) != (s.api == traffic.Messages) || asked.Load() > 0 {
			t.Errorf("%s: got %+v", s.api, got)
		}
	}
}

func TestCloseDoesNotWaitForAClientThatHasStoppedReading(t *testing.T) {
	s := samples[0]
	r := start(t, setup{}, s.ServeHTTP)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.upstream.URL+s.path, strings.NewReader(s.request)))
	response, err := r.relay.RoundTrip(request)
	check(err)
	defer response.Body.Close()
	r.only()
	if _, err := io.ReadAll(response.Body); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("got %v from the body", err)
	}
	if got := r.post(s.path, s.request); got.status != http.StatusBadGateway || !strings.Contains(got.body, "closed") {
		t.Errorf("a later request got %+v", got)
	}
}

// compressedPieces is an [inPieces] whose reply has a content encoding.
type compressedPieces struct {
	inPieces
	encoding string
}

func (p compressedPieces) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.inPieces.RoundTrip(request)
	response.Header.Set("Content-Encoding", p.encoding)
	return response, err
}

func TestTheEndOfACompressedStreamWaitsWhereverAReadEnds(t *testing.T) {
	s := samples[0]
	for _, encoding := range []string{"gzip", "deflate"} {
		chunks := compress(encoding, s.events()...)
		whole, early := strings.Join(chunks, ""), strings.Join(chunks[:len(chunks)-2], "")
		for cut := len(early) - 5; cut < len(whole); cut++ {
			synctest.Test(t, func(t *testing.T) {
				log := stalledLog{logtest.Memory(), make(chan struct{})}
				recorder := relay.New(log, relay.Config{Next: compressedPieces{inPieces{whole[:cut], whole[cut:]}, encoding}})
				//nolint:bodyclose // The linter loses sight of a body that a goroutine reads.
				response, err := recorder.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodPost, s.path, strings.NewReader(s.request)))
				check(err)
				defer response.Body.Close()
				var got strings.Builder
				go func() { must(io.Copy(&got, response.Body)) }()
				if synctest.Wait(); got.Len() > len(early) {
					t.Errorf("%s, cut at %d: the client has some of the last event while the log is stalled", encoding, cut)
				}
				close(log.letGo)
				if synctest.Wait(); got.String() != whole {
					t.Errorf("%s, cut at %d: the stream was changed", encoding, cut)
				}
				check(recorder.Close(t.Context()))
			})
		}
	}
}

func TestTheKillSwitchHoldsWithoutAPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, log := samples[0], logtest.Memory()
		operator := must(runtime.Operate(log))
		check(operator.Kill(t.Context()))
		recorder := relay.New(log, relay.Config{Next: inPieces{s.reply}})
		answers := func(want string) {
			t.Helper()
			response, err := recorder.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodPost, s.path, strings.NewReader(s.request)))
			check(err)
			defer response.Body.Close()
			if got := string(must(io.ReadAll(response.Body))); !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		answers("The kill switch is on.")
		check(operator.LiftKill(t.Context()))
		answers("Hello there")
		check(operator.Kill(t.Context()))
		synctest.Wait()
		answers("The kill switch is on.")
		check(recorder.Close(t.Context()))
	})
}

// slowAtFirst is a server whose first reply comes from a pipe.
type slowAtFirst struct {
	inPieces
	first io.ReadCloser
}

func (s *slowAtFirst) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.inPieces.RoundTrip(request)
	if s.first != nil {
		response.Body, s.first = s.first, nil
	}
	return response, err
}

func TestAQuickSideRequestDoesNotBecomeTheRootOfItsConversation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, log := samples[0], logtest.Memory()
		slow, rest := io.Pipe()
		recorder := relay.New(log, relay.Config{Next: &slowAtFirst{inPieces{s.reply}, slow}})
		for _, goal := range []string{"Main", "Side"} {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, s.path, strings.NewReader(strings.Replace(s.request, "Hi", goal, 1)))
			request.Header.Set("Agentlog-Session", "one")
			response, err := recorder.RoundTrip(request)
			check(err)
			defer response.Body.Close()
			synctest.Wait()
		}
		check(rest.Close())
		check(recorder.Close(t.Context()))
		if root := must(journal.Exchanges(eventlog.Events(log.Read(t.Context(), "rec-one", 0)))); !strings.Contains(string(root[0].Request.Body), "Main") {
			t.Errorf("the root session begins with %s", root[0].Request.Body)
		}
	})
}
