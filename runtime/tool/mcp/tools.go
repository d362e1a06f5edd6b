package mcp

import (
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/providerlimits"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

const (
	maxPages       = 1000
	maxTools       = 1000
	maxListSize    = 2 * maxMessage
	maxDescription = 16 << 10
)

var errEndlessList = fmt.Errorf("its list of tools does not end within %d tools, %d pages and %d MiB", maxTools, maxPages, maxListSize>>20)

// lenient reads what other JSON libraries write, such as half of a surrogate pair.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

type listedTool struct {
	Name        string         `json:"name"`
	Title       string         `json:"title"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"inputSchema"`
	Execution   struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution"`
}

// needsTask reports whether the tool can only be run as a task. A tool for which that is optional gets an ordinary
// call.
func (t listedTool) needsTask() bool { return t.Execution.TaskSupport == "required" }

type toolPage struct {
	Tools []listedTool `json:"tools"`
	Next  string       `json:"nextCursor"`
}

func (l *link) listTools(ctx context.Context) (tools []listedTool, err error) {
	cursor, size := "", 0
	for range maxPages {
		e, err := l.tap.watch(ctx, func(ctx context.Context) error {
			_, err := l.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
			return err
		})
		answer := e.answered()
		if answer == nil || answer.Error != nil {
			return nil, cmp.Or(err, errEndlessList) // with no error, the SDK had that page in its cache
		}
		var page toolPage
		if err := json.Unmarshal(answer.Result, &page, lenient); err != nil {
			return nil, fmt.Errorf("its list of tools is not valid: %w", err)
		}
		tools, cursor, size = append(tools, page.Tools...), page.Next, size+len(answer.Result)
		if len(tools) > maxTools || size > maxListSize {
			break
		}
		if cursor == "" {
			return tools, nil
		}
	}
	return nil, errEndlessList
}

// define makes the runtime's tools. It sorts them, so that a change in the server's order does not change a request or
// spoil a prompt cache.
func (c *Client) define(listed []listedTool) (tools []runtime.Tool) {
	listed = slices.DeleteFunc(listed, func(t listedTool) bool { return t.Name == "" })
	sorting.Stable(listed, func(a, b listedTool) int { return strings.Compare(a.Name, b.Name) })
	listed = slices.CompactFunc(listed, func(a, b listedTool) bool { return a.Name == b.Name })

	prefix := ""
	if c.server.Name != "" {
		prefix = c.server.Name + "_"
	}
	instructions := runtime.Instructions(c.server.instructions(c.link.session.InitializeResult()))
	noTasks := c.link.checkTasks()
	masks := runtimeext.Masks(c.server.credentials()...).(runtime.ToolOption)
	taken := map[string]bool{}
	for _, t := range listed {
		taken[prefix+t.Name] = true
	}
	for _, t := range listed {
		if t.needsTask() && noTasks != nil {
			slog.Warn(fmt.Sprintf("%s: the tool %.80q is not offered: %v", c.server.label(), c.server.hide(t.Name), noTasks))
			continue
		}
		run := func(ctx context.Context, _ runtime.Call, args jsonv1.RawMessage) (eventlog.Content, error) {
			return c.call(ctx, t, args)
		}
		description := clip.Head(cmp.Or(t.Description, t.Title), maxDescription, nil)
		timeout := runtime.Timeout(c.server.Timeout + timeoutMargin)
		tools = append(tools, runtime.FromSchema(freeName(prefix+t.Name, taken), description, usableSchema(t.Schema), run, timeout, masks, instructions))
	}
	return tools
}

// freeName returns a portable name that no other tool has. A name that needs no mending is always kept.
func freeName(name string, taken map[string]bool) string {
	mended := providerlimits.Name(name)
	for mended != name && taken[mended] {
		name += "."
		mended = providerlimits.Name(name)
	}
	taken[mended] = true
	return mended
}
