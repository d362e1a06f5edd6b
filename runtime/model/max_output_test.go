package model_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// sentLimits reads a request's limit on output, under any API's name for it, and its thinking budget.
func sentLimits(t *testing.T, request modelserver.Request) (output, thinking int) {
	var body struct {
		MaxTokens int `json:"max_tokens"`
		MaxOutput int `json:"max_output_tokens"`
		Thinking  struct {
			Budget int `json:"budget_tokens"`
		} `json:"thinking"`
	}
	if err := json.Unmarshal([]byte(request.Body), &body); err != nil {
		t.Error(err)
	}
	return body.MaxTokens + body.MaxOutput, body.Thinking.Budget
}

func limitedTo(tokens int) runtime.Request {
	request := hello()
	request.MaxOutput = tokens
	return request
}

func TestARequestsLimitIsSentOnlyWhereItIsTheLowerOne(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, c := range []struct {
			name                         string
			own, limit, claude, ofOpenAI int
		}{
			{"m", 0, 0, 32_000, 0},
			{"m", 0, 3000, 3000, 3000},
			{"m", 0, 1, 1, 16},
			{"m", 0, 50_000, 32_000, 50_000},
			{"m", 0, 500_000, 32_000, 0},
			{"gpt-4o-mini", 0, 20_000, 20_000, 0},
			{"m", 2000, 3000, 2000, 2000},
			{"m", 2000, 500, 500, 500},
		} {
			server := modelserver.Start(t, modelserver.Replies(runtimetest.Say("ok")))
			model := a.model(setup{name: c.name, url: server.URL, maxTokens: c.own})
			if _, err := model.Reply(t.Context(), limitedTo(c.limit), nil); err != nil {
				t.Fatal(err)
			}
			want := map[api]int{messages: c.claude, chat: c.ofOpenAI, responses: c.ofOpenAI}[a]
			if got, _ := sentLimits(t, server.Requests()[0]); got != want {
				t.Errorf("%+v: the limit on the wire is %d", c, got)
			}
		}
	})
}

func TestAThinkingBudgetShrinksWithTheLimit(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for limit, want := range map[int]int{0: 10_000, 25_000: 10_000, 10_000: 5000, 2048: 1024, 2000: 0} {
			server := modelserver.Start(t, modelserver.Replies(runtimetest.Say("ok")))
			model := messages.model(setup{name: "m", url: server.URL, thinkingBudget: 10_000})
			if _, err := model.Reply(t.Context(), limitedTo(limit), nil); err != nil {
				t.Fatal(err)
			}
			if _, got := sentLimits(t, server.Requests()[0]); got != want {
				t.Errorf("under a limit of %d, the thinking budget is %d, want %d", limit, got, want)
			}
		}
	})
}

func TestALimitIsLeftOutOnlyIfTheServerFindsItTooHigh(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for refusal, want := range map[string][]int{
			"max_tokens is too large: 50000. This model supports at most 8192 completion tokens.": {50_000, 0, 0, 4000},
			"Invalid max_tokens value, the valid range of max_tokens is [1, 8192]":                {50_000, 0, 0, 4000},
			"This model's maximum context length is 8192 tokens. However, you requested 50009.":   {50_000, 0, 40_000, 0, 4000},
			"Unsupported parameter: 'max_tokens' is not supported with this model.":               {50_000, 40_000, 4000},
		} {
			server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
				if limit, _ := sentLimits(t, r); limit > 8192 {
					return modelserver.Answer{Status: http.StatusBadRequest, Body: fmt.Sprintf(`{"error":{"message":%q}}`, refusal)}
				}
				return modelserver.Answer{Reply: runtimetest.Say("ok")}
			})
			model := chat.model(setup{url: server.URL})
			for _, limit := range []int{50_000, 40_000, 4000} {
				_, err := model.Reply(t.Context(), limitedTo(limit), nil)
				if fails := limit > 8192 && !slices.Contains(want, 0); fails != (err != nil) {
					t.Errorf("%s: under a limit of %d, the error is %v", refusal, limit, err)
				}
			}
			var got []int
			for _, request := range server.Requests() {
				limit, _ := sentLimits(t, request)
				got = append(got, limit)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: the limits sent are %v, want %v", refusal, got, want)
			}
		}
	})
}

func TestAStreamThatBreaksOffTellsHowMuchOfItsCallsHadCome(t *testing.T) {
	args := `{"text":"` + strings.Repeat("lorem ipsum ", 500) + `"}`
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
			return modelserver.Answer{Reply: runtimetest.Call("write", args), Cut: true}
		})
		_, err := a.model(setup{url: server.URL}).Reply(t.Context(), hello(), nil)
		broken, ok := errors.AsType[*runtime.ModelError](err)
		if want := tokencount.Text(args); !ok || broken.CallTokens < want || broken.CallTokens > want+20 {
			t.Errorf("got %#v, want about %d tokens of calls", err, want)
		}
	})
}
