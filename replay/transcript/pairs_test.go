package transcript_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/transcript"
)

// api spells one provider's messages, requests and responses. Each response uses 10 tokens and 1.
type api struct {
	format                    string
	user, reply, call, result string // with a verb for the text, or for the call's id
	request                   string // with a verb for the messages
	response                  string // with a verb for the reply
}

var apis = []api{
	{
		"openai-chat", `{"role":"user","content":%q}`, `{"role":"assistant","content":%q}`,
		`{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":"get","arguments":"{}"}}]}`, `{"role":"tool","tool_call_id":%q,"content":"one"}`,
		`{"model":"m","messages":[%s]}`, `{"choices":[{"message":%s}],"usage":{"prompt_tokens":10,"completion_tokens":1}}`,
	},
	{
		"anthropic-messages", `{"role":"user","content":%q}`, `{"role":"assistant","stop_reason":null,"content":[{"type":"text","text":%q}]}`,
		`{"role":"assistant","stop_reason":null,"content":[{"type":"tool_use","id":%q,"name":"get","input":{}}]}`,
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":"one"}]}`,
		`{"model":"m","messages":[%s]}`, `{"usage":{"input_tokens":10,"output_tokens":1},%s`,
	},
	{
		"openai-responses", `{"role":"user","content":%q}`, `{"type":"message","role":"assistant","content":%q}`,
		`{"type":"function_call","call_id":%q,"name":"get","arguments":"{}"}`, `{"type":"function_call_output","call_id":%q,"output":"one"}`,
		`{"model":"m","input":[%s]}`, `{"output":[%s],"usage":{"input_tokens":10,"output_tokens":1}}`,
	},
	{
		"gemini-contents", `{"role":"user","parts":[{"text":%q}]}`, `{"role":"model","parts":[{"text":%q}]}`,
		`{"role":"model","parts":[{"functionCall":{"id":%q,"name":"get"}}]}`, `{"role":"user","parts":[{"functionResponse":{"id":%q,"name":"get","response":{"output":"one"}}}]}`,
		`{"model":"m","contents":[%s]}`, `{"candidates":[{"content":%s}],"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":1}}`,
	},
}

// layout writes a request and its response into a file.
type layout func(request, response string) string

func within(request, response string) string {
	return request[:len(request)-1] + `,"response":` + response + "}"
}

var layouts = map[string]layout{
	"within": within,
	"side by side": func(request, response string) string {
		return `{"request":` + request + `,"response":` + response + `}`
	},
	"line by line": func(request, response string) string { return request + "\n" + response },
	"bodies in text": func(request, response string) string {
		return fmt.Sprintf(`{"request":{"url":"/v1","body":%q},"response":{"status":200,"body":%q}}`, request, response)
	},
}

// pair takes the last of the messages for the reply.
func (a api) pair(write layout, messages ...string) string {
	last := len(messages) - 1
	response := strings.Replace(fmt.Sprintf(a.response, messages[last]), `},{"role"`, `},"role"`, 1) // Anthropic's response is its message.
	return write(fmt.Sprintf(a.request, strings.Join(messages[:last], ",")), response)
}

// pairs is a conversation of three calls to the model.
func (a api) pairs(write layout, question, callID string) []string {
	m := []string{
		fmt.Sprintf(a.user, question), fmt.Sprintf(a.call, callID), fmt.Sprintf(a.result, callID),
		fmt.Sprintf(a.reply, "ok"), fmt.Sprintf(a.user, "more "+callID), fmt.Sprintf(a.reply, "bye"),
	}
	return []string{a.pair(write, m[:2]...), a.pair(write, m[:4]...), a.pair(write, m...)}
}

func (a api) outline(question, callID string) []string {
	return []string{
		a.format + " map[model:m] prompt= turns=3 usage=" + usageOf(30, 3, 0, 0) + " last=more " + callID,
		"user: " + question, "assistant: get{}", "tool: ok(one)", "assistant: ok", "user: more " + callID, "assistant: bye",
	}
}

func TestInterleavedPairsAreJoinedIntoTheirConversations(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 8))
	for _, a := range apis {
		for name, write := range layouts {
			// The first two differ at first only in the id of their call.
			talks := [][2]string{{"a", "c1"}, {"a", "c2"}, {"b", "c1"}}
			order := []int{0, 0, 0, 1, 1, 1, 2, 2, 2}
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			var lines, want []string
			written := map[int]int{}
			for _, i := range order {
				if written[i] == 0 {
					want = append(want, a.outline(talks[i][0], talks[i][1])...)
				}
				lines = append(lines, a.pairs(write, talks[i][0], talks[i][1])[written[i]])
				written[i]++
			}
			if got := outline(jsonLines(lines...)); !slices.Equal(got, want) {
				t.Errorf("%s, %s, in the order %v:\n got %q\nwant %q", a.format, name, order, got, want)
			}
		}
	}
}

func TestAFileOfPairsThatGrowsExtendsItsSession(t *testing.T) {
	log, pairs := logtest.Open(t), apis[0].pairs(within, "a", "c")
	first, second := must(importText(t, log, jsonLines(pairs[:2]...))), must(importText(t, log, jsonLines(pairs...)))
	if second.ID != first.ID || second.Change != transcript.Extended {
		t.Errorf("got %v after %v", second, first)
	}
}

func pairSamples() map[string]sample {
	chat, pairs := apis[0], apis[0].pairs(within, "a", "c")
	head := func(turns int64, last string) string {
		return fmt.Sprintf("openai-chat map[model:m] prompt= turns=%d usage=%s last=%s", turns, usageOf(10*turns, turns, 0, 0), last)
	}
	second, _, _ := strings.Cut(pairs[1], `,"response"`)
	previous := func(id, follows, input, output string) string {
		return fmt.Sprintf(`{"request":{"model":"m","previous_response_id":%s,"input":[%s]},`+
			`"response":{"id":%q,"output":[%s],"usage":{"input_tokens":10,"output_tokens":1}}}`, follows, input, id, output)
	}
	return map[string]sample{
		"pairs":                        {jsonLines(pairs...), chat.outline("a", "c")},
		"pairs of gemini":              {jsonLines(apis[3].pairs(layouts["line by line"], "a", "c")...), apis[3].outline("a", "c")},
		"pairs, with one that failed":  {jsonLines(pairs[0], second+`,"response":{"error":{"message":"busy"}}}`, pairs[1], pairs[2]), chat.outline("a", "c")},
		"pairs, with a result clipped": {jsonLines(pairs[0], pairs[1], strings.Replace(pairs[2], `"one"`, `"[cleared]"`, 1)), chat.outline("a", "c")},
		"pairs that branch": {jsonLines(pairs[0], pairs[1], strings.Replace(pairs[1], `"ok"`, `"no"`, 1)), []string{
			head(2, "a"), "user: a", "assistant: get{}", "tool: ok(one)", "assistant: ok",
			head(1, "a"), "user: a", "assistant: get {}", "user: one", "assistant: no",
		}},
		"pairs of different trials": {jsonLines(`{"trial":1,`+pairs[0][1:], `{"trial":2,`+pairs[1][1:]), []string{
			strings.Replace(head(1, "a"), "m]", "m trial:1]", 1), "user: a", "assistant: get{}", "tool: unknown(The transcript has n)",
			"openai-chat map[model:m trial:2] prompt= turns=2 usage=" + usageOf(10, 1, 0, 0) + " last=a", "user: a", "assistant: get{}", "tool: ok(one)", "assistant: ok",
		}},
		"equal lines of a data set, with text or nothing for a response": {jsonLines(slices.Repeat([]string{
			within(fmt.Sprintf(chat.request, fmt.Sprintf(chat.user, "a")), `"b"`), within(fmt.Sprintf(chat.request, fmt.Sprintf(chat.user, "a")), `null`),
		}, 2)...), slices.Repeat([]string{"openai-chat map[model:m] prompt= turns=0 usage=<nil> last=a", "user: a"}, 4)},
		"pairs that name their previous responses": {jsonLines(
			previous("r1", "null", listedText("user", "a"), listedCall),
			`{"model":"m","previous_response_id":"r1","input":[`+listedResult+`],"response":{"error":{"message":"busy"}}}`,
			previous("r2", `"r1"`, listedResult, listedText("assistant", "ok")),
			previous("r3", `"r2"`, listedText("user", "more c"), listedText("assistant", "bye")),
		), apis[2].outline("a", "c")},
	}
}

// BenchmarkPairs shows that the time for each pair does not grow with their number, even if all begin alike.
func BenchmarkPairs(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		var rounds [3][]string
		for i := range n {
			for round, pair := range apis[0].pairs(within, "a", fmt.Sprint(i)) {
				rounds[round] = append(rounds[round], pair)
			}
		}
		text := []byte(jsonLines(slices.Concat(rounds[:]...)...))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if got := len(must(transcript.Parse(text)).Sessions); got != n {
					b.Fatalf("got %d sessions", got)
				}
			}
		})
	}
}
