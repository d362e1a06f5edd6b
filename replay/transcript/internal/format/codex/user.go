package codex

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
)

// splitterFor returns the splitter for a part of a message, given the kind that Codex recorded for it, if any.
func splitterFor(kind loose.Scalar) clients.Splitter {
	switch {
	case kind == "" || kind == "unknown":
		return clients.SplitCodex
	case strings.HasPrefix(string(kind), "user."):
		return clients.SplitCodexInput
	}
	return clients.AllAdded
}

// addUserItem adds a user message. It uses the recorded kinds only if there is one for each part.
func (r *reader) addUserItem(at eventlog.Time, m *chatmsg.Message) {
	blocks, kinds := r.TakeResults(at, m.Content.Blocks), m.Codex.Value.Kinds
	if len(kinds) != len(blocks) {
		kinds = make([]loose.Scalar, len(blocks))
	}
	r.AddUserBlocks(at, blocks, func(i int) clients.Splitter { return splitterFor(kinds[i]) })
}

// confirmTyped takes the event by which older versions repeat what a person has just typed. It corrects a message that
// was taken for the client's because it had exactly the shape of a fragment.
func (r *reader) confirmTyped(text string) {
	if len(r.Steps) == 0 {
		return
	}
	latest := &r.Steps[len(r.Steps)-1]
	if added, ok := latest.Body.(*eventlog.ContextAdded); ok && added.Role == eventlog.RoleUser && added.Content.Text() == text {
		if _, typed := clients.SplitCodexInput(text); typed == text {
			latest.Body = &eventlog.UserSpoke{Content: added.Content}
		}
	}
}

func (r *reader) readEnvironment(blocks eventlog.Content) {
	for _, b := range blocks {
		if folder := clients.CodexFolder(b.Text); folder != "" && r.header.Cwd == "" {
			r.SetFolder(loose.Scalar(folder))
		}
	}
}
