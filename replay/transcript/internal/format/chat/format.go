package chat

import (
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
)

const name = "chat messages (OpenAI, Anthropic, Eino, database rows)"

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{Name: name, Matches: isMessage, Evidence: format.ByMessage, ReadLines: ReadMessages},
	{
		Name: name, Matches: isMessageList,
		Evidence: format.ByOwnKeys, ReadValue: readList,
	},
	{
		Name: name, Matches: format.HasKeys("messages"),
		Evidence: format.ByCommonKey, ReadValue: readRequest, NeedsRoles: true,
	},
}

func isMessage(_ jsonfile.Value, k jsonfile.Keys) bool { return chatmsg.IsMessage(k) }

func isMessageList(v jsonfile.Value, _ jsonfile.Keys) bool {
	return chatmsg.IsMessage(jsonfile.KeysOf(v.First()))
}

// IsRequest reports whether a value, which has the keys k, is a request of Chat Completions or of Anthropic's API.
func IsRequest(v jsonfile.Value, k jsonfile.Keys) bool {
	return k["messages"] && jsonfile.KeysOf(v.Member("messages").First())["role"]
}
