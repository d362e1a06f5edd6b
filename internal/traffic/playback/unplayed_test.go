package playback_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/playback"
)

// recordedAs makes an exchange of a word. What follows a colon says how the request went.
func recordedAs(word string) traffic.Exchange {
	text, how, _ := strings.Cut(word, ":")
	e := exchange(chat("user: "+text), saying("Done."))
	switch how {
	case "side":
		e.Side = true
	case "429":
		e.Response.Status = 429
	case "cut":
		e.Response.Broken = traffic.ClientCancelled
	}
	return e
}

func TestWhatAProgramMustPlay(t *testing.T) {
	for name, c := range map[string]struct {
		// runs has a session for each run, the oldest first.
		runs        []string
		sends, left string
	}{
		"one run of many":                       {[]string{"a b", "c d", "e"}, "c d", ""},
		"two whole runs":                        {[]string{"a b", "c d", "e"}, "e a b", ""},
		"a whole run and half of another":       {[]string{"a b", "c d"}, "a b c", "s2"},
		"one of two equal requests":             {[]string{"a a"}, "a", "s1"},
		"an older run with the same opening":    {[]string{"a b", "a c"}, "a b", ""},
		"half of that older run":                {[]string{"a b d", "a c"}, "a b", "s2 s1"},
		"as much as only an older run had":      {[]string{"a", "a b"}, "a", "s2"},
		"an older run that repeats the opening": {[]string{"a a x", "a y"}, "a a x", ""},
		"the oldest of three such runs":         {[]string{"a a a x", "a a z", "a y"}, "a a a x", ""},
		"a repeat after the runs have parted":   {[]string{"a x a", "a y"}, "a x a", ""},
		"half of the run that took over":        {[]string{"a a x", "a"}, "a a", "s1"},
		"fewer attempts that all fail":          {[]string{"a:429 a:429 a:429 b"}, "a b", ""},
		"no retry, where one succeeded":         {[]string{"a:429 a"}, "a", "s1"},
		"no attempt at a request that failed":   {[]string{"a b:429"}, "a", "s1"},
		"not a request that was cancelled":      {[]string{"a b:cut"}, "a", ""},
		"no side request":                       {[]string{"t:side a"}, "a", ""},
		"a side request that another run has":   {[]string{"a", "t:side b"}, "t a", ""},
		"a side request, and then nothing else": {[]string{"t:side a"}, "t", "s1"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlayer(t, playback.Config{})
			for _, run := range c.runs {
				var exchanges []traffic.Exchange
				for word := range strings.FieldsSeq(run) {
					exchanges = append(exchanges, recordedAs(word))
				}
				p.record(run, exchanges...)
			}
			for word := range strings.FieldsSeq(c.sends) {
				p.answers(chat("user: "+word), saying("Done."))
			}
			report := p.Report()
			var left []string
			for _, u := range report.Unplayed {
				left = append(left, u.Session)
			}
			if strings.Join(left, " ") != c.left || report.Incomplete != (c.left != "") {
				t.Errorf("the report is %+v, want %q to be left", report, c.left)
			}
		})
	}
}
