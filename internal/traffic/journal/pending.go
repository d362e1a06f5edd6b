package journal

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/internal/traffic"
)

// Pending is a request that has no response yet.
type Pending struct {
	journal *Journal
	request *request
	own     history // the messages of the request itself
	// root is the id for the root of its family, if it names its conversation. namedID is that, or its subagent's id.
	root, namedID string
	began         uint64
	obeysKill     bool // it is refused while the kill switch is on

	// session is nil while another request has the one that this request belongs to.
	session *session
	sent    history
	asked   eventlog.Head // the event that holds the request
}

// join gives the request its session. If another request has that session, it is too early to tell a retry from a
// second branch. Then, if it may wait, it returns that session and takes none.
func (p *Pending) join(mayWait bool) (busy *session, _ error) {
	j, r := p.journal, p.request
	j.mu.Lock()
	defer j.mu.Unlock()
	if p.began == 0 {
		if j.closed {
			return nil, errors.New("the recorder is closed")
		}
		p.began = j.tick()
	}
	at := j.placeFor(p)
	switch {
	case at.session != nil && at.busy && mayWait:
		return at.session, nil
	case at.session != nil && (at.busy || at.replied > p.began && at.fit < fitRewordedReply):
		at.match, at.parent = match{}, at.session
	}
	s := at.session
	if s == nil {
		s = j.newSession(p, at)
	}
	s.busy, s.agent, s.side, s.stored = true, r.agent, r.side, r.stored
	s.history, s.dialogue, s.answered, s.open = at.sent, at.sent.dialogue(), false, false
	p.session, p.sent = s, at.sent
	return nil, nil
}

func (j *Journal) newSession(p *Pending, at place) *session {
	s := &session{name: p.request.name, lacksStart: at.lacksStart}
	switch r, namedIsFree := p.request, p.namedID != "" && j.sessions[p.namedID] == nil; {
	case namedIsFree && !r.side && p.namedID != p.root:
		s.root, s.id, s.parent = p.root, p.namedID, subagentID(p.root, r.startedBy)
		if at.parent != nil && at.parent.root == p.root {
			s.parent = at.parent.id
		}
	case at.parent != nil:
		s.root, s.id, s.parent = at.parent.root, subagentID(at.parent.root, randomName()), at.parent.id
	case p.namedID != "" && (!namedIsFree || r.side):
		s.root, s.id, s.parent = p.root, subagentID(p.root, randomName()), p.namedID
	default:
		s.id = cmp.Or(p.root, idPrefix+randomName())
		s.root = s.id
	}
	if at.taskCall != nil {
		s.call, at.taskCall.taken = at.taskCall.call, true
	}
	s.draft, s.replies, s.linked = newDraft(fold.New(s.id)), new(replies), s.parent == ""
	j.admit(s)
	return s
}

// begin judges the request and records it. One that waits for a busy session is recorded only with its response or its
// refusal.
func (p *Pending) begin(ctx context.Context, busy *session) (err error) {
	j := p.journal
	var refusal *Refusal
	if busy != nil {
		if refusal, err = p.judgeByBusySession(ctx, busy); err != nil || refusal == nil {
			return err
		}
		if _, err := p.join(false); err != nil {
			return err
		}
	}
	err = j.write(ctx, p.session, func(d *draft) error {
		err := d.catchUp(p.session, p.request, p.sent)
		if err == nil && refusal == nil {
			refusal, err = p.judge(ctx, p.session, d)
		}
		if err == nil && refusal == nil && j.cost != nil {
			refusal, err = j.cost.admit(ctx, p, meter.NeedOf(d.state, ""))
		}
		if err != nil {
			return err
		} else if refusal == nil {
			return p.ask(d)
		}
		refusal.Session, refusal.Message = d.state.Session(), p.request.mask(refusal.Message)
		d.refuse(p.request.at, refusal)
		return nil
	})
	if refusal != nil {
		return errors.Join(refusal, err)
	}
	return err
}

// judgeByBusySession judges the request by a session that another request has. It must not hold that session while
// it waits for money, since the other's response is what frees some.
func (p *Pending) judgeByBusySession(ctx context.Context, busy *session) (refusal *Refusal, _ error) {
	j := p.journal
	if !p.obeysKill {
		return nil, nil
	}
	var need meter.Need
	err := j.write(ctx, busy, func(d *draft) (err error) {
		need = meter.NeedOf(d.state, "")
		need.Model = p.request.setup.Model
		refusal, err = p.judge(ctx, busy, d)
		return err
	})
	if err != nil || refusal != nil {
		return refusal, err
	}
	return j.cost.admit(ctx, p, need)
}

func (p *Pending) ask(d *draft) error {
	err := d.ask(p.request)
	p.asked, d.asking = d.askedAt, p
	return err
}

// Finish records the response, and returns once that is durable. A reply that cannot be read is recorded as a failure
// of the model, with its text, and is an error too.
func (p *Pending) Finish(ctx context.Context, from traffic.Response) error {
	j, r := p.journal, p.request
	from.At = cmp.Or(from.At, eventlog.At(time.Now()))
	latest := j.readerFor(r.shown)
	r.secrets, r.version = latest.secrets, latest.version
	got, unreadable := r.readResponse(from)
	got.price(r.setup.Model, j.limits.price)
	if p.session == nil {
		if _, err := p.join(false); err != nil {
			return err
		}
	}
	var calls []string
	err := j.write(ctx, p.session, func(d *draft) error {
		// The request is yet to be written if it has waited, or if another process has used the session meanwhile.
		if d.state.Phase() != fold.PhaseAsked || p.asked.Seq == 0 || d.askedAt != p.asked {
			if err := d.catchUp(p.session, r, p.sent); err != nil {
				return err
			}
			if err := p.ask(d); err != nil {
				return err
			}
		}
		calls, d.asking = d.answer(r, got), p
		return nil
	})
	if err != nil || got.failure != nil {
		got = nil
	}
	p.release(got, calls)
	return errors.Join(err, unreadable, j.link(ctx, p.session.root, from.At), j.evict(ctx))
}

// release frees the request's session for the next one. got is the reply that the session has gained, if any.
func (p *Pending) release(got *response, calls []string) {
	j, s := p.journal, p.session
	j.cost.release(p)
	j.mu.Lock()
	defer j.mu.Unlock()
	if delete(j.inFlight, p); s == nil {
		return
	}
	if got != nil {
		s.replies.add(got.entries[0], got.id)
		s.noteTaskCalls(p.request.client, calls, got.entries[0].calls())
		s.replied = j.tick()
	}
	s.busy, s.used = false, time.Now()
}
