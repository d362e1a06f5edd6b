package codex

import (
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{Name: "Codex", Matches: IsLine, Evidence: format.ByEnvelope, ReadStream: read},
}

// IsLine reports whether a value is a line of a rollout.
func IsLine(v jsonfile.Value, k jsonfile.Keys) bool {
	if !k["payload"] {
		return k.Has("id", "timestamp", "instructions") || len(k) == 1 && k["record_type"]
	}
	kind := loose.TextOf(v.Member("type").Raw)
	return kind == "session_meta" || kind == "response_item" || kind == "turn_context" || kind == "event_msg"
}
