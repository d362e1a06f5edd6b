package control_test

import (
	"context"
	"errors"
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

func mount(mux *http.ServeMux, log eventlog.Log, rt *runtime.Runtime) error {
	handler, err := control.New(control.Config{Log: log, Runtime: rt, Authorize: control.Bearer(map[string]control.Grant{
		os.Getenv("SUPERVISOR_TOKEN"): {Who: "supervisor", Access: control.Steer},
		os.Getenv("DASHBOARD_TOKEN"):  {Who: "dashboard", Access: control.Read},
	})})
	if err != nil {
		return err
	}
	mux.Handle("/api/", http.StripPrefix("/api", handler))
	return nil
}

func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()
	scripted := runtimetest.Script(runtimetest.Say("Hello."))
	rt := must(runtime.Open(ctx, log, runtime.Agent{Name: "support", Model: scripted, Policy: policy.MustParse("default: ask")}))
	defer rt.Close()

	check(errors.Join(os.Setenv("SUPERVISOR_TOKEN", "a long random text"), os.Setenv("DASHBOARD_TOKEN", "another")))
	mux := http.NewServeMux()
	check(mount(mux, log, rt))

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
