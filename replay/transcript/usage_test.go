package transcript_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/transcript"
)

// uses spells what each pass of each reply used, and then any totals.
func uses(text string) (all []string) {
	for _, e := range must(transcript.Parse([]byte(text))).Sessions[0].Events {
		switch b := e.Body.(type) {
		case *eventlog.ModelReplied:
			var passes []string
			for used := range b.Uses {
				passes = append(passes, fmt.Sprint(used.Model, used.Usage))
			}
			all = append(all, strings.Join(passes, "+"))
		case *eventlog.UsageReported:
			all = append(all, fmt.Sprint("all", *b.Usage))
		}
	}
	return all
}

// claudeUsing has two turns after the one with that usage, so that it is not the turn under way.
func claudeUsing(more string) string {
	const hello = `{"type":"text","text":"hello"}`
	first := strings.Replace(replied("a", hello, 2), `"output_tokens":2`, `"output_tokens":2`+more, 1)
	return claude(typed(`"go"`), first, typed(`"on"`), replied("b", hello, 3), typed(`"on"`), replied("c", hello, 4))
}

const (
	hourWrites = `,"cache_creation":{"ephemeral_1h_input_tokens":60,"ephemeral_5m_input_tokens":40}`
	ownPass    = `{"type":"message","input_tokens":1,"cache_read_input_tokens":10,"cache_creation_input_tokens":100,"output_tokens":2}`
	advised    = `,"iterations":[` + ownPass + `,{"type":"advisor_message","model":"wise","input_tokens":500,"output_tokens":40}]`
)

func TestAllOfAClaudeReplysUsageIsReadAndExported(t *testing.T) {
	for more, want := range map[string]string{
		hourWrites:                                "m{111 2 10 100 60}",
		`,"iterations":[` + ownPass + `]`:         "m{111 2 10 100 0}",
		`,"iterations":7,"cache_creation":"none"`: "m{111 2 10 100 0}",
		`,"speed":"fast"`:                         "m-fast{111 2 10 100 0}",
		advised + hourWrites:                      "wise{500 40 0 0 0}+m{111 2 10 100 60}",
		`,"iterations":[{"type":"compaction","input_tokens":900,"output_tokens":9}]`: "m{900 9 0 0 0}+m{111 2 10 100 0}",
		`,"iterations":[{"type":"message","model":"first","input_tokens":111},` +
			strings.Replace(ownPass, `"message"`, `"fallback_message","model":"m"`, 1) + `]`: "first{111 0 0 0 0}+m{111 2 10 100 0}",
	} {
		text := claudeUsing(more)
		session := must(transcript.Parse([]byte(text))).Sessions[0]
		var exported bytes.Buffer
		if err := transcript.ExportATIF(&exported, session.ID, all(must(eventlog.Seal(session.ID, eventlog.Head{}, session.Events...)))); err != nil {
			t.Fatal(err)
		}
		if got, again := uses(text)[0], uses(exported.String())[0]; got != want || again != want {
			t.Errorf("%s is read as %s, and from its export as %s, want %s", more, got, again, want)
		}
	}
}

func codexUsageRecord(response string, thread, input int) string {
	return fmt.Sprintf(`"type":"token_usage_record","payload":{"response_id":%q,"thread_token_usage":{"input_tokens":%d,"output_tokens":0},`+
		`"usage":{"input_tokens":%d,"cached_input_tokens":1,"cache_write_input_tokens":2,"output_tokens":0}}`, response, thread, input)
}

func TestEachCodexResponseIsCountedOnce(t *testing.T) {
	const compacted = `"type":"compacted","payload":{"message":"so far"}`
	reply, record := codexSays("assistant", "a"), codexUsageRecord
	for name, c := range map[string]struct {
		lines []string
		want  []string
	}{
		"a record and its count": {[]string{reply, record("r", 10, 10), codexCount(10, 10)}, []string{"{10 0 1 2 0}"}},
		"a count and its record": {[]string{reply, codexCount(10, 10), record("r", 10, 10)}, []string{"{10 0 1 0 0}"}},
		"a record twice":         {[]string{reply, record("r", 10, 10), record("r", 10, 10)}, []string{"{10 0 1 2 0}"}},
		"one id for all": {
			[]string{reply, record("r", 10, 10), codexTask("next"), reply, record("r", 20, 10)}, []string{"{10 0 1 2 0}", "{10 0 1 2 0}"},
		},
		"an older version afterwards": {
			[]string{reply, record("r", 10, 10), codexCount(10, 10), codexTask("next"), reply, codexCount(20, 10)}, []string{"{10 0 1 2 0}", "{10 0 1 0 0}"},
		},
		"a compaction": {
			[]string{reply, record("r", 10, 10), record("s", 60, 50), codexCount(10, 10), compacted, reply, record("t", 65, 5), codexCount(15, 5)},
			[]string{"{10 0 1 2 0}", "{50 0 1 2 0}+{5 0 1 2 0}"},
		},
		"a compaction at the end": {[]string{reply, record("r", 10, 10), record("s", 60, 50), compacted}, []string{"{10 0 1 2 0}", "all{60 0 2 4 0}"}},
	} {
		if diff := cmp.Diff(c.want, uses(codex(append([]string{codexHeader}, c.lines...)...))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

// The first release read these files as this one reads them without the fields.
func TestAnImportThatLackedSomeUsageIsNotDuplicated(t *testing.T) {
	reply, next := codexSays("assistant", "a"), codexTask("next")
	rollout := func(record string) string {
		return codex(codexHeader, reply, codexCount(10, 10), record, codexCount(60, 50), next, reply, codexCount(65, 5), codexTask("last"), reply, codexCount(71, 6))
	}
	for name, c := range map[string]struct {
		was, now string
		want     transcript.Change
	}{
		"one-hour writes": {claudeUsing(""), claudeUsing(hourWrites), transcript.Present},
		"an advisor":      {claudeUsing(""), claudeUsing(advised), transcript.Extended},
		"fast mode":       {claudeUsing(""), claudeUsing(`,"speed":"fast"`), transcript.Extended},
		"a record":        {rollout(codexEvent(`"type":"other"`)), rollout(codexUsageRecord("r", 60, 50)), transcript.Extended},
	} {
		log := logtest.Open(t)
		must(importText(t, log, c.was))
		first, second := must(importText(t, log, c.now)), must(importText(t, log, c.now))
		if first.Change != c.want || second.Change != transcript.Present {
			t.Errorf("%s: the imports are %+v and %+v, want %s and then present", name, first, second, c.want)
		}
	}
}
