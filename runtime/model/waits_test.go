package model_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

const day = 24 * time.Hour

func TestWaitsInABody(t *testing.T) {
	says := func(message string) string { return fmt.Sprintf(`{"error":{"code":429,"message":%q}}`, message) }
	google := func(message, quota string) string {
		return fmt.Sprintf(`{"error":{"code":429,"message":%q,"status":"RESOURCE_EXHAUSTED","details":[`+
			`{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId": %q}]},`+
			`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay": "26s"}]}}`, message, quota)
	}
	const perMinute, perDay = "GenerateRequestsPerMinutePerProjectPerModel", "GenerateRequestsPerDayPerProjectPerModel-FreeTier"
	relayed := fmt.Sprintf(`{"error":{"code":429,"message":"Provider returned error","metadata":{"raw":%q}}}`, google("Over.", perMinute))
	cases := map[string]time.Duration{
		google("Over quota.", perMinute):                         26 * time.Second,
		google("Over quota.\nPlease retry in 26.5s.", perMinute): 26500 * time.Millisecond,
		google("Over quota.\nPlease retry in 26.5s.", perDay):    day,
		relayed: 26 * time.Second,
		says("Limit 30000, Used 29000. Please try again in 11s."): 11 * time.Second,
		says("Please try again in 6ms. Visit the docs."):          6 * time.Millisecond,
		says("Over tokens per day (TPD). Try again in 1m30.5s."):  90500 * time.Millisecond,
		says("Please try again in 2h3m4s"):                        2*time.Hour + 3*time.Minute + 4*time.Second,
		says("Please retry after 20 seconds. 3 models are busy."): 20 * time.Second,
		says("Try again in 1 minute and 5 seconds."):              65 * time.Second,
		says("8 per 60s exceeded. Please wait 9 seconds first."):  9 * time.Second,
		says("Try again in 99999999999999999999 days."):           day,
		says("Rate limit exceeded: free-models-per-day"):          day,
		says("Rate limit exceeded: free-models-per-min"):          0,
		says("Try again in 3 different ways, or in -4s."):         0,
		says("Please try again later."):                           0,
		says(strings.Repeat("retry in 1s ", 1000)):                time.Second,
	}
	eachAPI(t, func(t *testing.T, a api) {
		for body, want := range cases {
			for _, answer := range []modelserver.Answer{
				{Status: 429, Body: body}, {Status: 429, Body: "[" + body + "]"}, {Status: 200, Body: "event: error\ndata: " + body + "\n\n"},
			} {
				if got := failing(t, a, answer); got.RetryAfter != want || got.Fault != eventlog.FaultTransient {
					t.Errorf("%d %.300s: got %s and %s, want %s", answer.Status, answer.Body, got.Fault, got.RetryAfter, want)
				}
			}
		}
	})
}

func TestResetHeadersCountWhereNothingElseGivesAWait(t *testing.T) {
	now := time.Date(2026, 8, 19, 14, 0, 0, 0, time.UTC)
	const spentTokens = "x-ratelimit-remaining-tokens=0 x-ratelimit-reset-tokens=1m2s"
	cases := []struct {
		status        int
		headers, body string
		want          time.Duration
	}{
		{429, spentTokens + " x-ratelimit-remaining-requests=7 x-ratelimit-reset-requests=9h", "", 62 * time.Second},
		{429, "anthropic-ratelimit-input-tokens-remaining=0 anthropic-ratelimit-input-tokens-reset=2026-08-19T14:00:40Z", "", 40 * time.Second},
		{429, "x-ratelimit-remaining=0 x-ratelimit-reset=" + fmt.Sprint(now.UnixMilli()+5000), "", 5 * time.Second},
		{429, "x-ratelimit-remaining=0 x-ratelimit-reset=" + fmt.Sprint(now.Unix()+6), "", 6 * time.Second},
		{429, "x-ratelimit-remaining=0 x-ratelimit-reset=7.5", "", 7500 * time.Millisecond},
		{429, spentTokens, "Try again in 2s.", 2 * time.Second},
		{429, spentTokens + " retry-after=3", "Try again in 2s.", 3 * time.Second},
		{503, spentTokens, "", 0},
	}
	eachAPI(t, func(t *testing.T, a api) {
		for _, c := range cases {
			header := http.Header{"Date": {now.Format(http.TimeFormat)}}
			for field := range strings.FieldsSeq(c.headers) {
				name, value, _ := strings.Cut(field, "=")
				header.Set(name, value)
			}
			if got := failing(t, a, modelserver.Answer{Status: c.status, Header: header, Body: c.body}).RetryAfter; got != c.want {
				t.Errorf("%+v: got %s", c, got)
			}
		}
	})
}
