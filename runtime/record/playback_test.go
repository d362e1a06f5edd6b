package record_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/record"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// watchedTest keeps the failures and the cleanup that a test would have.
type watchedTest struct {
	*testing.T
	failures string
	cleanup  func()
}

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
