package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/observed"
)

// The id of a recorded session begins with idPrefix, so that it differs from that of the client's own transcript. A
// child's id is its root's, then childMark, then the client's name for it or random letters.
const (
	idPrefix  = "rec-"
	childMark = "."
)

// maxVariants bounds the search for an id that has not been pruned, or taken by another kind of session.
const maxVariants = 100

var usableName = regexp.MustCompile(`^[\w-]{1,80}$`)

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

// idPart returns a client's name in a form that can be part of an id.
func idPart(name string) string {
	if usableName.MatchString(name) {
		return name
	}
	return observed.Identity(name)
}

// subagentID returns the id of a root's descendant, or of the root itself for the empty name.
func subagentID(root, name string) string {
	if name == "" {
		return root
	}
	return root + childMark + idPart(name)
}

// errNotRecording means that an id belongs to a session that a journal cannot go on with.
var errNotRecording = errors.New("the session is not a recording")

// isTaken reports whether an error from [load] means that another id must be used.
func isTaken(err error) bool {
	return errors.Is(err, errNotRecording) || errors.Is(err, eventlog.ErrPruned) || errors.Is(err, eventlog.ErrDamaged) ||
		errors.Is(err, eventlog.ErrTooNew)
}

// load reads a session from the log. One that the log does not have comes back with no events.
func load(ctx context.Context, log eventlog.Log, id string) (*draft, *replies, error) {
	var (
		state   = fold.New(id)
		bodies  bodyReader
		known   = new(replies)
		askedAt eventlog.Head
	)
	for e, err := range eventlog.Events(log.Read(ctx, id, 0)) {
		if errors.Is(err, eventlog.ErrNotFound) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		if start, ok := e.Body.(*eventlog.Started); ok && !IsRecording(start) {
			return nil, nil, errNotRecording
		}
		if err := cmp.Or(state.Apply(e), bodies.read(e), state.CheckVersion()); err != nil {
			return nil, nil, err
		}
		switch b := e.Body.(type) {
		case *eventlog.ModelAsked:
			askedAt = e.Head
		case *eventlog.ModelReplied:
			known.add(newEntry(eventlog.RoleAssistant, false, blocksOf(b.Content)), bodies.reply.scan("id").Text())
		}
	}
	d := newDraft(state)
	d.api, d.request, d.reply, d.history = bodies.api, bodies.request, bodies.reply, historyOf(state)
	if !d.history.isPaired() || state.Phase() == fold.PhaseActing && len(state.Batch()) == 0 || state.InSubagentTurn() {
		return nil, nil, errNotRecording // No journal wrote this.
	}
	last := d.history.lastReply()
	d.askedAt = askedAt
	d.answered = last >= 0 && len(d.history.through(last)) == len(d.history) && d.history[last].key == known.last.key
	d.encoder = bodies.encoder()
	for _, text := range bodies.texts {
		d.bytes += len(text)
	}
	return d, known, nil
}

// scan returns the value of a member that is no list, or the zero value.
func (d document) scan(name string) (v jsonscan.Value) {
	if i := d.find(name); i >= 0 && !d[i].list {
		v, _ = jsonscan.Parse(d[i].values[0].appendTo(nil)) // What is not JSON is as good as absent.
	}
	return v
}

func historyOf(state *fold.State) (h history) {
	messages, entries := state.Context()
	for i, m := range messages {
		typed := entries[i].Kind == fold.KindUser || entries[i].Kind == fold.KindGoal
		h = append(h, newEntry(m.Role, typed, blocksOf(m.Content)))
	}
	var results []block
	for _, call := range state.Batch() {
		result := noResult
		if call.Finished() {
			result = blockOf(eventlog.Block{Result: &eventlog.ToolResult{Outcome: call.Outcome, Content: call.Result}})
		}
		results = append(results, result)
	}
	if results != nil {
		h = append(h, newEntry(eventlog.RoleTool, false, results))
	}
	return h
}

// loadCandidates brings into memory the sessions that a request may continue. If the request names its conversation, it also
// finds the ids for that.
func (j *Journal) loadCandidates(ctx context.Context, p *Pending) (err error) {
	r := p.request
	replyKeys := []key{keyOf(r.previous)}
	if i := p.own.lastReply(); i >= 0 {
		replyKeys = append(replyKeys, cmp.Or(p.own[i].ids, p.own[i].key))
	}
	for _, replyKey := range replyKeys {
		if id, found := j.evicted.Peek(r.name.key().then(replyKey)); found {
			if err := j.restore(ctx, id); err != nil && !isTaken(err) {
				return err
			}
			j.evicted.Remove(r.name.key().then(replyKey))
		}
	}
	conversation := cmp.Or(r.name.session, r.stored)
	if conversation == "" {
		return nil
	}
	restore := func(id string) error { return j.restore(ctx, id) }
	if p.root, err = firstVariant(idPrefix+idPart(conversation), restore); err == nil {
		p.namedID, err = firstVariant(subagentID(p.root, r.name.subagent), restore)
	}
	return err
}

// firstVariant returns an id, or else the first of its variants that try does not find to be taken.
func firstVariant(id string, try func(id string) error) (string, error) {
	own, _ := idgen.SplitVariant(id)
	for n := 2; n <= maxVariants; n++ {
		if err := try(id); !isTaken(err) {
			return id, err
		}
		id = idgen.Variant(own, n)
	}
	return "", fmt.Errorf("the id %s and all its variants are taken", own)
}

// restore brings a session into memory, if the log has it.
func (j *Journal) restore(ctx context.Context, id string) error {
	if j.find(id) != nil {
		return nil
	}
	d, known, err := load(ctx, j.log, id)
	if err != nil || d.stored.Seq == 0 {
		return err
	}
	start := d.state.Started()
	s := &session{name: name{start.Origin.Conversation, start.Origin.Subagent}, parent: start.Parent, draft: d}
	s.root, _, _ = strings.Cut(id, childMark)
	s.id, s.replies, s.linked, s.side = id, known, true, start.Origin.Side
	// The request is read again only to learn which agent it was from.
	if r, err := j.read(d.lastRequest()); err == nil {
		s.agent, s.stored = r.agent, r.stored
	}
	charges, err := j.limits.readFamily(ctx, s.root)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.sessions[id] == nil {
		j.admit(s)
		j.families[s.root].learn(charges)
		j.publish(s)
	}
	return nil
}
