package claudecode

import (
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/codex"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{
		Name: "Claude Code", Matches: IsLine,
		Evidence: format.ByEnvelope, ReadStream: read,
	},
}

// IsLine reports whether a value is a line of a Claude Code file.
func IsLine(v jsonfile.Value, k jsonfile.Keys) bool {
	return k["type"] && !codex.IsLine(v, k) &&
		(k["sessionId"] && !k["messages"] || k.Has("uuid", "message") || k["leafUuid"] || k.Has("messageId", "snapshot"))
}
