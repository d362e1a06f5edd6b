//go:build unix

package main_test

import (
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestDifferencesInFailedSessionsAreReportedApartInEveryFormat(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: say("No.")} })
	replay := []string{"replay", fixture("sessions"), "--model", "anthropic:scripted", "--base-url", server.URL, "--check", "--session", "hasty-refund-1"}
	u.run(0, replay...).says("No regression is possible", "1 session that had failed, where the calls differ at 2 of 3 steps")

	replay = append(replay, "--session", "cancel-1")
	u.run(1, append(replay, "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")...).says("First findings", "In sessions that had failed")
	for file, want := range map[string][]string{
		"r.xml":  {`failures="2"`, "It had failed, so a difference is no regression."}, // The whole, and the session that had passed.
		"r.md":   {"Counted apart", "It had failed"},
		"r.html": {"Changed, but had failed", "In sessions that had failed"},
	} {
		for _, text := range want {
			if report := string(must(os.ReadFile(u.path(file)))); !strings.Contains(report, text) {
				t.Errorf("%s lacks %q:\n%.3000s", file, text, report)
			}
		}
	}
	report := decode[struct {
		Summary struct {
			HadFailed map[string]int `json:"had_failed"`
		} `json:"summary"`
	}](u.run(1, append(replay, "--json")...))
	if apart := report.Summary.HadFailed; apart["steps"] != 3 || apart["steps_differing"] != 2 {
		t.Errorf("got %v", apart)
	}
}
