package model_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestTheScriptedServerTakesTheRequestsThatRealOnesTook(t *testing.T) {
	server, taken := modelserver.Start(t, always(saying(text("fine")))), 0
	for _, file := range recordings(t) {
		path := map[api]string{messages: "/v1/messages", chat: "/v1/chat/completions", responses: "/v1/responses"}[apiOf(file)]
		for i, e := range load(t, file) {
			if e.status != http.StatusOK || e.request == "" {
				continue
			}
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+path, strings.NewReader(e.request))
			must(t, err)
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			must(t, response.Body.Close())
			if taken++; response.StatusCode != http.StatusOK {
				t.Errorf("%s, request %d: %s", file, i+1, server.Requests()[taken-1].Rejected)
			}
		}
	}
	if t.Logf("%d requests", taken); taken == 0 {
		t.Error("no recording has a request")
	}
}
