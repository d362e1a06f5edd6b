//go:build unix

package main_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestARunShowsItsWaitsAndEndsAtOnceOnADailyQuota(t *testing.T) {
	u := newUser(t)
	run, _ := u.serve(func(r modelserver.Request) modelserver.Answer {
		switch r.N {
		case 1:
			return modelserver.Answer{Status: 429, Body: `{"error":{"message":"Slow down. Please try again in 1s."}}`}
		case 2:
			return modelserver.Answer{Status: 429, Body: `{"error":{"message":"No.","details":[{"quotaId":"RequestsPerDay"},{"retryDelay":"9s"}]}}`}
		}
		return modelserver.Answer{Reply: say("Done.")}
	})
	u.run(1, run...).complains("Slow down.", "in 1s (trying for up to 10m0s more)", "failed: model_unavailable", "quota for the day")
	u.stands(0, "completed final_answer", "resume", "s")
	u.replaysExactly()
}

func TestAServerThatIsNotRunningFailsWithinSeconds(t *testing.T) {
	stopped := httptest.NewServer(http.NotFoundHandler())
	stopped.Close()
	for _, model := range []string{"anthropic:m", "openai:m", "openai-chat:m"} {
		t.Run(model, func(t *testing.T) {
			newUser(t).run(1, "run", "--model", model, "--base-url", stopped.URL, "Do it").complains("failed: model_unavailable", "never reached")
		})
	}
}
