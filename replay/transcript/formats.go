package transcript

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/replay/transcript/internal/format/apilist"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/atif"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/chat"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/claudecode"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/codex"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/gemini"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/pairs"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/responses"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/sweagent"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/taubench"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/traces"
)

// formats is the table of formats. To add a format, write a package under internal/format and add its row here. A value
// goes to the shape that matches it with the strongest evidence, so the order of the rows affects only the wording of
// errors.
var formats = slices.Concat(
	chat.Shapes,
	responses.Shapes,
	claudecode.Shapes,
	codex.Shapes,
	gemini.Shapes,
	pairs.Shapes,
	apilist.Shapes,
	atif.Shapes,
	traces.Shapes,
	taubench.Shapes,
	sweagent.Shapes,
)

// formatNames lists the formats for an error message.
func formatNames() string {
	var names []string
	for _, f := range formats {
		if !f.Unlisted && !slices.Contains(names, f.Name) {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, ", ")
}
