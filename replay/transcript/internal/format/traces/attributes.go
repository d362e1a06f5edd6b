package traces

import (
	"cmp"
	"maps"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

// modelExchange is one request to a model, with its reply.
type modelExchange struct {
	instructions eventlog.Content
	input        []spanMessage
	history      sentHistory // of the input, once duplicates are merged
	// output is nil if the span does not have the reply, or if a limit on its size has left it unreadable.
	output *spanMessage
	tools  chatmsg.ToolDefs

	// identity has an entry for each span of the request, by which its copy in another file is known.
	identity          []string
	responseID, model string
	finish            loose.Scalar
	usage             *eventlog.Usage
	cost              *eventlog.Money
	failed            bool
}

func exchangeOf(s *otlp.Span) *modelExchange {
	a := maps.Clone(s.Attributes)
	for _, event := range s.Events {
		// The conventions let an event hold the content in place of the span.
		if a != nil && (event.Name == "gen_ai.client.inference.operation.details" || strings.HasPrefix(event.Name, "gen_ai.content.")) {
			maps.Copy(a, event.Attributes)
		}
	}
	x := &modelExchange{
		instructions: instructionsOf(a), tools: toolsOf(a), responseID: a["gen_ai.response.id"], usage: spanUsage(a),
		model: a.First("gen_ai.response.model", "llm.model_name", "gen_ai.request.model"),
		cost:  loose.Scalar(a.First("agentlog.cost_usd", "llm.cost.total", "gen_ai.usage.cost", "operation.cost")).Dollars(),
	}
	if logSeq(s) == 0 { // Our own spans are copies of a session's replies, which have their own identities.
		x.identity = []string{observed.Identity(s.Trace, s.ID)}
	}
	x.readMessages(a, s.Events)
	x.finish = loose.Scalar(a.First("gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason"))
	if reasons, ok := jsonText[[]loose.Scalar](string(x.finish)); ok {
		x.finish = cmp.Or(reasons...)
	}
	if x.output != nil {
		x.finish = cmp.Or(x.finish, x.output.finish)
	}
	x.failed = spanFailed(s) && (x.output == nil || len(x.output.Blocks) == 0)
	return x
}

func toolsOf(a otlp.Attributes) chatmsg.ToolDefs {
	defs, _ := jsonText[chatmsg.ToolDefs](a["gen_ai.tool.definitions"])
	for _, tool := range a.List("llm.tools") {
		more, _ := jsonText[chatmsg.ToolDefs]("[" + tool["tool.json_schema"] + "]")
		defs = append(defs, more...)
	}
	for _, f := range a.List("llm.request.functions") {
		spec := chatmsg.ToolSpec{Name: loose.Scalar(f["name"]), Description: loose.Scalar(f["description"]), Parameters: []byte(f["parameters"])}
		if spec.Name != "" {
			defs = append(defs, spec.Def())
		}
	}
	return defs
}

// These are the names that each count has had, under either convention.
var (
	inputTokenKeys  = []string{"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"}
	outputTokenKeys = []string{"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"}
	totalTokenKeys  = []string{"gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total"}
	cacheReadKeys   = []string{
		"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.input_tokens.cached",
		"gen_ai.usage.details.cache_read_tokens", "llm.token_count.prompt_details.cache_read",
	}
	cacheWriteKeys = []string{
		"gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write.input_tokens",
		"gen_ai.usage.cache_write_input_tokens", "gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write",
	}
)

// spanUsage reads a span's usage. Both conventions say that the input includes the cache, but some instrumentation
// passes on Anthropic's count, which does not. That shows when the input is smaller than the cache, or when the total
// adds the cache to it.
func spanUsage(a otlp.Attributes) *eventlog.Usage {
	count := func(keys []string) loose.Tokens {
		n, _ := jsonText[loose.Tokens](a.First(keys...))
		return n
	}
	input, output := count(inputTokenKeys), count(outputTokenKeys)
	if !input.Known || !output.Known {
		return nil
	}
	u := &eventlog.Usage{Input: input.N, Output: output.N, CacheRead: count(cacheReadKeys).N, CacheWrite: count(cacheWriteKeys).N}
	u.CacheWrite1h = min(count([]string{"agentlog.cache_write_1h_tokens"}).N, u.CacheWrite)
	if cached := u.CacheRead + u.CacheWrite; u.Input < cached || count(totalTokenKeys).N == u.Total()+cached {
		u.Input += cached
	}
	return u
}

// toolRun is what a tool's span says of one call. The call's Args are empty if the span does not have them.
type toolRun struct {
	call   eventlog.ToolCall
	result eventlog.Content
	// outcome is empty if the span does not say that the tool failed, which leaves it to the text of the result.
	outcome eventlog.Outcome
}

func runOf(s *otlp.Span) *toolRun {
	a := s.Attributes
	args := a.First("gen_ai.tool.call.arguments", "input.value", "traceloop.entity.input", "tool_arguments")
	r := &toolRun{
		call: eventlog.ToolCall{
			ProviderID: a.First("gen_ai.tool.call.id", "tool_call.id", "tool.id"),
			Tool:       cmp.Or(a.First("gen_ai.tool.name", "tool.name", "traceloop.entity.name"), strings.TrimPrefix(s.Name, "execute_tool "), "unknown"),
		},
		result: eventlog.Text(a.First("gen_ai.tool.call.result", "output.value", "traceloop.entity.output", "tool_response")),
	}
	for _, event := range s.Events {
		switch event.Name {
		case "gen_ai.tool.message":
			args = cmp.Or(args, event.Attributes["content"])
		case "gen_ai.choice":
			r.result = contentOf(event.Attributes["message"], true).Blocks
		}
	}
	r.call.Args = args
	if logSeq(s) > 0 {
		r.outcome = eventlog.Outcome(a["agentlog.outcome"])
		return r
	}
	r.unwrapLangChain()
	if args != "" && !strings.HasPrefix(strings.TrimSpace(args), "{") {
		r.call.Args = chatmsg.FreeText(args)
	}
	if spanFailed(s) {
		r.outcome = eventlog.OutcomeError
		if len(r.result) == 0 {
			r.result = eventlog.Text(failureOf(s))
		}
	}
	return r
}
