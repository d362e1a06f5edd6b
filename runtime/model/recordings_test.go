package model_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// recordings lists the recorded files.
func recordings(t *testing.T) (files []string) {
	for line := range strings.Lines(readWire(t, "SOURCES.tsv")) {
		file, _, _ := strings.Cut(line, "\t")
		files = append(files, file)
	}
	return files[1:]
}

func TestEveryRecording(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		table, err := os.ReadFile("testdata/recordings.tsv")
		must(t, err)
		rows := map[string]string{}
		for line := range strings.Lines(string(table)) {
			if file, want, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
				rows[file] = want
			}
		}
		files := recordings(t)
		if len(rows) != len(files) {
			t.Errorf("the table has %d rows for %d recordings", len(rows), len(files))
		}
		for _, file := range files {
			t.Run(file, func(t *testing.T) {
				want, ok := rows[file]
				if !ok {
					t.Fatal("the table has no row for this recording")
				}
				var got []string
				for _, e := range load(t, file) {
					reply, err := play(t, apiOf(file), e)
					got = append(got, outline(t, reply, err))
				}
				if diff := cmp.Diff(strings.Split(want, " | "), got); diff != "" {
					t.Errorf("(-want +got)\n%s", diff)
				}
			})
		}
	})
}

// play serves a recorded response, and checks that the deltas add up to the reply.
func play(t *testing.T, a api, e exchange) (runtime.Reply, error) {
	t.Helper()
	streamed, whole := map[bool]string{}, map[bool]string{}
	reply, err := a.model(setup{url: serve(t, e.ServeHTTP)}).Reply(t.Context(), hello(), func(d runtime.Delta) { streamed[d.Reasoning] += d.Text })
	for _, b := range reply.Content {
		whole[false] += b.Text
		if b.Reasoning != nil {
			whole[true] += b.Reasoning.Text
		}
	}
	if err == nil && (streamed[false] != whole[false] || streamed[true] != whole[true]) {
		t.Errorf("streamed %v, but replied %v", streamed, whole)
	}
	return reply, err
}

func canonical(value string) string {
	v := jsontext.Value(value)
	if v.Canonicalize() != nil {
		return value
	}
	return string(v)
}

// outline puts an outcome in the table's notation.
func outline(t *testing.T, reply runtime.Reply, err error) string {
	words := outlineContent(reply.Content)
	if err != nil {
		failure := modelError(t, err)
		words = append(words, "!"+string(failure.Fault))
		if failure.RetryAfter > 0 {
			words = append(words, "wait="+failure.RetryAfter.String())
		}
	}
	words = append(words, string(reply.Finish))
	if u := reply.Usage; u != nil {
		words = append(words, fmt.Sprintf("%d+%d", u.Input, u.Output), fmt.Sprint("read=", u.CacheRead), fmt.Sprint("wrote=", u.CacheWrite))
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" || strings.HasSuffix(w, "=0") }), " ")
}

func outlineContent(content eventlog.Content) (words []string) {
	var said strings.Builder
	last, run := "", 0
	for _, b := range content {
		word := "text"
		said.WriteString(b.Text)
		switch {
		case b.Call != nil:
			word = b.Call.Tool + "()"
			said.WriteString(canonical(b.Call.Args))
		case b.Reasoning != nil:
			word = "think"
			said.WriteString(b.Reasoning.Text)
		case b.Text == "":
			word = "opaque"
		}
		if b.Opaque != nil && word != "opaque" {
			word += "*"
		}
		if word == last {
			run++
			words[len(words)-1] = fmt.Sprintf("%dx%s", run, word)
		} else {
			words, last, run = append(words, word), word, 1
		}
	}
	if said.Len() > 0 {
		words = append(words, fmt.Sprintf("#%08x", crc32.ChecksumIEEE([]byte(said.String()))))
	}
	return words
}

func TestStreamCutAtEveryByte(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for _, file := range []string{
			"anthropic-messages/fantasy/TestAnthropicCommon__claude-sonnet-4__multi_tool_streaming.yaml",
			"anthropic-messages/fantasy/TestAnthropicCommon__claude-sonnet-4__multi_tool.yaml",
			"anthropic-messages/vercel-ai/anthropic-tool-no-args.chunks.txt",
			"openai-chat/fantasy/TestOpenAICommon__openai-gpt-4o__multi_tool_streaming.yaml",
			"openai-chat/llm/test_tools_streaming__test_tools_streaming_variant_a.yaml",
			"openai-responses/rig/openai__streaming_grammar__parallel_tool_calls.yaml",
		} {
			t.Run(file, func(t *testing.T) {
				body := load(t, file)[0].body
				cut := len(body)
				m := apiOf(file).reading(func() io.Reader { return strings.NewReader(body[:cut]) })
				whole, err := m.Reply(t.Context(), hello(), ignore)
				if err != nil || len(whole.Content.Calls()) == 0 {
					t.Fatalf("uncut, got %v and %v, want calls", whole, err)
				}
				for cut = range len(body) {
					reply, err := m.Reply(t.Context(), hello(), ignore)
					if err == nil && !cmp.Equal(reply.Content, whole.Content) {
						t.Fatalf("cut at %d: got part of the reply as all of it: %v", cut, reply.Content.Calls())
					}
					if err != nil && (modelError(t, err).Fault != eventlog.FaultTransient || reply.Content != nil) {
						t.Fatalf("cut at %d: got %v and %v, want a passing fault alone", cut, reply.Content, err)
					}
				}
			})
		}
	})
}

func TestNoCallOfACutStreamRunsAndTheAttemptIsLogged(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		stream, log := readWire(t, "openai-chat/vercel-ai/anthropic-fallback-tool-call.sse"), logtest.Open(t)
		var (
			cut int
			ran []string
		)
		read := func(_ context.Context, c runtime.Call, _ map[string]string) (string, error) {
			ran = append(ran, c.Args)
			return "", nil
		}
		rt, err := runtime.Open(t.Context(), log, runtime.Agent{
			Name: "a", Model: chat.reading(func() io.Reader { return strings.NewReader(stream[:cut]) }),
			Policy: policy.MustParse("default: allow\nbudget: {turns: 1}"), Tools: []runtime.Tool{runtime.Func("read_file", "", read, runtime.Stops)},
		})
		must(t, err)
		defer rt.Close()
		for cut = range len(stream) + 1 {
			ran = nil
			result, err := rt.Send(t.Context(), strconv.Itoa(cut), "go")
			must(t, err)
			s, err := projector.Load(t.Context(), log, strconv.Itoa(cut))
			must(t, err)
			whole := result.StopReason == eventlog.StopExplicit && slices.Equal(ran, []string{`{"path": "a.txt"}`})
			logged := result.StopReason == eventlog.StopModelUnavailable && ran == nil && s.Counts().ModelCalls == 1 && s.Counts().Turns == 0
			if !whole && (!logged || cut == len(stream)) {
				t.Fatalf("cut at byte %d: %+v, after running %q", cut, result, ran)
			}
		}
	})
}
