package realservers

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// counting is a task whose reply has more than the few tokens that a test allows it.
const counting = "Go on counting up to 500: 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,"

func TestAReplyIsStreamedAndKnownToBeCutAtItsLimit(t *testing.T) {
	eachServer(t, config{window: 1024}, func(t *testing.T, s *server) {
		eachAPI(t, func(t *testing.T, a api) {
			var deltas []string
			reply, err := s.model(a, 4).Reply(t.Context(), asking(counting), func(d runtime.Delta) { deltas = append(deltas, d.Text) })
			if err != nil || reply.Usage == nil {
				t.Fatalf("got %+v and the error %v", reply, err)
			}
			if len(deltas) < 2 || strings.Join(deltas, "") != reply.Content.Text() {
				t.Errorf("the deltas %q are not the pieces of %q", deltas, reply.Content.Text())
			}
			if reply.Finish != eventlog.FinishLength || reply.Usage.Output != 4 {
				t.Errorf("got the finish %q after %d tokens, want it cut off after 4", reply.Finish, reply.Usage.Output)
			}
		})
	})
}

var tokenCounters = regexp.MustCompile(`(?s)\nllamacpp:prompt_tokens_total (\d+)\n.*\nllamacpp:tokens_predicted_total (\d+)\n`)

// workDone is how many tokens llama.cpp has read, those from its cache aside, and how many it has written.
func workDone(t *testing.T, s *server) (read, written int64) {
	counts := tokenCounters.FindStringSubmatch(string(must(s.fetch(t.Context(), http.MethodGet, "/metrics", nil))))
	return must(strconv.ParseInt(counts[1], 10, 64)), must(strconv.ParseInt(counts[2], 10, 64))
}

func TestUsageIsWhatLlamaCppCounts(t *testing.T) {
	needServers(t)
	t.Parallel()
	s := startLlamaCpp(t, config{window: 1024})
	eachAPI(t, func(t *testing.T, a api) {
		text := string(a) + filler(40)
		prompt := query[struct{ Prompt string }](t, s, "/apply-template", fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}]}`, text))
		tokens := query[struct{ Tokens []int }](t, s, "/tokenize", fmt.Sprintf(`{"content": %q}`, prompt.Prompt))
		for _, cached := range []bool{false, true} {
			readBefore, writtenBefore := workDone(t, s)
			got := *ask(t, s.model(a, 4), asking(text)).Usage
			read, written := workDone(t, s)
			input := int64(len(tokens.Tokens))
			want := eventlog.Usage{Input: input, Output: written - writtenBefore, CacheRead: input - (read - readBefore)}
			if got != want || cached != (got.CacheRead > 40) {
				t.Errorf("got %+v, want %+v; the text should be cached: %t", got, want, cached)
			}
		}
	})
}

// Ollama has a cache too, but tells no API of it.
func TestUsageIsWhatOllamaCounts(t *testing.T) {
	needServers(t)
	t.Parallel()
	s := startOllama(t, config{window: 1024})
	own := query[struct {
		Input  int64 `json:"prompt_eval_count"`
		Output int64 `json:"eval_count"`
	}](t, s, "/api/chat", fmt.Sprintf(
		`{"model": %q, "stream": false, "options": {"num_predict": 4}, "messages": [{"role": "user", "content": %q}]}`, modelName, counting))
	eachAPI(t, func(t *testing.T, a api) {
		if got, want := *ask(t, s.model(a, 4), asking(counting)).Usage, (eventlog.Usage{Input: own.Input, Output: own.Output}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestACallIsRunAndItsResultGoesBack(t *testing.T) {
	eachServer(t, config{window: 1024}, func(t *testing.T, s *server) {
		eachAPI(t, func(t *testing.T, a api) {
			model := s.model(a, 48)
			run := newSession(t, runtime.Agent{
				Model: model, Prompt: painting.drill(), Tools: []runtime.Tool{paintTool(painting.result)},
				Policy: policy.MustParse("default: allow\nbudget: {turns: 2}"),
			})
			result := run.send(painting.task)
			returned := recorded[*eventlog.ToolReturned](t, run.log)
			if result.Status != projector.StatusCompleted || result.Turns != 2 || len(returned) != 1 || returned[0].Outcome != eventlog.OutcomeOK {
				t.Fatalf("got %+v, after the results %+v", result, returned)
			}
			replies := recorded[*eventlog.ModelReplied](t, run.log)
			var args paintArgs
			if call := replies[0].Content.Calls()[0]; json.Unmarshal([]byte(call.Args), &args) != nil || args.Color != "red" || call.ProviderID == "" {
				t.Errorf("got the call %+v", call)
			}

			// The server has put the call and its result into the prompt if that grows with each of them, token for token.
			request := must(projector.RequestAt("s", eventlog.Events(run.log.Read(t.Context(), "s", 0)), 2))
			request.Messages[1].Content[0].Call.Args = `{"color": "red` + filler(10) + `"}`
			request.Messages[2].Content[0].Result.Content = eventlog.Text(painting.result + filler(30))
			if grown := ask(t, s.model(a, 1), request).Usage.Input - replies[1].Usage.Input; grown != 40 {
				t.Errorf("40 more tokens in the call and its result made the prompt %d longer", grown)
			}
		})
	})
}

func TestACallThatIsCutOffIsLeftOut(t *testing.T) {
	eachServer(t, config{window: 1024}, func(t *testing.T, s *server) {
		request := asking(painting.task)
		request.Prompt, request.Tools = painting.drill(), []eventlog.ToolDef{paintTool("").Def()}
		eachAPI(t, func(t *testing.T, a api) {
			for _, limit := range []int{12, 20} { // after the tool's name, and inside the argument's value
				if reply := ask(t, s.model(a, limit), request); reply.Finish != eventlog.FinishLength || len(reply.Content.Calls()) > 0 {
					t.Errorf("with %d tokens, got the finish %q and %s", limit, reply.Finish, must(json.Marshal(reply.Content)))
				}
			}
		})
	})
}
