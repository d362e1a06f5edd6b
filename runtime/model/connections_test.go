package model_test

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestARequestOutlivesAKeptConnectionThatTheServerCloses(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		const turns = 3
		replies := make([]runtime.Reply, turns)
		for i := range replies {
			replies[i] = runtimetest.Say("Hi.")
		}
		upstream, err := url.Parse(modelserver.Start(t, modelserver.Replies(replies...)).URL)
		if err != nil {
			t.Fatal(err)
		}
		var used sync.Map
		var closed atomic.Int32
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if _, sent := r.Header["Idempotency-Key"]; sent {
				t.Error("the request has an Idempotency-Key")
			}
			if _, again := used.LoadOrStore(r.RemoteAddr, true); again && r.Method == http.MethodPost {
				closed.Add(1)
				_, _ = io.Copy(io.Discard, r.Body)
				panic(http.ErrAbortHandler)
			}
			httputil.NewSingleHostReverseProxy(upstream).ServeHTTP(w, r)
		})
		m := a.model(setup{url: address})
		for range turns {
			keepConnection(t, address)
			if reply, err := m.Reply(t.Context(), hello(), ignore); err != nil || reply.Content.Text() != "Hi." {
				t.Fatalf("got %+v and the error %v", reply, err)
			}
		}
		if closed.Load() == 0 {
			t.Error("no request came on a kept connection")
		}
	})
}

// keepConnection leaves an idle connection to a server in the default transport.
func keepConnection(t *testing.T, address string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
}
