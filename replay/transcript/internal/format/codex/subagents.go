package codex

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
)

// spawnEvent is an event, or the item in one, that may report a spawned thread. Each version names the fields
// differently.
type spawnEvent struct {
	Type      loose.Scalar                `json:"type"`
	Kind      loose.Scalar                `json:"kind"`
	Tool      loose.Scalar                `json:"tool"`
	ID        loose.Scalar                `json:"id"`
	CallID    loose.Scalar                `json:"call_id"`
	EventID   loose.Scalar                `json:"event_id"`
	NewThread loose.Scalar                `json:"new_thread_id"`
	Thread    loose.Scalar                `json:"agent_thread_id"`
	Receivers loose.Maybe[[]loose.Scalar] `json:"receiver_thread_ids"`
}

// addSpawned reads a line that may name a thread which a call has spawned. kind is the type of its payload.
func (r *reader) addSpawned(line jsonfile.Value, kind loose.Scalar) {
	var event loose.Maybe[spawnEvent]
	switch kind {
	case "function_call_output":
		if r.Latest != nil && slices.ContainsFunc(r.Latest.Reply.Content, r.isSpawnCall) {
			r.addSpawnedInOutput(line.Member("payload"))
		}
		return
	case "collab_agent_spawn_end", "sub_agent_activity":
		_ = event.UnmarshalJSON(line.Member("payload").Raw) // it never fails
	case "item_completed":
		_ = event.UnmarshalJSON(line.Member("payload").Member("item").Raw)
	}
	spawn := &event.Value
	threads := []loose.Scalar{spawn.NewThread}
	if spawn.Kind == "started" {
		threads = append(threads, spawn.Thread)
	}
	if r.Client.StartsSubagent(string(spawn.Tool)) {
		threads = append(threads, spawn.Receivers.Value...)
	}
	for _, thread := range threads {
		r.AddSubagent(string(thread), string(cmp.Or(spawn.CallID, spawn.EventID, spawn.ID)))
	}
}

func (r *reader) isSpawnCall(b eventlog.Block) bool {
	return b.Call != nil && r.Client.StartsSubagent(b.Call.Tool)
}

func (r *reader) addSpawnedInOutput(payload jsonfile.Value) {
	providerID := loose.TextOf(payload.Member("call_id").Raw)
	if _, tool := r.FindCall(providerID); r.Client.StartsSubagent(tool) {
		output := jsonfile.Value{Raw: []byte(loose.TextOf(payload.Member("output").Raw))}
		if output.Raw.IsValid() {
			r.AddSubagent(loose.TextOf(output.Member("agent_id").Raw), providerID)
		}
	}
}
