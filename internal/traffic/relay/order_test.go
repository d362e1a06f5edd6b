package relay_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// The first request is large, so the journal is slow to read it, and the second would overtake it.
func TestARequestThatFollowsFromAnUnfinishedReplyIsRecordedAfterIt(t *testing.T) {
	s := samples[0]
	r := start(t, setup{}, func(w http.ResponseWriter, request *http.Request) {
		if request.ContentLength == int64(len(s.request)) {
			s.ServeHTTP(w, request)
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		send(w, s.events()[0])
		<-request.Context().Done()
	})
	large := strings.Replace(s.request, "Hi", strings.Repeat("Hello. ", 200_000), 1)
	first, err := r.client.Do(r.request(http.MethodPost, s.path, large))
	check(err)
	defer first.Body.Close()
	if !readExactly(first.Body, s.events()[0]) {
		t.Fatal("the first event did not come")
	}
	r.post(s.path, s.request)
	if sessions := r.relay.Sessions(); len(sessions) != 2 {
		t.Errorf("the log has the sessions %q once the second request is answered, want those of both", sessions)
	}
}
