package claudecode

import (
	"regexp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonscan"
)

// agentID matches the id that the result of a call gives for the subagent that it started.
var agentID = regexp.MustCompile(`(?m)^agentId: ([\w-]+) \(`)

func (r *reader) mayStartSubagent(providerID string) bool {
	_, tool := r.FindCall(providerID)
	return r.Client.StartsSubagent(tool)
}

// addSubagents records the subagents that a line's results name. result is the line's toolUseResult. A subagent's own
// file lacks that field, and then the id comes from the text.
func (r *reader) addSubagents(result jsonscan.Value, blocks eventlog.Content) {
	for _, b := range blocks {
		if b.Result == nil || !r.mayStartSubagent(b.Result.Call) {
			continue
		}
		id := result.Member("agentId").Text()
		if text := b.Result.Content.Text(); id == "" && strings.Contains(text, "agentId: ") {
			for _, found := range agentID.FindAllStringSubmatch(text, -1) {
				id = found[1] // The last one counts: the subagent's report comes first, and may quote another's id.
			}
		}
		if id != "" {
			r.AddSubagent("agent-"+id, b.Result.Call)
		}
	}
}
