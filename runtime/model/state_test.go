package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// thinker reasons twice and calls a tool in every turn.
func thinker(r modelserver.Request) modelserver.Answer {
	redacted := eventlog.Block{Reasoning: &eventlog.Reasoning{Redacted: true}}
	return modelserver.Answer{Reply: saying(thought(fmt.Sprint("private-", r.Turn)), redacted, text("On it."), call("", "", "f", `{"a": 1}`))}
}

func TestRequestsOnlyGrow(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, thinker)
		request := hello()
		request.Prompt, request.Tools = "Be good.", []eventlog.ToolDef{{Name: "f"}, {Name: "g"}}
		before := ""
		for range 4 {
			turn(t, a.model(setup{url: server.URL}), &request)
			slices.Reverse(request.Tools)
			body := strings.ReplaceAll(lastBody(server), `,"cache_control":{"type":"ephemeral"}`, "")
			if !strings.HasPrefix(body, strings.TrimSuffix(before, "]}")) {
				t.Fatalf("%s\ndoes not go on from\n%s", body, before)
			}
			before = body
		}
		wantIn(t, before, "private-1", "private-2", "private-3")
		if n := strings.Count(lastBody(server), "cache_control"); a == messages && n != 3 {
			t.Errorf("got %d cache breakpoints, want 3", n)
		}
	})
}

func TestStateGoesBackToItsProviderAlone(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for _, from := range apis {
			for _, to := range apis {
				t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
					server := modelserver.Start(t, thinker)
					request := hello()
					first := turn(t, from.model(setup{name: "scripted-gemini-3", url: server.URL}), &request)
					turn(t, to.model(setup{name: "scripted-gemini-3", url: server.URL}), &request)
					state := map[api][]string{messages: {first.Content[0].Opaque.Data}, chat: {"reasoning_content"}, responses: {"enc.", "commentary"}}[from]
					if from == to {
						wantIn(t, lastBody(server), append(state, "private-1")...)
						wantNotIn(t, lastBody(server), "skip_thought_signature_validator")
					} else {
						wantNotIn(t, lastBody(server), append(state, "private-1")...)
					}
					turn(t, from.model(setup{name: "scripted-gemini-3", url: server.URL}), &request)
				})
			}
		}
	})
}

func TestReasoningThatLostItsState(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, thinker)
		m, request := a.model(setup{name: "scripted-deepseek", url: server.URL}), hello()
		turn(t, m, &request)
		turn(t, m, &request).Content[0].Opaque = nil
		turn(t, m, &request)
		turn(t, m, &request)
		wantIn(t, lastBody(server), "private-1", "private-3")
		wantNotIn(t, lastBody(server), "private-2")
	})
}

func TestStaleThinkingIsLeftOut(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := modelserver.Start(t, thinker)
		m, request := messages.model(setup{name: "scripted", url: server.URL, thinkingBudget: 40_000}), hello()
		turn(t, m, &request)
		wantIn(t, lastBody(server), `"budget_tokens":40000`)

		request.Prompt = "Another prompt."
		_, err := m.Reply(t.Context(), request, ignore)
		wantIn(t, modelError(t, err).Error(), "invalid signature")

		request.Stale = len(request.Messages)
		turn(t, m, &request)
		wantNotIn(t, lastBody(server), "budget_tokens") // the turn under way no longer begins with thinking
		request.Messages = append(request.Messages, assistant(text("Done.")), user("And now?"))
		turn(t, m, &request)
		wantNotIn(t, lastBody(server), "private-1")
		wantIn(t, lastBody(server), "private-2", "budget_tokens")
	})
}

func TestAPausedReplyGoesOn(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		own := func(data string) eventlog.Block {
			return eventlog.Block{Opaque: &eventlog.Opaque{Provider: "anthropic", Data: data}}
		}
		search := own(`{"type":"server_tool_use","id":"srvtoolu_1","name":"web_search","input":{"q":"\u00e9"}}`)
		found := own(`{"type":"web_search_tool_result","tool_use_id":"srvtoolu_1","content":[]}`)
		server := modelserver.Start(t, modelserver.Replies(
			runtime.Reply{Content: eventlog.Content{thought("hm"), search, text("Searching. ")}, Finish: eventlog.FinishPaused},
			saying(found, thought("aha"), call("", "", "f", "{}")),
			saying(text("Done.")),
		))
		m, request := messages.model(setup{url: server.URL}), hello()
		if reply := turn(t, m, &request); reply.Finish != eventlog.FinishPaused {
			t.Fatalf("the finish is %q", reply.Finish)
		}
		interrupted := asking(append(slices.Clone(request.Messages), user("Never mind."))...)
		turn(t, m, &request)
		wantIn(t, turn(t, m, &request).Content.Text(), "Done.")
		wantIn(t, lastBody(server), search.Opaque.Data, found.Opaque.Data, "aha")

		turn(t, m, &interrupted)
		wantNotIn(t, lastBody(server), "srvtoolu_1")
	})
}

func TestPlainReasoningGoesBackOverResponses(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		const reasoning = `{"type":"reasoning","id":"rs_1","summary":[],"content":[{"type":"reasoning_text","text":"hm"}]}`
		scripted := exchange{body: `{"status":"completed","output":[` + reasoning + `,{"type":"function_call","call_id":"a","name":"f"}]}`}
		request := hello()
		turn(t, responses.model(setup{url: serve(t, scripted.ServeHTTP)}), &request)
		wantIn(t, sent(t, responses, request, scripted), reasoning)
	})
}
