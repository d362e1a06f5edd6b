package control_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()
	scripted := runtimetest.Script(runtimetest.Say("Hello."))
	rt := must(runtime.Open(ctx, log, runtime.Agent{Name: "support", Model: scripted, Policy: policy.MustParse("default: ask")}))
	defer rt.Close()

	handler := must(control.New(control.Config{Log: log, Runtime: rt, Authorize: control.Bearer(map[string]control.Grant{
		"a long random text": {Who: "supervisor", Access: control.Steer},
		"another":            {Who: "dashboard", Access: control.Read},
	})}))
	mux := http.NewServeMux()
	mux.Handle("/api/", http.StripPrefix("/api", handler))

	for _, token := range []string{"a guess", "another", "a long random text"} {
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/api/sessions", strings.NewReader(`{"text": "Hi."}`))
		request.Header.Set("Authorization", "Bearer "+token)
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, request)
		fmt.Println(response.Code)
	}
	// Output:
	// 401
	// 403
	// 201
}
