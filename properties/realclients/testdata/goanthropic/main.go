// Command goanthropic is a shop assistant on Anthropic's Go SDK. It streams the Messages API.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
)

const maxTurns = 10

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: goanthropic GOAL")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, goal string) error {
	client := anthropic.NewClient()
	params := anthropic.MessageNewParams{
		Model:     "claude-sonnet-4-6",
		MaxTokens: 1024,
		System:    []anthropic.TextBlockParam{{Text: "You run a shop."}},
		Messages:  []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(goal))},
		Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
			Name:        "stock",
			Description: anthropic.String("Says how many of an item are in stock."),
			InputSchema: anthropic.ToolInputSchemaParam{Properties: map[string]any{"item": map[string]string{"type": "string"}}},
		}}},
	}
	for range maxTurns {
		reply, err := ask(ctx, &client, params)
		if err != nil {
			return err
		}
		var results []anthropic.ContentBlockParamUnion
		var text strings.Builder
		for _, block := range reply.Content {
			if text.WriteString(block.Text); block.Type != "tool_use" {
				continue
			}
			var args struct {
				Item string `json:"item"`
			}
			if err := json.Unmarshal(block.Input, &args); err != nil {
				return err
			}
			results = append(results, anthropic.NewToolResultBlock(block.ID, fmt.Sprintf("%d %s in stock", len(args.Item), args.Item), false))
		}
		if len(results) == 0 {
			fmt.Println(text.String())
			return nil
		}
		params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(results...))
	}
	return errors.New("the model did not finish")
}

func ask(ctx context.Context, client *anthropic.Client, params anthropic.MessageNewParams) (reply anthropic.Message, err error) {
	stream := client.Messages.NewStreaming(ctx, params)
	defer stream.Close()
	for stream.Next() {
		if err := reply.Accumulate(stream.Current()); err != nil {
			return reply, err
		}
	}
	return reply, stream.Err()
}
