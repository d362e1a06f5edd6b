package responses

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/claudecode"
	"github.com/agentlog/agentlog/replay/transcript/internal/respitem"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{
		Name: "OpenAI Responses", Matches: isBody,
		Evidence: format.ByCommonKey, ReadValue: read,
	},
	{
		Name: "OpenAI Responses", Matches: isNamedCall,
		Evidence: format.ByEnvelope, ReadLines: respitem.ReadAll,
	},
}

// isNamedCall reports whether a value is a call item. Some lines of Claude Code have the same keys.
func isNamedCall(v jsonfile.Value, k jsonfile.Keys) bool {
	return k.Has("type", "call_id", "name") && !claudecode.IsLine(v, k)
}

// isBody reports whether a value is a request or a response. It looks inside input and output, since any data set may
// have columns with those names.
func isBody(v jsonfile.Value, k jsonfile.Keys) bool {
	holdsItems := func(name string) bool {
		list := v.Member(name)
		return list.Raw.Kind() == '[' && slices.ContainsFunc(list.Elements(), func(v jsonfile.Value) bool {
			return chatmsg.IsMessage(jsonfile.KeysOf(v)) || chatmsg.IsItem(v)
		})
	}
	return !k["messages"] && (k["responses_create_params"] || k["input"] && holdsItems("input") || k["output"] && holdsItems("output") ||
		k.Has("input", "response") && jsonfile.KeysOf(v.Member("response"))["output"] || k.Has("input", "previous_response_id"))
}

// IsRequest reports whether a value that is known to be some API's request is one of the Responses API.
func IsRequest(v jsonfile.Value, k jsonfile.Keys) bool {
	return k.Has("input", "model") && !strings.Contains(loose.TextOf(v.Member("model").Raw), "embed") || isBody(v, k)
}
