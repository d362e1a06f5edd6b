package record_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/record"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// watchedTest keeps the failures and the cleanup that a test would have.
type watchedTest struct {
	*testing.T
	failures string
	cleanup  func()
	skipped  bool
}

func (w *watchedTest) Skipped() bool                     { return w.skipped }
func (w *watchedTest) Cleanup(f func())                  { w.cleanup = f }
func (w *watchedTest) Errorf(format string, args ...any) { w.failures += fmt.Sprintf(format, args...) }
func (w *watchedTest) Fatalf(format string, args ...any) { w.Errorf(format, args...) }

func TestPlaybackAnswersTheOfficialSDKsAndAMissFailsTheTest(t *testing.T) {
	for name, loop := range sdkLoops {
		t.Run(name, func(t *testing.T) {
			server, log := modelserver.Start(t, lookingUp), logtest.Memory()
			recorder := record.New(log, record.Config{})
			_, err := loop(t.Context(), &http.Client{Transport: recorder}, server.URL)
			if err = errors.Join(err, recorder.Close()); err != nil {
				t.Fatal(err)
			}

			bypassed := &watchedTest{T: t}
			record.Playback(bypassed, record.PlaybackConfig{Log: log})
			if bypassed.cleanup(); !strings.Contains(bypassed.failures, "no model request reached") {
				t.Errorf("a transport that was not used failed the test with %q", bypassed.failures)
			}

			test := &watchedTest{T: t}
			sent := &countingTransport{RoundTripper: record.Playback(test, record.PlaybackConfig{Log: log})}
			if answer, err := loop(t.Context(), &http.Client{Transport: sent}, server.URL); err != nil || answer != "It is 42." {
				t.Fatalf("got %q, %v", answer, err)
			}
			if test.cleanup(); test.failures != "" || sent.requests != 4 {
				t.Fatalf("%d requests, with the recorded retry, failed the test with %q", sent.requests, test.failures)
			}

			_, _ = loop(t.Context(), &http.Client{Transport: sent}, server.URL) // This program swallows the error.
			if test.cleanup(); !strings.Contains(test.failures, "request 5 has no recording") || sent.requests != 5 {
				t.Errorf("%d requests failed the test with %q", sent.requests, test.failures)
			}
			if n := len(server.Requests()); n != 4 {
				t.Errorf("the server got %d requests, and only 4 were recorded", n)
			}
		})
	}
}

// claudeAsks sends a request with Claude Code's session header.
func claudeAsks(t *testing.T, transport http.RoundTripper, url, session, members string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/messages", strings.NewReader(`{"model":"scripted",`+members+`}`))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"X-Claude-Code-Session-Id": {session}, "Anthropic-Version": {"2023-06-01"}, "X-Api-Key": {"none"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("got %s, %v", body, err)
	}
}

func TestATestFailsIfItLeavesOutMoreThanSideRequests(t *testing.T) {
	const (
		claude = `"max_tokens":99,"system":[{"type":"text","text":"You are Claude Code, scripted."}],`
		tools  = `"tools":[{"name":"lookup","input_schema":{"type":"object"}}],`
	)
	requests := map[string]struct{ session, members string }{
		"quota":  {"one", `"max_tokens":1,"messages":[{"role":"user","content":"quota"}]`},
		"title":  {"one", claude + `"messages":[{"role":"user","content":"Name this."}]`},
		"plan":   {"one", claude + tools + `"messages":[{"role":"user","content":"Plan."}]`},
		"review": {"two", claude + tools + `"messages":[{"role":"user","content":"Review."}]`},
	}
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: runtimetest.Say("Done.")}
	})
	send := func(transport http.RoundTripper, names string) {
		for name := range strings.FieldsSeq(names) {
			claudeAsks(t, transport, server.URL, requests[name].session, requests[name].members)
		}
	}
	log := logtest.Memory()
	recorder := record.New(log, record.Config{})
	send(recorder, "quota title plan review")
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		sends, fails string
		config       record.PlaybackConfig
		skipped      bool
	}{
		{sends: "quota title plan review"},
		{sends: "review plan"},
		{sends: "quota title plan", fails: "not played: 1 of 1 in session rec-two,"},
		{sends: "title review", fails: "not played: 1 of 1 in session rec-one,"},
		{sends: "quota", fails: "may have called a real model"},
		{sends: "plan", skipped: true},
		{sends: "plan", config: record.PlaybackConfig{Partial: true}},
		{sends: "review", config: record.PlaybackConfig{Filter: source.Filter{Sessions: []string{"rec-two"}}}},
	} {
		test := &watchedTest{T: t, skipped: c.skipped}
		c.config.Log = log
		send(record.Playback(test, c.config), c.sends)
		if test.cleanup(); (test.failures == "") != (c.fails == "") || !strings.Contains(test.failures, c.fails) {
			t.Errorf("%s: the test failed with %q, want %q", c.sends, test.failures, c.fails)
		}
	}
}

func TestTheLabelInAFailureChoosesAnOlderRunOfTheSameSession(t *testing.T) {
	const plan = `"max_tokens":99,"tools":[{"name":"lookup","input_schema":{"type":"object"}}],"messages":[{"role":"user","content":"Plan."}]`
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: runtimetest.Say("Done.")}
	})
	log := logtest.Memory()
	for _, sessions := range [][]string{{"one"}, {"one", "two"}} {
		recorder := record.New(log, record.Config{})
		for _, session := range sessions {
			claudeAsks(t, recorder, server.URL, session, plan)
		}
		if err := recorder.Close(); err != nil {
			t.Fatal(err)
		}
	}
	play := func(labels map[string]string) string {
		test := &watchedTest{T: t}
		claudeAsks(t, record.Playback(test, record.PlaybackConfig{Log: log, Filter: source.Filter{Labels: labels}}), server.URL, "one", plan)
		test.cleanup()
		return test.failures
	}
	failures := play(nil)
	label := regexp.MustCompile(`Filter.Labels:\s+"(\w+)": "(\S+)"`).FindStringSubmatch(failures)
	if label == nil {
		t.Fatalf("the test failed with %q", failures)
	}
	if failures := play(map[string]string{label[1]: label[2]}); failures != "" {
		t.Error(failures)
	}
}

func TestPlaybackFailsAtOnceWithNothingToPlay(t *testing.T) {
	for want, config := range map[string]record.PlaybackConfig{
		"no recorded model traffic": {Log: logtest.Memory()},
		"matches the filter":        {Log: logtest.Memory(), Filter: source.Filter{Labels: map[string]string{"a": "b"}}},
		"nowhere.jsonl":             {Sources: []string{"nowhere.jsonl"}},
		"a pattern to ignore":       {Ignore: []string{"("}},
	} {
		test := &watchedTest{T: t}
		if record.Playback(test, config); !strings.Contains(test.failures, want) {
			t.Errorf("got %q, want %q", test.failures, want)
		}
	}
}
