package transcript_test

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/agentlog/agentlog/replay/transcript"
)

// savedSamples are those that must give the very same events however they are saved.
func savedSamples() map[string]sample {
	joined := pairSamples()
	maps.Copy(joined, geminiSamples)
	maps.Copy(joined, rowSamples)
	return joined
}

// respell writes each of a text's values again, indented, with the keys of every object in the order that sort gives.
func respell(text string, sort func([]string)) string {
	var write func(v any) string
	write = func(v any) string {
		var members []string
		switch v := v.(type) {
		case map[string]any:
			names := slices.Sorted(maps.Keys(v))
			sort(names)
			for _, name := range names {
				members = append(members, write(name)+" : "+write(v[name]))
			}
			return "{\n\t" + strings.Join(members, ",\n\t") + "\n}"
		case []any:
			for _, element := range v {
				members = append(members, write(element))
			}
			return "[\n\t" + strings.Join(members, ",\n\t") + "\n]"
		}
		return string(must(json.Marshal(v)))
	}
	var values []string
	dec := json.NewDecoder(strings.NewReader(text))
	for dec.UseNumber(); dec.More(); {
		var v any
		values = append(values, write(*must(&v, dec.Decode(&v))))
	}
	return jsonLines(values...)
}

func TestSessionsAreTheSameHoweverTheirFileWasSaved(t *testing.T) {
	for name, sample := range savedSamples() {
		want := must(transcript.Parse([]byte(sample.text))).Sessions
		crlf := strings.ReplaceAll(sample.text, "\n", "\r\n")
		for way, text := range map[string]string{
			"a byte order mark": "\uFEFF" + sample.text, "crlf": crlf,
			"utf-16le":      must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
			"utf-16be":      must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sample.text)),
			"sorted keys":   respell(sample.text, slices.Sort),
			"reversed keys": respell(sample.text, slices.Reverse),
		} {
			if file, err := transcript.Parse([]byte(text)); err != nil || len(file.Warnings) > 0 || !reflect.DeepEqual(file.Sessions, want) {
				t.Errorf("%s, with %s: read differently (%v)", name, way, err)
			}
		}
	}
}

func TestMessagesInAFormThatCannotBeReadAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"messages":[{"role":"user","parts":[{"type":"text","text":"a"}]}]}`:        `at /messages/0: a message has its content under "parts"`,
		`{"messages":[{"role":"user","text":"a"}]}`:                                  `its content under "text"`,
		`{"messages":[{"role":"user","body":"a"}]}`:                                  "roles but no content",
		`{"messages":[{"role":"user","content":[{"text":"a"}]}]}`:                    "parts with no type",
		`[{"role":"assistant","content":"a","toolInvocations":[{"toolName":"rm"}]}]`: `line 1: a message has its calls under "toolInvocations"`,
		`[{"role":"assistant","content":"","tool_calls":"[{'id': 'c'}]"}]`:           "at /tool_calls: the text here is not JSON",
		`{"contents":[{"role":"robot","parts":[]}]}`:                                 `at /contents/0: a Gemini message has the unknown role "robot"`,
		jsonLines(geminiHeader, geminiText("1", "robot", "a")):                       `line 2: a message has the unknown type "robot"`,
		jsonLines(geminiHeader, geminiReply("1", "", "{}")):                          "line 2: a tool call has no name",
		`{"traj":[],"simulations":[]}`:                                               "the marks of two formats, tau-bench and tau2-bench",
		"{\"request\":{\"messages\":[\n" + `{"role":"robot"}]},"response":null}`:     `line 2: at /messages/0: a message has the unknown role`,
	} {
		if _, err := transcript.Parse([]byte(text)); err == nil || errors.Is(err, transcript.ErrNotTranscript) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.90q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestFilesThatResembleAFormatAreNotTranscripts(t *testing.T) {
	for _, text := range []string{
		`[{"sessionId":"g1","messageId":0,"type":"user","message":"hi"}]`, `{"contents":["a.txt"]}`, `{"object":"list","data":[{"id":"m","object":"model"}]}`,
		`{"request":{"url":"/"},"response":{"status":200}}`, `{"request":{"model":"text-embedding-3","input":"a"},"response":{}}`, `{"history":["ls"]}`,
		`{"request":{"contents":"a file's"},"response":{}}`, `{"role":"wheel","parts":["rim"]}`,
	} {
		if _, err := transcript.Parse([]byte(text)); !errors.Is(err, transcript.ErrNotTranscript) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestAGeminiToolGetsAJSONSchema(t *testing.T) {
	s := fold(must(transcript.Parse([]byte(`{"model":"gemini-x","contents":"q","config":{"tools":[{"function_declarations":[{"name":"get","parameters":
		{"type":"OBJECT","any_of":null,"properties":{"user_ids":{"type":"ARRAY","max_items":"2","items":{"type":"STRING","nullable":true}}}}}]}]}}`))).Sessions[0])
	const want = `{"properties":{"user_ids":{"items":{"nullable":true,"type":["string","null"]},"maxItems":2,"type":"array"}},"type":"object"}`
	if tool, _ := folded(s).Tool("get"); tool.Schema != want {
		t.Errorf("got %s", tool.Schema)
	}
}

func TestMessagesWithCallsAndNoRolesAreInAnUnknownFormat(t *testing.T) {
	if _, err := transcript.Parse([]byte(`{"messages":[{"type":"ai","content":"","tool_calls":[{"name":"rm"}]}]}`)); !errors.Is(err, transcript.ErrUnknownFormat) {
		t.Errorf("got %v", err)
	}
}
