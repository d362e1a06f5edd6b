package gemini

import (
	"strings"

	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{Name: "Gemini CLI", Matches: isCLI, Evidence: format.ByOwnKeys, ReadLines: readCLI},
	{
		Name: "Gemini CLI", Matches: isCheckpoint,
		Evidence: format.ByOwnKeys, ReadValue: readCheckpoint,
	},
	{
		Name: "Gemini CLI's log of prompts", Matches: isPromptLog,
		Evidence: format.ByOwnKeys, ReadValue: format.Refuse("a log of prompts with no replies"), Unlisted: true,
	},
	{
		Name: "Gemini contents", Matches: isContent,
		Evidence: format.ByMessage, ReadLines: readContents,
	},
	{
		Name: "Gemini contents", Matches: isList,
		Evidence: format.ByOwnKeys, ReadValue: readList,
	},
	{
		Name: "Gemini contents", Matches: IsRequest,
		Evidence: format.ByCommonKey, ReadValue: readRequest,
	},
}

func isCLI(v jsonfile.Value, k jsonfile.Keys) bool {
	return k.Has("sessionId", "projectHash") || k.Has("id", "timestamp", "content") && !k["role"] && loose.TextOf(v.Member("type").Raw) == "gemini"
}

// isPromptLog recognises the logs.json beside the chats, which has only what the user typed.
func isPromptLog(v jsonfile.Value, k jsonfile.Keys) bool {
	return k.Has("sessionId", "messageId", "type") && v.Member("message").Raw.Kind() == '"'
}

// checkpointHistory returns the history in a file that Gemini CLI writes for "/chat save" or "/restore".
func checkpointHistory(v jsonfile.Value, k jsonfile.Keys) jsonfile.Value {
	if k["clientHistory"] {
		return v.Member("clientHistory")
	} else if k["history"] {
		return v.Member("history")
	}
	return jsonfile.Value{}
}

func isCheckpoint(v jsonfile.Value, k jsonfile.Keys) bool {
	return holdsContents(checkpointHistory(v, k))
}

func isContent(v jsonfile.Value, k jsonfile.Keys) bool {
	if !k.Has("role", "parts") || chatmsg.IsMessage(k) {
		return false
	}
	// Other programs also keep messages in parts, and give each part a type or a kind.
	parts := v.Member("parts")
	if parts.Raw.Kind() == '[' {
		parts = parts.First()
	}
	first, role := jsonfile.KeysOf(parts), strings.ToLower(loose.TextOf(v.Member("role").Raw))
	return !first["type"] && !first["kind"] && (role == "user" || role == "model")
}

func holdsContents(list jsonfile.Value) bool {
	first := list.First()
	return isContent(first, jsonfile.KeysOf(first))
}

func isList(v jsonfile.Value, _ jsonfile.Keys) bool { return holdsContents(v) }

// IsRequest reports whether a value is a request. It looks inside contents, since many kinds of file have that key.
func IsRequest(v jsonfile.Value, k jsonfile.Keys) bool {
	if !k["contents"] || k["messages"] {
		return false
	}
	contents := v.Member("contents")
	return jsonfile.KeysOf(contents)["parts"] || jsonfile.KeysOf(contents.First())["parts"] || IsResponse(convo.ResponseIn(v, "candidates")) ||
		strings.Contains(loose.TextOf(v.Member("model").Raw), "gemini")
}

// IsResponse reports whether a value is a response, or a list of the chunks of one.
func IsResponse(v jsonfile.Value) bool {
	if v.Raw.Kind() == '[' {
		v = v.First()
	}
	k := jsonfile.KeysOf(v)
	return k["candidates"] || k["usageMetadata"] || k["usage_metadata"]
}
