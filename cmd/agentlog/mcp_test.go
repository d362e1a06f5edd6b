//go:build unix

package main_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestAnMCPServersInstructionsAreInThePromptOnce(t *testing.T) {
	shop := sdk.NewServer(&sdk.Implementation{Name: "shop"}, &sdk.ServerOptions{Instructions: "Order in grams."})
	sdk.AddTool(shop, &sdk.Tool{Name: "order"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, struct{}, error) {
		return nil, struct{}{}, nil
	})
	served := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shop }, nil))
	t.Cleanup(served.Close)

	for setting, want := range map[string]int{"": 1, ", no_instructions: true": 0} {
		t.Run(setting, func(t *testing.T) {
			u := newUser(t)
			u.write("agent.yaml", "prompt: Buy tea.\nmcp: [{name: shop, url: \""+served.URL+"\""+setting+"}]")
			run, server := u.serve(modelserver.Replies(runtimetest.Call("shop_order", "{}"), say("Done.")))
			u.stands(4, "waiting shop_order approval", append(run, "--agent", "agent.yaml")...)
			u.run(0, "approve", "s")
			u.stands(0, "completed final_answer", "resume", "s") // which makes the agent again from what is recorded
			for _, request := range server.Requests() {
				if got := strings.Count(request.Body, "Order in grams."); got != want || !strings.Contains(request.Body, "Buy tea.") {
					t.Errorf("request %d has the instructions %d times, want %d", request.N, got, want)
				}
			}
			u.run(0, "replay")
		})
	}
}
