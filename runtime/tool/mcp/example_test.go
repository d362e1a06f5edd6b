package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/tool/mcp"
)

// An agent calls a tool of a server, here one in the same process. The model is scripted.
func Example() {
	shop := httptest.NewServer(shopServer())
	defer shop.Close()
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()

	client := must(mcp.Connect(ctx, mcp.Server{Name: "shop", URL: shop.URL})) // or a Command, for one on stdio
	defer client.Close()
	model := runtimetest.Script(runtimetest.Call("shop_order", `{"item":"tea"}`), runtimetest.Say("Ordered."))
	rt := must(runtime.Open(ctx, log, runtime.Agent{Name: "buyer", Model: model, Policy: policy.MustParse("default: allow"), Tools: client.Tools()}))
	defer rt.Close()
	fmt.Println(must(rt.Send(ctx, "errand", "Order some tea.")).Text)
	// Output:
	// The shop sends tea.
	// Ordered.
}

func shopServer() http.Handler {
	type order struct {
		Item string `json:"item"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "order"}, func(_ context.Context, _ *sdk.CallToolRequest, o order) (*sdk.CallToolResult, order, error) {
		fmt.Println("The shop sends " + o.Item + ".")
		return nil, o, nil
	})
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
