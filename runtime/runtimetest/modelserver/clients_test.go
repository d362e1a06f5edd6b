package modelserver_test

import (
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// These tests hold a conversation as each SDK's own users do: with typed parameters, and with no stream.

func callingThenAnswering(t *testing.T) string {
	call := runtime.Reply{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: "hm"}}, {Call: &eventlog.ToolCall{Tool: "ls", Args: `{"a":1}`}}}}
	return modelserver.Start(t, modelserver.Replies(call, runtimetest.Say("Done."))).URL
}

func TestAnthropicsSDKHoldsAConversation(t *testing.T) {
	client := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(), anthropicoption.WithBaseURL(callingThenAnswering(t)), anthropicoption.WithAPIKey("made-up"))
	var params anthropic.MessageNewParams
	err := params.UnmarshalJSON([]byte(`{"model":"claude-sonnet-4-6","max_tokens":2000,"stop_sequences":["END"],"metadata":{"user_id":"u"},
		"tool_choice":{"type":"auto"},"thinking":{"type":"adaptive"},"tools":[{"name":"ls","input_schema":{"type":"object"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	params.WorkspaceID = anthropic.String("sent-as-a-header")
	params.Messages = []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))}
	first, err := client.Messages.New(t.Context(), params)
	if err != nil || len(first.Content) != 2 || string(first.Content[1].Input) != `{"a":1}` || first.StopReason != "tool_use" {
		t.Fatalf("got %+v, %v", first, err)
	}
	params.Messages = append(params.Messages, first.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(first.Content[1].ID, "a.txt", false)))
	if second, err := client.Messages.New(t.Context(), params); err != nil || second.Content[0].Text != "Done." {
		t.Fatalf("got %+v, %v", second, err)
	}
}

func openAIClient(t *testing.T) openai.Client {
	return openai.NewClient(openaioption.WithBaseURL(callingThenAnswering(t)+"/v1"), openaioption.WithAPIKey("made-up"))
}

func TestOpenAIsSDKHoldsAChat(t *testing.T) {
	client := openAIClient(t)
	params := openai.ChatCompletionNewParams{
		Model: "gpt-4o", Temperature: openai.Float(0), Seed: openai.Int(1), Metadata: map[string]string{"team": "a"}, PromptCacheKey: openai.String("k"),
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "ls"})},
		Messages: []openai.ChatCompletionMessageParamUnion{openai.DeveloperMessage("Be brief."), openai.UserMessage("hi")},
	}
	first, err := client.Chat.Completions.New(t.Context(), params)
	if err != nil || first.Choices[0].FinishReason != "tool_calls" || first.Choices[0].Message.ToolCalls[0].Function.Arguments != `{"a":1}` {
		t.Fatalf("got %+v, %v", first, err)
	}
	said := first.Choices[0].Message
	params.Messages = append(params.Messages, said.ToParam(), openai.ToolMessage("a.txt", said.ToolCalls[0].ID))
	if second, err := client.Chat.Completions.New(t.Context(), params); err != nil || second.Choices[0].Message.Content != "Done." {
		t.Fatalf("got %+v, %v", second, err)
	}
}

func TestOpenAIsSDKGoesOnFromAStoredResponse(t *testing.T) {
	client := openAIClient(t)
	params := responses.ResponseNewParams{Model: "gpt-4o", TopP: openai.Float(0.5), Metadata: map[string]string{"team": "a"}}
	params.Input.OfString = openai.String("hi")
	first, err := client.Responses.New(t.Context(), params)
	if err != nil || len(first.Output) != 2 || first.Output[1].Name != "ls" {
		t.Fatalf("got %+v, %v", first, err)
	}
	result := responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(first.Output[1].CallID)}
	result.Output.OfString = openai.String("a.txt")
	params.PreviousResponseID = openai.String(first.ID)
	params.Input = responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{{OfFunctionCallOutput: &result}}}
	if second, err := client.Responses.New(t.Context(), params); err != nil || second.OutputText() != "Done." {
		t.Fatalf("got %+v, %v", second, err)
	}
}

func TestAnAnswerCanGiveItsOwnIDsAndModel(t *testing.T) {
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: runtimetest.Call("ls", "{}"), ID: "a_7", Model: "gpt-4o-2024-08-06"}
	})
	client := openai.NewClient(openaioption.WithBaseURL(server.URL+"/v1"), openaioption.WithAPIKey("made-up"))
	params := responses.ResponseNewParams{Model: "gpt-4o"}
	params.Input.OfString = openai.String("hi")
	for _, want := range [][2]string{{"resp_a_7_1", "call_a_7_1_0"}, {"resp_a_7_2", "call_a_7_2_0"}} {
		got, err := client.Responses.New(t.Context(), params)
		if err != nil || [2]string{got.ID, got.Output[0].CallID} != want || got.Model != "gpt-4o-2024-08-06" {
			t.Fatalf("got %+v and the error %v, want the ids %v", got, err, want)
		}
		params.PreviousResponseID = openai.String(got.ID)
	}
}
