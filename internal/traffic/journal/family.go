package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonobject"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/sorting"
)

// family is a root session with its subagents and side requests, which all spend from one budget.
type family struct {
	inMemory int
	// charges has what each member has used, also if it has left memory. It is kept only under a policy.
	charges map[string]eventlog.Charge
}

// learn takes the charges of the members that the family does not know.
func (f *family) learn(charges map[string]eventlog.Charge) {
	for id, charge := range charges {
		if _, known := f.charges[id]; !known {
			f.charges[id] = charge
		}
	}
}

// familyCharges returns what the other members of a session's family have used. The journal's lock is held.
func (j *Journal) familyCharges(s *session) (charges []eventlog.Charge) {
	if f := j.families[s.root]; f != nil {
		for id, charge := range f.charges {
			if id != s.id {
				charges = append(charges, charge)
			}
		}
	}
	return charges
}

// taskCall is a call that may start a subagent, whose first message would be one of the call's arguments.
type taskCall struct {
	call  string
	texts []string
	taken bool
}

const (
	minTaskLength = 8  // the length of the shortest argument that is taken for a task
	maxTaskCalls  = 64 // how many of a session's calls may still start a subagent
)

// noteTaskCalls remembers the calls of a reply that may start subagents. A known client's subagent may start some turns
// later. Of any other program, only the calls that are open count.
func (s *joinState) noteTaskCalls(client string, ids []string, calls []*eventlog.ToolCall) {
	if client == "" {
		s.taskCalls = nil
	}
	profile := clients.Of(client)
	for i, call := range calls {
		if client != "" && !profile.StartsSubagent(call.Tool) {
			continue
		}
		h := &taskCall{call: ids[i]}
		members, _ := jsonobject.Members(call.Args)
		for _, m := range members {
			if text, _ := jsonobject.Text(m.Value); len(text) >= minTaskLength {
				h.texts = append(h.texts, strings.TrimSpace(text))
			}
		}
		s.taskCalls = append(s.taskCalls, h)
	}
	s.taskCalls = s.taskCalls[max(len(s.taskCalls)-maxTaskCalls, 0):]
}

// starts reports whether the call gave a history its task. Within a family, the program may have added some words.
func (h *taskCall) starts(opening history, inFamily bool) bool {
	for _, e := range opening {
		for _, b := range e.blocks {
			said := strings.TrimSpace(b.Text)
			if b.Opaque != nil { // Codex passes the task on as its model encrypted it.
				said = b.Opaque.Data
			}
			if e.role == eventlog.RoleUser && slices.ContainsFunc(h.texts, func(task string) bool {
				return said == task || inFamily && 2*len(task) >= len(said) && strings.Contains(said, task)
			}) {
				return true
			}
		}
	}
	return false
}

// startedBy finds the call that an opening request works for. The journal's lock is held.
func (j *Journal) startedBy(p *Pending) (parent *session, call *taskCall) {
	if r := p.request; r.side || (r.name.subagent != "" && j.sessions[p.namedID] != nil) {
		return nil, nil
	}
	dialogue := p.own.dialogue()
	for _, s := range j.sessions {
		// A model often passes on the user's words, which another conversation may open with too.
		sameOpening := len(dialogue) > 0 && s.agent == p.request.agent && hasPrefix(s.dialogue, dialogue)
		if s.name.session != p.request.name.session || sameOpening || s.name.session == "" && !s.open || parent != nil && parent.replied < s.replied {
			continue
		}
		if h := s.taskCallOf(p.own); h != nil {
			parent, call = s, h
		}
	}
	return parent, call
}

func (s *session) taskCallOf(opening history) *taskCall {
	for _, h := range s.taskCalls {
		if !h.taken && h.starts(opening, s.name.session != "") {
			return h
		}
	}
	return nil
}

// link has each parent in a family name its children. That waits for a child's first response, since a client may start
// a subagent before the reply with its call has ended, and may ask for a title before its first turn.
func (j *Journal) link(ctx context.Context, root string, at eventlog.Time) (err error) {
	notes := map[*session][]eventlog.Subagent{}
	j.mu.Lock()
	for _, s := range j.sessions {
		parent := j.sessions[s.parent]
		if s.root != root || s.linked || s.busy || parent == nil || parent.size == 0 {
			continue
		}
		if h := parent.taskCallOf(s.history); s.call == "" && h != nil {
			s.call, h.taken = h.call, true
		}
		s.linked, notes[parent] = true, append(notes[parent], eventlog.Subagent{Session: s.id, Call: s.call})
	}
	j.mu.Unlock()
	for parent, children := range notes {
		sorting.Func(children, func(a, b eventlog.Subagent) int { return cmp.Compare(a.Session, b.Session) })
		err = errors.Join(err, j.write(ctx, parent, func(d *draft) error {
			for _, child := range children {
				if d.state.Head().Seq > 0 { // The parent may have been pruned.
					d.Add(cmp.Or(d.Now(), at), observed.SubagentNote(child))
				}
			}
			return nil
		}))
	}
	return err
}

// copySideResults gives a conversation the results of its open calls, if a side request has them all. A request for a
// summary may be the only one that ever does.
func (j *Journal) copySideResults(ctx context.Context, p *Pending) error {
	conversation := j.find(p.namedID)
	if !p.request.side || conversation == nil || p.own.lastReply() < 0 {
		return nil
	}
	return j.write(ctx, conversation, func(d *draft) error {
		if results := d.resultsIn(p.own); results != nil && !slices.ContainsFunc(results, func(b block) bool { return b.key == noResult.key }) {
			d.closeTurn(p.request.at, results)
		}
		return nil
	})
}
