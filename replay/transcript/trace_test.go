package transcript_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime/policy"
)

func scripted(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", "otlp", name))) }

// traced spells out each session of a trace: its totals, then its messages.
func traced(data []byte) (lines []string) {
	for _, session := range must(transcript.Parse(data)).Sessions {
		s := fold(session)
		start, used := s.Started(), eventlog.Usage{}
		if s.Spend().Usage != nil {
			used = *s.Spend().Usage
		}
		head := fmt.Sprintf("%d turns, %d in, %d out, %d read, %d written", s.Counts().Turns, used.Input, used.Output, used.CacheRead, used.CacheWrite)
		if start.Parent != "" {
			head += ", child of " + start.Parent
		}
		for _, e := range session.Events {
			if note, ok := e.Body.(*eventlog.Noted); ok && note.Subagent != nil {
				head += fmt.Sprintf(", parent of %s (by a call: %t)", note.Subagent.Session, note.Subagent.Call != "")
			}
		}
		if start.Origin.MissingContent {
			head += ", content missing"
		}
		if start.Origin.HiddenCalls {
			head += ", hidden calls"
		}
		if lines = append(lines, head); start.Prompt != "" {
			lines = append(lines, "prompt: "+start.Prompt)
		}
		for _, m := range s.Request().Messages {
			lines = append(lines, strings.ReplaceAll(fmt.Sprintf("%s: %s", m.Role, spell(m.Content)), `": `, `":`))
		}
	}
	return lines
}

func shop(totals, failure string) []string {
	return []string{
		totals, "prompt: You work for a shop.", "user: Refund order 7 or 8.",
		`assistant: look_up{"order":7} look_up{"order":8}`, "tool: ok(paid) error(" + failure + ")",
		`assistant: refund{"order":7}`, "tool: ok(refunded 7)", "assistant: Order 7 is refunded.",
	}
}

// The files in testdata/otlp are all of one scripted conversation.
var scriptedTraces = map[string][]string{
	"genai-openai.json":                     shop("3 turns, 600 in, 30 out, 0 read, 0 written", "Error: no such order"),
	"genai-events-strands.pb":               shop("3 turns, 600 in, 30 out, 120 read, 0 written", "Error: LookupError -"),
	"genai-pydantic.jsonl":                  shop("3 turns, 600 in, 30 out, 120 read, 0 written", "Error: no such order"),
	"openinference-anthropic.binpb":         shop("3 turns, 600 in, 30 out, 120 read, 60 written", "Error: no such order"),
	"openinference-langchain-and-openai.pb": shop("3 turns, 600 in, 30 out, 120 read, 0 written", "Error: no such order"),
	"openllmetry-anthropic.json":            shop("3 turns, 600 in, 30 out, 120 read, 60 written", "Error: no such order"),
	"openllmetry-indexed.json":              shop("3 turns, 600 in, 30 out, 120 read, 0 written", "Error: no such order"),
	"openllmetry-langchain.jsonl":           shop("3 turns, 600 in, 30 out, 120 read, 0 written", "Error: no such order"),
	"two-conventions.binpb":                 shop("3 turns, 600 in, 30 out, 120 read, 0 written", "Error: no such order"),
	"genai-pydantic-no-content.jsonl": {
		"3 turns, 600 in, 30 out, 120 read, 0 written, content missing",
		"assistant: look_up look_up", "tool: ok() error()", "assistant: refund", "tool: ok()", "assistant: ",
	},
}

func traceSeeds() (seeds [][]byte) {
	for name := range scriptedTraces {
		seeds = append(seeds, scripted(name))
	}
	for _, c := range madeTraces {
		seeds = append(seeds, asProtobuf(c.spans), asJSON(c.spans))
	}
	return seeds
}

func TestRealInstrumentationGivesOneConversation(t *testing.T) {
	for name, want := range scriptedTraces {
		if diff := cmp.Diff(want, traced(scripted(name))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestARequestInTwoFilesIsKnownAsOne(t *testing.T) {
	identity := func(spans ...madeSpan) []string {
		return folded(fold(must(transcript.Parse(asProtobuf(spans))).Sessions[0])).Reply().Identity
	}
	outer, inner := madeSpan{id: 1, until: 3, with: metered()}, madeSpan{id: 2, parent: 1, with: metered()}
	if both := identity(outer, inner); len(both) != 2 || both[0] == both[1] || !slices.Equal(both, slices.Concat(identity(outer), identity(inner))) {
		t.Errorf("got %v", both)
	}
}

func TestThePublicTrace(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("this reads a public trace, which AGENTLOG_SHARED names")
	}
	got := traced(must(os.ReadFile(filepath.Join(shared, "samples", "otlp", "rag_earnings_agent.json"))))
	if len(got) != 3 || got[0] != "1 turns, 629 in, 19 out, 0 read, 0 written" || !strings.Contains(got[2], "40.1") {
		t.Errorf("got %.100q", got)
	}
}

func TestHowATraceWasSavedChangesNothing(t *testing.T) {
	original := scripted("openinference-langchain-and-openai.pb")
	var data tracepb.TracesData
	if err := proto.Unmarshal(original, &data); err != nil {
		t.Fatal(err)
	}
	plain := must(jsontext.AppendFormat(nil, must(protojson.Marshal(&data))))
	pretty := must(jsontext.AppendFormat(nil, plain, jsontext.WithIndent("  "), jsontext.ReorderRawObjects(true)))
	var lines [][]byte // Each span is a batch, and the last comes first.
	for _, scope := range data.ResourceSpans[0].ScopeSpans {
		for _, span := range scope.Spans {
			slices.Reverse(span.Attributes)
			batch := &tracepb.ResourceSpans{Resource: data.ResourceSpans[0].Resource, ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope.Scope, Spans: []*tracepb.Span{span}}}}
			lines = slices.Insert(lines, 0, must(protojson.Marshal(&tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{batch}})))
		}
	}
	want := must(transcript.Parse(original)).Sessions
	for name, saved := range map[string][]byte{
		"json": plain, "sorted and indented": pretty, "after a blank line": append([]byte("\n"), pretty...),
		"on Windows":     append([]byte("\uFEFF"), bytes.ReplaceAll(pretty, []byte("\n"), []byte("\r\n"))...),
		"snake case":     must(protojson.MarshalOptions{UseProtoNames: true, UseEnumNumbers: true, EmitUnpopulated: true}.Marshal(&data)),
		"lines":          bytes.Join(lines, []byte("\n")),
		"a list":         slices.Concat([]byte("["), bytes.Join(lines, []byte(",")), []byte("]")),
		"among metrics":  slices.Concat([]byte(`{"resourceMetrics":[]}`+"\n{}\n"), plain),
		"all sent twice": slices.Concat(original, original),
	} {
		if file, err := transcript.Parse(saved); err != nil || !transcript.Sniff(saved[:200]) {
			t.Errorf("%s: it is not read: %v", name, err)
		} else if !reflect.DeepEqual(want, file.Sessions) {
			t.Errorf("%s: it is read differently:\n%s", name, cmp.Diff(traced(original), traced(saved)))
		}
	}
}

func TestATraceThatIsCutShortKeepsItsWholeBatches(t *testing.T) {
	for name, turns := range map[string]int{"two-conventions.binpb": 2, "openllmetry-langchain.jsonl": 3} { // The second loses only its root.
		data := scripted(name)
		file, err := transcript.Parse(data[:len(data)-10])
		if err != nil || len(file.Warnings) != 1 || fold(file.Sessions[0]).Counts().Turns != turns {
			t.Errorf("%s: got %v, %v", name, file, err)
		}
	}
}

func TestATraceThatCannotBeReadSaysWhy(t *testing.T) {
	deep := strings.Repeat(`{"arrayValue":{"values":[`, 200) + strings.Repeat(`]}}`, 200)
	inSpan := func(fields string) []byte {
		return []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{` + fields + `}]}]}]}`)
	}
	for _, c := range []struct {
		data          []byte
		want          string
		notTranscript bool
	}{
		{asJSON([]madeSpan{{id: 1, with: attrs{"http.request.method": "GET"}}}), "no span has the GenAI or OpenInference attributes", true},
		{asProtobuf([]madeSpan{{id: 1, with: attrs{"gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 5}}}), "no span has", true},
		{[]byte(`{"resourceMetrics":[]}`), "holds no spans", true},
		{scripted("genai-events-strands.pb")[:5000], "byte 0: the file ends in the middle of a batch", false},
		{scripted("genai-openai.json")[:200], "ends in the middle", false},
		{inSpan(`"traceId":"not an id"`), `the id "not an id" is neither`, false},
		{inSpan(`"name":"chat"`), "no traceId", false},
		{inSpan(`"startTimeUnixNano":"noon"`), "is not a time", false},
		{inSpan(`"attributes":[{"key":"k","value":` + deep + `}]`), "deeper than the limit", false},
	} {
		_, err := transcript.Parse(c.data)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, transcript.ErrNotTranscript) != c.notTranscript {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestABacktestThatNeedsMissingContentIsInconclusive(t *testing.T) {
	rule := func(fields string) string { return "rules: [{name: r, then: deny, " + fields + "}]" }
	verdicts := map[string][2]replay.Verdict{ // with content, and without
		rule(`tool: refund`):                                    {replay.Changed, replay.Changed},
		rule(`tool: delete, when: "args.order == 7"`):           {replay.Unchanged, replay.Unchanged},
		rule(`tool: refund, when: "!called('look_up')"`):        {replay.Unchanged, replay.Unchanged},
		rule(`when: "args.order == 8"`):                         {replay.Changed, replay.Inconclusive},
		rule(`when: "has(args.force)"`):                         {replay.Unchanged, replay.Inconclusive},
		rule(`when: "runs(command, 'rm')"`):                     {replay.Unchanged, replay.Inconclusive},
		rule(`when: "size(writes) > 0"`):                        {replay.Unchanged, replay.Inconclusive},
		rule(`when: "size(paths) > 0"`):                         {replay.Unchanged, replay.Inconclusive},
		rule(`when: "last_user_message.contains('Refund')"`):    {replay.Changed, replay.Inconclusive},
		rule(`when: "calls.exists(c, c.result == 'refunded')"`): {replay.Unchanged, replay.Inconclusive},
		"drift: {repeat: {count: 2, then: stop}}":               {replay.Unchanged, replay.Inconclusive},
		"drift: {scope: {paths: [src], then: stop}}":            {replay.Unchanged, replay.Inconclusive},
		"budget: {tool_calls: 2}":                               {replay.Changed, replay.Changed},
	}
	for i, name := range []string{"genai-pydantic.jsonl", "genai-pydantic-no-content.jsonl"} {
		session := must(transcript.Parse(scripted(name))).Sessions[0]
		for _, text := range slices.Sorted(maps.Keys(verdicts)) {
			got := replay.Backtest(session.ID, all(session.Events), replay.Under(policy.MustParse("default: allow\n"+text)))
			if got.Verdict != verdicts[text][i] {
				t.Errorf("%s under %s: it is %s, with the gaps %q", name, text, got.Verdict, got.Gaps)
			}
		}
	}
}
