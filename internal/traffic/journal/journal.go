package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/spelling"
	"github.com/agentlog/agentlog/internal/traffic"
)

// Config says how a journal records.
type Config struct {
	// Policy has the budgets that hold for each session. With one, the log's kill switch holds too.
	Policy *controls.Policy
	// Labels are given to every session. A request's own labels take precedence.
	Labels map[string]string
	// Secrets are masked in all that is stored.
	Secrets []string
	// Folder is the program's working folder, if that is known.
	Folder string
}

// RunLabel names the label whose value is the same in all that one journal records, and differs for any other journal.
const RunLabel = "recording"

const maxLabelBytes = 64 << 10

// A journal may run for weeks, so it keeps only the latest of these.
const (
	maxAddedSecrets = 1024
	maxListed       = 10_000
)

// Journal records exchanges. It is safe for concurrent use.
type Journal struct {
	log    eventlog.Log
	config Config
	run    string // the value of [RunLabel]
	limits *limits
	cost   *costLimit
	broken error // why the policy cannot be applied
	items  itemCache
	// retired finds a session that has left memory, by its last reply.
	retired *lru.Cache[key, string]
	listed  *lru.Cache[string, struct{}]

	mu        sync.Mutex
	clock     uint64 // counts what happens, to put it in order
	sessions  map[string]*session
	families  map[string]*family // by the id of the root
	added     []string
	secrets   *spelling.Set
	secretsAt uint64      // when they last changed
	sweeper   *time.Timer // is set while any session is in memory
	failed    error       // is the first failure to end an idle session
	closed    bool
}

// New returns a journal that writes to log. Call [Journal.Close] when the traffic has ended.
func New(log eventlog.Log, config Config) *Journal {
	j := &Journal{log: log, config: config, sessions: map[string]*session{}, families: map[string]*family{}, secrets: secretsOf(config.Secrets)}
	j.run = randomName()
	j.retired, _ = lru.New[key, string](maxRetired) // It fails only for a size below 1.
	j.listed, _ = lru.New[string, struct{}](maxListed)
	if j.limits, j.broken = newLimits(log, config.Policy); j.limits != nil {
		j.cost = j.limits.cost
	}
	return j
}

// AddSecrets has more values masked from now on. It is cheap for those that it has been given before.
func (j *Journal) AddSecrets(secrets ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, secret := range secrets {
		if len(secret) >= minSecret && !slices.Contains(j.added, secret) {
			j.added = append(j.added[max(len(j.added)+1-maxAddedSecrets, 0):], secret)
			j.secrets, j.secretsAt = secretsOf(slices.Concat(j.config.Secrets, j.added)), j.tick()
		}
	}
}

// Sessions lists the last 10,000 sessions that the journal has written to, the oldest first.
func (j *Journal) Sessions() []string { return j.listed.Keys() }

// Pending is a request that has no response yet.
type Pending struct {
	journal *Journal
	request *request
	own     history // the messages of the request itself
	// root is the id for the root of its family, if it names its conversation. home is that, or its subagent's id.
	root, home string
	began      uint64

	// session is nil while another request has the one that this request belongs to.
	session *session
	sent    history
	asked   eventlog.Head // the event that holds the request
}

// Begin joins a request to a session, and records it. The error is a [*Refusal] if the request must not be sent.
// After it has succeeded, [Pending.Finish] must be called once, whatever becomes of the request.
func (j *Journal) Begin(ctx context.Context, from traffic.Request) (*Pending, error) {
	if j.broken != nil {
		return nil, j.broken
	}
	r, err := j.read(from)
	if err != nil {
		return nil, eventlog.Invalid(fmt.Errorf("the request cannot be read: %w", err))
	}
	p := &Pending{journal: j, request: r, own: history{}.with(r.messages)}
	if err = j.recall(ctx, p); err != nil {
		return nil, err
	}
	busy, err := p.join(true)
	if err != nil {
		return nil, err
	}
	if err = p.begin(ctx, busy); err != nil {
		p.release(nil, nil)
		return nil, err
	}
	return p, nil
}

func (j *Journal) read(from traffic.Request) (*request, error) {
	j.mu.Lock()
	with := reader{secrets: j.secrets, version: j.secretsAt, cache: &j.items}
	j.mu.Unlock()
	from.At = cmp.Or(from.At, eventlog.At(time.Now()))
	r, err := readRequest(from, with)
	if err != nil {
		return nil, err
	}
	r.labels = map[string]string{}
	size := 0
	for name, value := range fold.WithLabels(j.config.Labels, from.Labels) {
		r.labels[r.mask(name)], size = r.mask(value), size+len(name)+len(value)
	}
	if r.labels[RunLabel] = j.run; size > maxLabelBytes {
		return nil, fmt.Errorf("its labels are %w: the limit is %d KiB", eventlog.ErrTooLarge, maxLabelBytes>>10)
	}
	if r.setup.Folder == nil && j.config.Folder != "" {
		r.setup.Folder = &eventlog.Folder{Path: r.mask(j.config.Folder)}
	}
	return r, nil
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
	case at.session != nil && (at.busy || at.replied > p.began && at.fit < reshapes):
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
	switch r, homeIsFree := p.request, p.home != "" && j.sessions[p.home] == nil; {
	case homeIsFree && !r.side && p.home != p.root:
		s.root, s.id, s.parent = p.root, p.home, subagentID(p.root, r.startedBy)
		if at.parent != nil && at.parent.root == p.root {
			s.parent = at.parent.id
		}
	case at.parent != nil:
		s.root, s.id, s.parent = at.parent.root, subagentID(at.parent.root, randomName()), at.parent.id
	case p.home != "" && (!homeIsFree || r.side):
		s.root, s.id, s.parent = p.root, subagentID(p.root, randomName()), p.home
	default:
		s.id = cmp.Or(p.root, idPrefix+randomName())
		s.root = s.id
	}
	if at.handover != nil {
		s.call, at.handover.taken = at.handover.call, true
	}
	s.draft, s.replies, s.linked = newDraft(fold.New(s.id)), new(replies), s.parent == ""
	j.admit(s)
	return s
}

// begin judges the request and records it. One that waits for a busy session is judged by that session's state, and is
// recorded only with its response or its refusal.
func (p *Pending) begin(ctx context.Context, busy *session) error {
	j := p.journal
	var refusal *Refusal
	judge := func(s *session, d *draft) (err error) {
		if j.limits != nil && refusal == nil {
			refusal, err = j.limits.judge(ctx, p, d.state.ChargedAlso(j.chargesBeside(s)))
		}
		return err
	}
	if busy != nil {
		if err := j.write(ctx, busy, func(d *draft) error { return judge(busy, d) }); err != nil || refusal == nil {
			return err
		}
		if _, err := p.join(false); err != nil {
			return err
		}
	}
	err := j.write(ctx, p.session, func(d *draft) error {
		if err := d.catchUp(p.session, p.request, p.sent); err != nil {
			return err
		}
		if err := judge(p.session, d); err != nil {
			return err
		} else if refusal != nil {
			refusal.Session, refusal.Message = d.state.Session(), p.request.mask(refusal.Message)
			d.refuse(p.request.at, refusal)
			return nil
		}
		return p.ask(d)
	})
	if refusal != nil {
		return errors.Join(refusal, err)
	}
	return err
}

func (p *Pending) ask(d *draft) error {
	err := d.ask(p.request)
	p.asked = d.askedAt
	return err
}

// Finish records the response, and returns once that is durable. A reply that cannot be read is recorded as a failure
// of the model, with its text, and is an error too.
func (p *Pending) Finish(ctx context.Context, from traffic.Response) error {
	j, r := p.journal, p.request
	from.At = cmp.Or(from.At, eventlog.At(time.Now()))
	j.mu.Lock()
	r.secrets, r.version = j.secrets, j.secretsAt
	j.mu.Unlock()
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
		calls = d.answer(r, got)
		return nil
	})
	if err != nil || got.failure != nil {
		got = nil
	}
	p.release(got, calls)
	return errors.Join(err, unreadable, j.link(ctx, p.session.root, from.At), j.retire(ctx))
}

// release frees the request's session for the next one. got is the reply that the session has gained, if any.
func (p *Pending) release(got *response, calls []string) {
	j, s := p.journal, p.session
	if j.cost.release(p); s == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if got != nil {
		s.replies.add(got.entries[0], got.id)
		s.noteHandovers(p.request.client, calls, got.entries[0].calls())
		s.replied = j.tick()
	}
	s.busy, s.used = false, time.Now()
}

func (j *Journal) tick() uint64 {
	j.clock++
	return j.clock
}
