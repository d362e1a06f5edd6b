package web_test

import (
	"bufio"
	"context"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/control"
)

// slowLog does not read the session "old" until it is let through.
type slowLog struct {
	eventlog.Log
	through chan struct{}
}

func (l slowLog) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	if session == "old" {
		select {
		case <-l.through:
		case <-ctx.Done():
		}
	}
	return l.Log.Read(ctx, session, after)
}

func TestTheFirstMatchesAreSentBeforeTheLastSessionIsRead(t *testing.T) {
	r := newRig(t)
	for _, id := range []string{"old", "new"} {
		must(eventlog.Append(t.Context(), r.log, id, eventlog.Head{}, eventlog.Event{Body: &eventlog.Started{Labels: map[string]string{"age": id}}},
			eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Text("Find the " + id + " needle.")}}))
	}
	r.shows("/?q=needle&label=age=old", "Turn 1 user Find the old needle", "Searched 1 session", "!new needle")
	r.shows("/?q=thread", "No message, argument or result has that text")

	log := slowLog{r.log, make(chan struct{})}
	anyone := func(*http.Request) (control.Grant, error) { return control.Grant{Access: control.Read}, nil }
	server := httptest.NewServer(must(web.New(web.Config{Log: log, API: must(control.New(control.Config{Log: r.log, Authorize: anyone}))})))
	defer server.Close()
	response, err := server.Client().Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/?q=needle", nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	reaches := func(text string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("the page has ended without %q: %v", text, lines.Err())
	}
	reaches("new <mark>needle</mark>")
	close(log.through)
	reaches("old <mark>needle</mark>")
}
