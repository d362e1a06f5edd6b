package transcript

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// subagent is a session that a transcript names as its child.
type subagent struct {
	id   string
	call *call // that started it, if one did
}

// nameSubagent notes a child, and the latest call with the provider's id as the one that started it.
func (c *conversation) nameSubagent(id, providerID string) {
	if id == "" {
		return
	}
	named := subagent{id: id}
	if c.latest != nil && providerID != "" {
		named.call, _ = c.findCall(providerID)
	}
	c.children = append(c.children, named)
}

// maxStepsBack bounds the search for the call that a result answers. It is nearly always in the latest turn.
const maxStepsBack = 64

// findCall returns the latest call with a provider's id, open or not, and its tool.
func (c *conversation) findCall(providerID string) (_ *call, tool string) {
	for _, s := range slices.Backward(c.steps[max(len(c.steps)-maxStepsBack, 0):]) {
		if s.turn == nil {
			continue
		}
		n := 0
		for _, b := range s.turn.reply.Content {
			if b.Call == nil {
				continue
			}
			if b.Call.ProviderID == providerID {
				return s.turn.calls[n], b.Call.Tool
			}
			n++
		}
	}
	return nil, ""
}

// subagentNotes are the events that name a conversation's children. They follow its last turn, so that the turns are
// the same events whether or not a child is known yet.
func (c *conversation) subagentNotes(session string) (notes []eventlog.Body) {
	if len(c.children) == 0 {
		return nil
	}
	ids, turns := map[*call]string{}, 0
	for _, child := range c.children {
		ids[child.call] = ""
	}
	for _, s := range c.steps {
		if s.turn != nil {
			turns++
			for i, made := range s.turn.calls {
				if _, startedOne := ids[made]; startedOne {
					ids[made] = eventlog.CallID(session, turns, i+1)
				}
			}
		}
	}
	noted := map[eventlog.Subagent]bool{}
	for _, child := range c.children {
		link := eventlog.Subagent{Session: child.id, Call: ids[child.call]}
		if !noted[link] && child.id != session && eventlog.CheckSessionID(child.id) == nil {
			notes, noted[link] = append(notes, subagentNote(link)), true
		}
	}
	return notes
}

func subagentNote(link eventlog.Subagent) *eventlog.Noted {
	return &eventlog.Noted{About: "a subagent", Subagent: &link}
}

// claudeAgentID is how the result of a call that started a subagent names it to the model.
var claudeAgentID = regexp.MustCompile(`(?m)^agentId: ([\w-]+) \(`)

func (r *claudeReader) mayStartSubagent(providerID string) bool {
	_, tool := r.findCall(providerID)
	return tool == "Agent" || tool == "Task" || tool == "Skill"
}

// nameSubagents reads the results in a line, and its toolUseResult. A subagent's own file has none, so there only the text tells.
func (r *claudeReader) nameSubagents(result jsonscan.Value, blocks eventlog.Content) {
	for _, b := range blocks {
		if b.Result == nil || !r.mayStartSubagent(b.Result.Call) {
			continue
		}
		id := result.Member("agentId").Text()
		if text := b.Result.Content.Text(); id == "" && strings.Contains(text, "agentId: ") {
			for _, found := range claudeAgentID.FindAllStringSubmatch(text, -1) {
				id = found[1] // The last one counts: the subagent's report comes first, and may quote another's id.
			}
		}
		if id != "" {
			r.nameSubagent("agent-"+id, b.Result.Call)
		}
	}
}

// codexSpawn is an event, or the item in one, that may tell of a spawned thread. Each version has its own names.
type codexSpawn struct {
	Type      scalar          `json:"type"`
	Kind      scalar          `json:"kind"`
	Tool      scalar          `json:"tool"`
	ID        scalar          `json:"id"`
	CallID    scalar          `json:"call_id"`
	EventID   scalar          `json:"event_id"`
	NewThread scalar          `json:"new_thread_id"`
	Thread    scalar          `json:"agent_thread_id"`
	Receivers maybe[[]scalar] `json:"receiver_thread_ids"`
}

// nameSpawned reads a line that may name a thread which a call has spawned. kind is the type of its payload.
func (r *codexReader) nameSpawned(line value, kind scalar) {
	var event maybe[codexSpawn]
	switch kind {
	case "function_call_output":
		if r.latest != nil && slices.ContainsFunc(r.latest.reply.Content, isSpawnCall) {
			r.nameSpawnedInOutput(line.member("payload"))
		}
		return
	case "collab_agent_spawn_end", "sub_agent_activity":
		_ = event.UnmarshalJSON(line.member("payload").raw) // it never fails
	case "item_completed":
		_ = event.UnmarshalJSON(line.member("payload").member("item").raw)
	}
	spawn := &event.value
	threads := []scalar{spawn.NewThread}
	if spawn.Kind == "started" {
		threads = append(threads, spawn.Thread)
	}
	if spawn.Tool == "spawn_agent" {
		threads = append(threads, spawn.Receivers.value...)
	}
	for _, thread := range threads {
		r.nameSubagent(string(thread), string(cmp.Or(spawn.CallID, spawn.EventID, spawn.ID)))
	}
}

func isSpawnCall(b eventlog.Block) bool { return b.Call != nil && b.Call.Tool == "spawn_agent" }

func (r *codexReader) nameSpawnedInOutput(payload value) {
	providerID := textOf(payload.member("call_id").raw)
	if _, tool := r.findCall(providerID); tool == "spawn_agent" {
		output := value{raw: []byte(textOf(payload.member("output").raw))}
		if output.raw.IsValid() {
			r.nameSubagent(textOf(output.member("agent_id").raw), providerID)
		}
	}
}

// addSubagents gives a stored transcript the children that it did not name when it was imported.
func (im *importer) addSubagents(stored *stream, change Change) (Change, error) {
	had := map[eventlog.Subagent]bool{}
	for _, link := range stored.state.Subagents() {
		had[link] = true
	}
	var notes []eventlog.Event
	for _, link := range im.given.state.Subagents() {
		if !had[link] {
			notes = append(notes, eventlog.Event{Observed: true, Body: subagentNote(link)})
		}
	}
	records, err := eventlog.Seal("", eventlog.Head{}, notes...)
	if err != nil || len(records) == 0 {
		return change, err
	}
	return Extended, im.store(stored, records)
}
