package transcript_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
)

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	lines := strings.NewReplacer("[\n", "", ",\n", "\n", "\n]", "\n").Replace(chat)
	wide := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		return must(unicode.UTF16(order, mark).NewEncoder().String(lines))
	}
	id := must(transcript.Parse([]byte(chat))).Sessions[0].ID
	for name, text := range map[string]string{
		"lines": lines, "a mark": "\uFEFF" + lines, "joined files": strings.ReplaceAll(lines, "\n", "\n\uFEFF"),
		"crlf": strings.ReplaceAll(lines, "\n", "\r\n"), "blank lines": "\n" + strings.ReplaceAll(lines, "\n", "\n \n\n"),
		"utf-16le": wide(unicode.LittleEndian, unicode.UseBOM), "utf-16be": wide(unicode.BigEndian, unicode.UseBOM),
		"utf-16 with no mark": wide(unicode.LittleEndian, unicode.IgnoreBOM), "escapes": strings.Replace(lines, "é", `\u00e9`, 1),
		"python's NaN":       strings.Replace(lines, `"content": "one"`, `"content": "one", "note": "\"NaN", "cost": NaN, "limit": -Infinity`, 1),
		"capitals":           strings.ReplaceAll(lines, `"assistant"`, `"Assistant"`),
		"zeros from a crash": lines + "\x00\x00\x00", "a half-written line": lines + `{"role":"user","content":"caf` + "\xc3",
	} {
		file, err := transcript.Parse([]byte(text))
		if err != nil || file.Sessions[0].ID != id || !slices.Equal(outline(text), outline(chat)) {
			t.Errorf("%s: read differently (%v)", name, err)
		} else if warned := len(file.Warnings) > 0; warned != (name == "a half-written line") {
			t.Errorf("%s: warnings %v", name, file.Warnings)
		}
	}
}

func TestALineOfManyMegabytes(t *testing.T) {
	long := strings.Repeat("x", 20<<20)
	s := fold(must(transcript.Parse([]byte(claude(typed(`"go"`), replied("1", use("a", "Read"), 1), answered("a", long, false))))).Sessions[0])
	if ran, _ := folded(s).Ran(); ran[0].Result.Text() != long {
		t.Error("the result was not kept whole")
	}
}

func TestABrokenTranscriptIsNamedWithItsLine(t *testing.T) {
	const user = `{"role":"user","content":"a"}` + "\n"
	for text, want := range map[string]string{
		`{"role":"user","content":` + strings.Repeat("[", 1e6):        "line 1: values nest deeper than the limit",
		strings.Replace(chat, `"tool",`, `"tool",,`, 1):               "line 5: not valid JSON at column",
		user + strings.Repeat("oops\n", 101):                          "line 2: not valid JSON at column 1: invalid character 'o' at start of value; over 100 lines are broken",
		chat[:len(chat)-20]:                                           "line 6: the file ends in the middle",
		"garbage\n" + user:                                            "line 1: it holds messages, but",
		`{"run":7}` + "\n" + user:                                     "line 1: a message has no role",
		user + `{"content":"a"}`:                                      "line 2: a message has no role",
		strings.Replace(chat, `"tool",`, `"robot",`, 1):               `line 5: a message has the unknown role "robot"`,
		strings.Replace(chat, `"name": "get"`, `"name": ""`, 1):       "line 4: a tool call has no name",
		"{\"messages\":[\n" + `{"role":"assistant","tool_calls":7}]}`: "line 2: at /messages/0/tool_calls: a number does not belong here",
		user + `{"role":"assistant","usage":{"prompt_tokens":-1}}`:    "line 2: at /usage/prompt_tokens: -1 is not a count of tokens",
		`{"messages":[` + user + "]}\n" + `{"other":1}`:               "line 3: this value holds no messages",
		claude(typed(`"a"`), `"type":"assistant"`):                    "line 2: a line of type assistant has no message",
		`[{"role":"assistant","content":[` + strings.Repeat(use("a", "t")+",", 1000) + use("a", "t") + "]}]": "makes 1001 calls",

		user + `{"type":"function_call","call_id":"c"}`:                      "line 2: a tool call has no name",
		"{\"responses_create_params\":{},\n" + `"response":{"output":[7]}}`:  "line 2: at /response/output/0: a number is not an item",
		codex(codexHeader, `"type":"response_item"`):                         "line 2: the line has no payload",
		codex(codexHeader, codexItem(`"content":"a"`)):                       "line 2: at /payload: an item has neither a type nor a role",
		codex(codexHeader, codexSays("robot", "a")):                          `line 2: at /payload: a message has the unknown role "robot"`,
		codex(codexHeader, codexCount(1, -1)):                                "line 2: at /payload/info/last_token_usage/input_tokens: -1 is not a count",
		codex(codexHeader, codexSays("user", "a"))[:150]:                     "line 1: the file ends in the middle",
		`{"schema_version":"ATIF-v2.0"}`:                                     `line 1: it is "ATIF-v2.0", and only ATIF-v1.x can be read`,
		`{"schema_version":"ATIF-v1.4"}`:                                     "line 1: the trajectory has no steps",
		`{"schema_version":"ATIF-v1.4","agent":`:                             "line 1: the file ends in the middle",
		atif("x", `{"message":"a"}`):                                         "line 2: at /steps/0: a step has no source",
		atif("x", `{"source":"agent","tool_calls":[{"arguments":{}}]}`):      "line 2: at /steps/0: a tool call has no function_name",
		atif("x", `{"source":"user","tool_calls":[{"function_name":"rm"}]}`): "line 2: at /steps/0: a user step has tool calls",
	} {
		if _, err := transcript.Parse([]byte(text)); err == nil || errors.Is(err, transcript.ErrNotTranscript) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.90q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestOtherFilesAreNotTranscripts(t *testing.T) {
	for _, text := range []string{
		"", " \n", "# Notes", "[section]\nkey=1", "{}", "[]", "[1,2]", `{"name":"pkg"}`, `{"a": 1,}`, "\x89PNG", `{"messages":{"hello":"Hallo"}}`,
		`{"messages":[{"id":"hello"}]}`, `[{"role":"admin","name":"x"}]`, `{"display":"hi","sessionId":"abc"}`, `{"type":"push","payload":{}}`,
		`{"schema_version":"2","steps":[{"run":"make"}]}`, `{"input":"2+2","output":"4"}`, `{"output":[{"type":"job","id":1,"status":"ok"}]}`,
	} {
		if _, err := transcript.Parse([]byte(text)); !errors.Is(err, transcript.ErrNotTranscript) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func importText(t *testing.T, log eventlog.Log, text string) (transcript.Imported, error) {
	session := must(transcript.Parse([]byte(text))).Sessions[0]
	if session.Events != nil {
		session.Records = must(eventlog.Seal(session.ID, eventlog.Head{}, session.Events...))
	}
	return transcript.Import(t.Context(), log, session.ID, func(yield func(eventlog.Record, error) bool) {
		for _, record := range session.Records {
			if !yield(record, nil) {
				return
			}
		}
		if session.Damage != nil {
			yield(eventlog.Record{}, session.Damage)
		}
	}, session.Formers...)
}

func TestImportingAgainAddsOnlyWhatIsNew(t *testing.T) {
	log := logtest.Open(t)
	lines := []string{typed(`"go"`), replied("1", use("a", "Read"), 1), answered("a", "x", false), replied("2", use("b", "Bash"), 1), answered("b", "y", false), typed(`"more"`)}
	upTo := func(n int) string { return claude(slices.Clone(lines[:n])...) }
	expect := func(text, want string) {
		t.Helper()
		done := must(importText(t, log, text))
		s := must(projector.Load(t.Context(), log, done.ID))
		if got := fmt.Sprintf("%s %s %d %v", done.ID, done.Change, s.Counts().Turns, s.Labels()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect(upTo(1), "abc added 0 map[project:shop]")
	expect(upTo(3), "abc extended 1 map[model:m project:shop]")
	must(must(runtime.Operate(log)).Label(t.Context(), "abc", map[string]string{"project": "", "outcome": "passed"}))
	expect(upTo(3), "abc present 1 map[model:m outcome:passed]")
	expect(upTo(4), "abc extended 2 map[model:m outcome:passed]")
	expect(upTo(3), "abc present 2 map[model:m outcome:passed]")
	expect(upTo(5), "abc~2 extended 2 map[model:m outcome:passed]") // the open call has its result
	expect(upTo(4), "abc~2 present 2 map[model:m outcome:passed]")
	expect(upTo(6), "abc~2 extended 2 map[model:m outcome:passed]")
	expect(claude(typed(`"other"`)), "abc~3 added 0 map[project:shop]")
	expect(claude(typed(`"other"`)), "abc~3 present 0 map[project:shop]")
}

func TestAnExportImportsWithItsHashesOrNotAtAll(t *testing.T) {
	from := logtest.Open(t)
	id := must(importText(t, from, chat)).ID
	var out bytes.Buffer
	if err := transcript.Export(&out, id, from.Read(t.Context(), id, 0)); err != nil {
		t.Fatal(err)
	}
	export, to := out.String(), logtest.Open(t)
	lines := strings.SplitAfter(export, "\n")
	for name, text := range map[string]string{
		"altered": strings.Replace(export, "Done.", "Dune.", 1), "cut short": export[:len(export)-9],
		"a line dropped": strings.Join(slices.Delete(slices.Clone(lines), 3, 4), ""),
	} {
		if _, err := importText(t, to, text); !errors.Is(err, eventlog.ErrDamaged) || must(to.Head(t.Context(), id)).Seq != 0 {
			t.Errorf("%s: got %v, or part of it was stored", name, err)
		}
	}
	must(importText(t, to, export))
	if must(to.Head(t.Context(), id)) != must(from.Head(t.Context(), id)) {
		t.Error("the copy has another head")
	}
}
