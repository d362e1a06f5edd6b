package record_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/record"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// sdkLoop is an agent on an official SDK. It answers each call with "42" until the model says something, and streams
// every turn but the first.
type sdkLoop func(ctx context.Context, client *http.Client, url string) (answer string, err error)

var sdkLoops = map[string]sdkLoop{"Messages": messagesLoop, "Chat": chatLoop, "Responses": responsesLoop}

func messagesLoop(ctx context.Context, client *http.Client, url string) (string, error) {
	sdk := anthropic.NewClient(anthropicoption.WithHTTPClient(client), anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("none"))
	params := anthropic.MessageNewParams{
		Model: "scripted", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Look it up"))},
		Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "lookup", InputSchema: anthropic.ToolInputSchemaParam{Properties: map[string]any{}}}}},
	}
	reply, err := sdk.Messages.New(ctx, params)
	for err == nil && reply.Content[0].Type == "tool_use" {
		params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(reply.Content[0].ID, "42", false)))
		events := sdk.Messages.NewStreaming(ctx, params)
		for reply = new(anthropic.Message); err == nil && events.Next(); {
			err = reply.Accumulate(events.Current())
		}
		err = errors.Join(err, events.Err(), events.Close())
	}
	if err != nil {
		return "", err
	}
	return reply.Content[0].Text, nil
}

func openAIClient(client *http.Client, url string) openai.Client {
	return openai.NewClient(openaioption.WithHTTPClient(client), openaioption.WithBaseURL(url+"/v1"), openaioption.WithAPIKey("none"))
}

func chatLoop(ctx context.Context, client *http.Client, url string) (string, error) {
	sdk := openAIClient(client, url)
	params := openai.ChatCompletionNewParams{Model: "scripted", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Look it up")}}
	reply, err := sdk.Chat.Completions.New(ctx, params)
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	for err == nil && len(reply.Choices[0].Message.ToolCalls) > 0 {
		message := reply.Choices[0].Message
		params.Messages = append(params.Messages, message.ToParam(), openai.ToolMessage("42", message.ToolCalls[0].ID))
		var whole openai.ChatCompletionAccumulator
		events := sdk.Chat.Completions.NewStreaming(ctx, params)
		for events.Next() {
			whole.AddChunk(events.Current())
		}
		reply, err = &whole.ChatCompletion, errors.Join(events.Err(), events.Close())
	}
	if err != nil {
		return "", err
	}
	return reply.Choices[0].Message.Content, nil
}

func responsesLoop(ctx context.Context, client *http.Client, url string) (string, error) {
	sdk := openAIClient(client, url)
	params := responses.ResponseNewParams{Model: "scripted", Store: openai.Bool(false)}
	input := &params.Input.OfInputItemList
	*input = append(*input, responses.ResponseInputItemParamOfMessage("Look it up", responses.EasyInputMessageRoleUser))
	reply, err := sdk.Responses.New(ctx, params)
	for err == nil && reply.Output[0].Type == "function_call" {
		call := reply.Output[0].AsFunctionCall()
		result := responses.ResponseInputItemParamOfFunctionCallOutput("42")
		result.OfFunctionCallOutput.CallID = openai.String(call.CallID)
		*input = append(*input, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.CallID, call.Name), result)
		events := sdk.Responses.NewStreaming(ctx, params)
		for events.Next() {
			reply = new(events.Current().Response)
		}
		err = errors.Join(events.Err(), events.Close())
	}
	if err != nil {
		return "", err
	}
	return reply.OutputText(), nil
}

// lookingUp is a scripted model that calls a tool twice. It is overloaded at its second request.
func lookingUp(r modelserver.Request) modelserver.Answer {
	if r.N == 2 {
		return modelserver.Answer{Status: http.StatusServiceUnavailable, Header: http.Header{"Retry-After-Ms": {"1"}}}
	}
	reply := runtimetest.Call("lookup", `{"n":1}`)
	if r.Turn == 3 {
		reply = runtimetest.Say("It is 42.")
	}
	reply.Usage = &eventlog.Usage{Input: 100, Output: 10}
	return modelserver.Answer{Reply: reply}
}

func TestAProgramOnAnOfficialSDKIsRecordedAsOneSession(t *testing.T) {
	for name, loop := range sdkLoops {
		t.Run(name, func(t *testing.T) {
			server, log := modelserver.Start(t, lookingUp), logtest.Memory()
			recorder := record.New(log, record.Config{})
			answer, err := loop(t.Context(), &http.Client{Transport: recorder}, server.URL)
			if err = errors.Join(err, recorder.Close()); err != nil || answer != "It is 42." || len(recorder.Sessions()) != 1 {
				t.Fatalf("got %q, %v, in the sessions %v", answer, err, recorder.Sessions())
			}
			state, err := projector.Load(t.Context(), log, recorder.Sessions()[0])
			if err != nil {
				t.Fatal(err)
			}
			if got := state.Summary(); got.Turns != 3 || got.ToolCalls() != 2 || got.Spend.Usage.Input != 300 || got.Spend.Usage.Output != 30 {
				t.Errorf("recorded %+v", got)
			}
		})
	}
}

type countingTransport struct {
	http.RoundTripper
	requests int
}

func (c *countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	c.requests++
	return c.RoundTripper.RoundTrip(r)
}

func TestTheSDKsDoNotRetryARefusal(t *testing.T) {
	for name, loop := range sdkLoops {
		t.Run(name, func(t *testing.T) {
			var logged strings.Builder
			server := modelserver.Start(t, lookingUp)
			recorder := record.New(logtest.Memory(), record.Config{
				Policy: policy.MustParse("default: allow\nbudget: {turns: 1}"), Logger: slog.New(slog.NewTextHandler(&logged, nil)),
			})
			sent := &countingTransport{RoundTripper: recorder}
			_, err := loop(t.Context(), &http.Client{Transport: sent}, server.URL)
			said := fmt.Sprint(err)
			if refusal, ok := errors.AsType[*openai.Error](err); ok { // Its text has only the status.
				said = refusal.Message
			}
			if !strings.Contains(said, "budget of 1 turn") || !strings.Contains(logged.String(), "budget of 1 turn") {
				t.Errorf("got %v, and logged %q", err, logged.String())
			}
			if err := recorder.Close(); err != nil || sent.requests != 2 || len(server.Requests()) != 1 {
				t.Errorf("the SDK sent %d requests, and the server got %d; %v", sent.requests, len(server.Requests()), err)
			}
		})
	}
}
