// Command goopenai is a shop assistant on OpenAI's Go SDK. It streams Chat Completions.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/openai/openai-go/v3"
)

const maxTurns = 10

func main() {
	model := flag.String("model", "gpt-4o", "the model's name")
	prompt := flag.String("prompt", "You run a shop.", "the system prompt")
	flag.Parse()
	if err := run(context.Background(), *model, *prompt, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model, prompt, goal string) error {
	client := openai.NewClient()
	params := openai.ChatCompletionNewParams{
		Model:               model,
		MaxCompletionTokens: openai.Int(100),
		Messages:            []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(prompt), openai.UserMessage(goal)},
		StreamOptions:       openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
		Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name:        "stock",
			Description: openai.String("Says how many of an item are in stock."),
			Parameters:  openai.FunctionParameters{"type": "object", "properties": map[string]any{"item": map[string]string{"type": "string"}}},
		})},
	}
	for range maxTurns {
		reply, err := ask(ctx, &client, params)
		if err != nil {
			return err
		}
		if len(reply.ToolCalls) == 0 {
			fmt.Println(reply.Content)
			return nil
		}
		params.Messages = append(params.Messages, reply.ToParam())
		for _, call := range reply.ToolCalls {
			var args struct {
				Item string `json:"item"`
			}
			if err := json.Unmarshal([]byte(call.Function.Arguments), &args); err != nil {
				return err
			}
			params.Messages = append(params.Messages, openai.ToolMessage(fmt.Sprintf("%d %s in stock", len(args.Item), args.Item), call.ID))
		}
	}
	return errors.New("the model did not finish")
}

func ask(ctx context.Context, client *openai.Client, params openai.ChatCompletionNewParams) (openai.ChatCompletionMessage, error) {
	stream := client.Chat.Completions.NewStreaming(ctx, params)
	defer stream.Close()
	var reply openai.ChatCompletionAccumulator
	for stream.Next() {
		reply.AddChunk(stream.Current())
	}
	if err := stream.Err(); err != nil {
		return openai.ChatCompletionMessage{}, err
	}
	if len(reply.Choices) == 0 {
		return openai.ChatCompletionMessage{}, errors.New("the reply is empty")
	}
	return reply.Choices[0].Message, nil
}
