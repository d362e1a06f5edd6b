package model_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// failing returns the error that an answer comes to, having checked that it was asked for only once.
func failing(t *testing.T, a api, answer modelserver.Answer) *runtime.ModelError {
	t.Helper()
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return answer })
	_, err := a.model(setup{url: server.URL}).Reply(t.Context(), hello(), ignore)
	if n := len(server.Requests()); n != 1 {
		t.Errorf("made %d requests, want 1", n)
	}
	return modelError(t, err)
}

func TestAnOverloadAfterSomeOfTheReplyMayHaveBeenBilled(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		const body = `data: {"choices":[{"delta":{"content":"Hel"}}]}` + "\n\n" + `data: {"error":{"type":"overloaded_error"}}` + "\n\n"
		if got := failing(t, chat, modelserver.Answer{Status: http.StatusOK, Body: body}); got.Fault != eventlog.FaultTransient || !got.Begun {
			t.Errorf("got %s, begun %t", got.Fault, got.Begun)
		}
	})
}

func TestFaults(t *testing.T) {
	cases := []struct {
		status int
		body   string
		want   eventlog.Fault
	}{
		{408, "", "passing"}, {409, "", "passing"}, {429, "", "passing"}, {529, "", "passing"}, {502, "<html>\nBad gateway</html>", "passing"},
		{401, "", "auth"}, {403, "", "auth"}, {402, "", "quota"}, {413, "", "too_long"}, {404, `{"error":"no such model"}`, "request"},
		{429, `{"error":{"type":"insufficient_quota"}}`, "quota"},
		{429, `{"error":{"code":"credit_balance_exhausted"}}`, "quota"},
		{429, `{"error":{"code":"organization_usage_limit_exceeded"}}`, "quota"},
		{429, `{"error":{"code":"organization_spend_limit_exceeded"}}`, "quota"},
		{429, `{"error":{"code":"project_spend_limit_exceeded"}}`, "quota"},
		{429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, "quota"},
		{400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low to access the API."}}`, "quota"},
		{400, `{"error":{"type":"invalid_request_error","message":"You have reached your specified API usage limits."}}`, "quota"},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, "auth"},
		{200, "event: error\ndata: " + `{"type":"error","error":{"type":"overloaded_error"}}`, "passing"},
		{200, "event: error\ndata: " + `{"type":"error","error":{"type":"billing_error"}}`, "quota"},
		{200, `data: {"error":{"type":"invalid_request_error"}}`, "request"},
		{200, "data: {\"error\":\r\ndata: {\"code\":\"context_length_exceeded\"}}\r\n\r\n", "too_long"},
		{200, `{"error":{"code":401}}`, "auth"},
		{200, `data: {"error":{"code":"server_error"}}`, "passing"},
		{200, `data: {"error":{"code":"vector_store_timeout"}}`, "passing"},
		{200, `data: {"error":{"code":"failed_to_download_image"}}`, "passing"},
		{200, `data: {"error":{"code":"bio_policy"}}`, "request"},
		{200, `data: {"error":{"code":"misalignment_policy_violation"}}`, "request"},
		{200, `data: {"error":{"code":"data_residency_mismatch"}}`, "request"},
		{200, `data: {"error":{"code":"image_too_large"}}`, "request"},
		{200, `data: {"error":{"code":"invalid_base64_image"}}`, "request"},
		{200, "data: [DONE]\n\n", "passing"}, {200, "{}", "passing"}, {200, " ", "passing"}, {200, "data: nonsense\n\n", "passing"},
	}
	eachAPI(t, func(t *testing.T, a api) {
		for _, c := range cases {
			got := failing(t, a, modelserver.Answer{Status: c.status, Body: c.body})
			if got.Fault != c.want || got.Begun != (c.status == http.StatusOK && !strings.Contains(c.body, "overloaded")) {
				t.Errorf("%d %s: got %s, begun %t: %v", c.status, c.body, got.Fault, got.Begun, got)
			}
		}
		for want, answer := range map[eventlog.Fault]modelserver.Answer{
			"passing": {Status: 400, Header: http.Header{"X-Should-Retry": {"true"}}},
			"request": {Status: 500, Header: http.Header{"X-Should-Retry": {"false"}}},
		} {
			if got := failing(t, a, answer); got.Fault != want {
				t.Errorf("%v: got %s, want %s", answer, got.Fault, want)
			}
		}
		page := failing(t, a, modelserver.Answer{Status: 200, Body: "<html>", Header: http.Header{"Content-Type": {"text/html"}}})
		wantIn(t, string(page.Fault)+": "+page.Error(), "request: ", "base URL")
	})
}

func TestAnErrorIsOneShortLine(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		got := failing(t, a, modelserver.Answer{Status: 503, Body: `{"error":{"message":"try\n\u001bagain"}}`}).Error()
		if want := "HTTP 503: try again (request req_scripted_1)"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		long := failing(t, a, modelserver.Answer{Status: 500, Body: strings.Repeat("word ", 1<<19)}).Error()
		if len(long) > 1100 || !strings.HasSuffix(long, "word ... (request req_scripted_1)") {
			t.Errorf("got %d bytes: %.1200s", len(long), long)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	const date = "Wed, 19 Aug 2026 14:00:00 GMT"
	cases := []struct {
		after, ms string
		want      time.Duration
	}{
		{"7", "", 7 * time.Second}, {"1.5", "", 1500 * time.Millisecond}, {"7", "250", 250 * time.Millisecond}, {"1", "0", time.Second},
		{"Wed, 19 Aug 2026 14:01:30 GMT", "", 90 * time.Second}, {"Wed, 19 Aug 2026 13:00:00 GMT", "", 0},
		{"", "", 0}, {"-3", "", 0}, {"soon", "NaN", 0}, {"1e30", "", 24 * time.Hour},
	}
	eachAPI(t, func(t *testing.T, a api) {
		for _, c := range cases {
			header := http.Header{"Retry-After": {c.after}, "Retry-After-Ms": {c.ms}, "Date": {date}}
			if got := failing(t, a, modelserver.Answer{Status: 429, Header: header}).RetryAfter; got != c.want {
				t.Errorf("%v: got %s, want %s", header, got, c.want)
			}
		}
	})
}

func TestACutStreamKeepsItsUsage(t *testing.T) {
	script := runtime.Reply{Content: eventlog.Content{call("", "", "f", "{}")}, Usage: &eventlog.Usage{Input: 100, Output: 9}}
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: script, Cut: true} })
		reply, err := a.model(setup{url: server.URL}).Reply(t.Context(), hello(), ignore)
		// Only Anthropic reports usage at the start, where its count of output is a placeholder.
		if got, want := outline(t, reply, err), map[api]string{messages: "!passing 100+0", chat: "!passing", responses: "!passing"}[a]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestSilenceBeforeTheHeaders(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Stall: true} })
		_, err := a.model(setup{url: server.URL, idle: 20 * time.Millisecond}).Reply(t.Context(), hello(), ignore)
		if got := modelError(t, err); got.Fault != eventlog.FaultTransient || got.Begun || errors.Is(err, context.Canceled) {
			t.Errorf("got %+v", got)
		}
		wantIn(t, err.Error(), "sent nothing for 20ms")
	})
}

// The clock here is synctest's.
func TestOnlySilenceTimesAStreamOut(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		synctest.Test(t, func(t *testing.T) {
			pingsThenSilence := inMemory(func(r *http.Request) io.Reader {
				body, server := io.Pipe()
				go func() {
					for range 10 {
						time.Sleep(4 * time.Minute)
						_, _ = io.WriteString(server, ": ping\n\n")
					}
					<-r.Context().Done()
					server.CloseWithError(r.Context().Err())
				}()
				return body
			})
			start := time.Now()
			_, err := a.model(setup{url: "http://127.0.0.1", transport: pingsThenSilence}).Reply(t.Context(), hello(), ignore)
			if got := modelError(t, err); got.Fault != eventlog.FaultTransient || !got.Begun || time.Since(start) != 45*time.Minute {
				t.Errorf("got %+v after %s", got, time.Since(start))
			}
		})
	})
}

func TestTextIsEmittedAtOnceAndCancellingEndsTheReply(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
			return modelserver.Answer{Reply: saying(text("Once upon a time")), Stall: true}
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := a.model(setup{url: server.URL}).Reply(ctx, hello(), func(runtime.Delta) { cancel() })
		if _, classed := errors.AsType[*runtime.ModelError](err); classed || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}

func TestConnectionFaults(t *testing.T) {
	dropping := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	selfSigned := httptest.NewUnstartedServer(http.NotFoundHandler())
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	defer selfSigned.Close()
	eachAPI(t, func(t *testing.T, a api) {
		for url, want := range map[string]eventlog.Fault{dropping: eventlog.FaultTransient, selfSigned.URL: eventlog.FaultRequest} {
			_, err := a.model(setup{url: url}).Reply(t.Context(), hello(), ignore)
			if got := modelError(t, err); got.Fault != want || got.Begun {
				t.Errorf("got %+v, want %s", got, want)
			}
		}
	})
}

// endless repeats its text for ever, though not always whole.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAReplyIsBounded(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		filler := strings.Repeat(":", 1<<16)
		for name, body := range map[string]endless{"one line": endless(filler), "many lines": endless("\n" + filler)} {
			_, err := chat.reading(func() io.Reader { return body }).Reply(t.Context(), hello(), ignore)
			if got := modelError(t, err); got.Fault != eventlog.FaultRequest || !strings.Contains(got.Error(), "too large") {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	})
}
