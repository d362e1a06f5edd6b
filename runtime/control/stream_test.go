package control_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

type stream struct {
	io.Closer
	lines *bufio.Reader
}

type sent struct{ id, name, data string }

func (s *service) stream(path string, headers ...string) *stream {
	s.Helper()
	response := must(s.server.Client().Do(s.request("GET "+path, "", headers...))) //nolint:bodyclose // with the test
	s.Cleanup(func() { _ = response.Body.Close() })
	equal(s, "type", response.Header.Get("Content-Type"), "text/event-stream")
	return &stream{response.Body, bufio.NewReader(response.Body)}
}

func (s *stream) next() (m sent) {
	for {
		switch field, value, _ := strings.Cut(strings.TrimSuffix(must(s.lines.ReadString('\n')), "\n"), ": "); {
		case field == "id":
			m.id = value
		case field == "event":
			m.name = value
		case field == "data":
			m.data = value
		case field == "" && m.data != "":
			return m
		}
	}
}

// untilEnded expects each event from first on, and returns how the session ended.
func (s *stream) untilEnded(t testing.TB, first int) (last int) {
	for last = first - 1; ; {
		m := s.next()
		if m.name != "" {
			continue
		}
		if last++; m.id != strconv.Itoa(last) {
			t.Errorf("got event %s, want %d", m.id, last)
			return last
		}
		if strings.Contains(m.data[:min(len(m.data), 200)], `"kind":"ended"`) {
			return last
		}
	}
}

// writer is a scripted model that writes whatever it is given, until it is given nothing.
type writer chan string

func (writer) Name() string { return "scripted" }

func (w writer) Reply(ctx context.Context, _ runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	for {
		select {
		case <-ctx.Done():
			return runtime.Reply{}, ctx.Err()
		case text := <-w:
			if text == "" {
				return script.Say("Done."), nil
			}
			emit(runtime.Delta{Text: text})
		}
	}
}

func TestAStreamHasEventsAndDeltasAndResumes(t *testing.T) {
	model := make(writer)
	s := newService(t, "default: allow", model)
	s.start("s")
	model <- "Before anyone listens. "
	asked := s.state("s").Seq
	live := s.stream("/sessions/s/events")
	var records []eventlog.Record
	for range asked {
		records = append(records, decode[eventlog.Line]([]byte(live.next().data)).Record)
	}
	equal(t, "the last record", records[asked-1].Head, must(s.log.Head(t.Context(), "s")))

	if early := live.next(); !strings.Contains(early.data, "Before anyone listens.") {
		t.Errorf("the beginning of the reply is %v", early)
	}
	model <- "<i>\n\nid: 9\n"
	delta := live.next()
	labelled := s.post("/sessions/s/labels", `{"labels": {"a": "b"}}`).Seq
	if late := s.stream(fmt.Sprint("/sessions/s/events?after=", labelled)).next(); !strings.Contains(late.data, "Before anyone listens.") {
		t.Errorf("for a second client, the beginning of the reply is %v", late)
	}
	model <- ""
	equal(t, "delta", []string{delta.id, delta.name, delta.data}, []string{"", "delta", `{"text":"\u003ci\u003e\n\nid: 9\n","reasoning":false}`})
	last := live.untilEnded(t, int(asked)+1)

	equal(t, "after the query's", s.stream("/sessions/s/events?after=2").untilEnded(t, 3), last)
	equal(t, "after the header's", s.stream("/sessions/s/events?after=2", "Last-Event-ID", "5").untilEnded(t, 6), last)
}

func TestAStreamFollowsAnotherProcessAndEndsWithTheLog(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(1), script.Say("Done.")))
	s.start("s")
	attached := must(eventlog.Attach(s.path))
	s.mount(control.Config{Log: attached, Authorize: tokens})
	live := s.stream("/sessions/s/events")
	s.answer("s", "approve", "")
	live.untilEnded(t, 1)
	check(attached.Close())
	last := live.next()
	equal(t, "the last word", last.name+" "+decode[struct{ Error control.Error }]([]byte(last.data)).Error.Code, "failure unavailable")
}

// stall opens a stream, and reads only as far as its first line.
func (s *service) stall(path string) (rest func() *stream) {
	conn := must(new(net.Dialer).DialContext(s.Context(), "tcp", s.server.Listener.Addr().String()))
	s.Cleanup(func() { _ = conn.Close() })
	check(s.request("GET "+path, "").Write(conn))
	response := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // with its connection
	equal(s, "status", response.StatusCode, http.StatusOK)
	return func() *stream { return &stream{conn, bufio.NewReader(response.Body)} }
}

// talker is a scripted model that says so many bytes in each turn, and makes a call in all but the last.
func talker(turns, size int) script.ModelFunc {
	return func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Turn == 1 {
			return script.Call("lose", "{}"), nil // it waits here for the clients
		}
		say := script.Say(strings.Repeat("a", size))
		if request.Turn > turns {
			return say, nil
		}
		return script.Together(say, pays(request.Turn)), nil
	}
}

// The run writes more than a socket and a feed hold together, so it would never end if it waited for a client.
func TestStalledClientsHoldUpNeitherTheRunNorTheOthers(t *testing.T) {
	s := newService(t, "default: allow", talker(25, 100_000))
	s.start("s")
	var stalled []func() *stream
	for range 195 {
		stalled = append(stalled, s.stall("/sessions/s/events"))
	}
	var reading sync.WaitGroup
	for range 5 {
		live := s.stream("/sessions/s/events")
		reading.Go(func() { live.untilEnded(t, 1) })
	}
	s.answer("s", "resolve", `{"as": "done"}`)
	done := s.comesTo("s", projector.StatusCompleted)
	reading.Wait()
	equal(t, "what a stalled client gets in the end", stalled[0]().untilEnded(t, 1), int(done.Seq))
}

func TestAStreamThatCannotBeFlushedSaysSo(t *testing.T) {
	s := newService(t, "default: allow", script.Script(script.Say("Hi.")))
	s.start("s")
	answer := httptest.NewRecorder()
	http.StripPrefix("/api", s.handler).ServeHTTP(struct{ http.ResponseWriter }{answer}, s.request("GET /sessions/s/events", ""))
	if answer.Code != http.StatusInternalServerError || !strings.Contains(answer.Body.String(), "Unwrap") {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
}

func TestStreamsAreBounded(t *testing.T) {
	s := newService(t, "default: allow", script.Script(script.Say("Hi.")))
	s.start("s")
	for range 512 {
		s.stall("/sessions/s/events")
	}
	s.refuses(http.StatusServiceUnavailable, "unavailable", "512 streams", "GET /sessions/s/events", "")
}

// BenchmarkStreams runs one session for 2,000 turns, watched by clients who read or have stalled. They share its cores.
func BenchmarkStreams(b *testing.B) {
	const turns = 2000
	for _, c := range []struct{ reading, stalled int }{{0, 0}, {0, 200}, {150, 50}} {
		b.Run(fmt.Sprintf("reading=%d/stalled=%d", c.reading, c.stalled), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				s := newService(b, "default: allow", talker(turns, 300))
				s.start("s")
				for i := range c.reading + c.stalled {
					if rest := s.stall("/sessions/s/events"); i < c.reading {
						go io.Copy(io.Discard, rest().lines) //nolint:errcheck // it ends with its connection
					}
				}
				b.StartTimer()
				s.answer("s", "resolve", `{"as": "done"}`)
				equal(b, "turns", must(s.rt.Wait(b.Context(), "s")).Turns, turns+1)
			}
			b.ReportMetric(turns*float64(b.N)/b.Elapsed().Seconds(), "turns/s")
		})
	}
}
