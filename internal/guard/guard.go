package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/guard/protect"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime"
)

// Guard handles the events of one client.
type Guard struct {
	// Client is [clients.ClaudeCode] or [clients.Codex].
	Client string
	Policy *controls.Policy
	Log    eventlog.Log
	// Folder is the working folder of a session that starts now.
	Folder string
	// Spending is the folder in which all of the user's guarded sessions record what they spend.
	Spending string
	// Secrets are masked in all that is stored, beside the credentials that are known by their shape.
	Secrets []string
	// SeenFile is where the hooks of the event's session remember the credentials that it has shown by their shape.
	SeenFile string
	// Wait is how long a call may wait for its approval, in a client that has no prompt for that.
	Wait time.Duration

	// Protect is [protect.Guard.Check].
	Protect func(protect.Call) (why string)
	// Command spells an agentlog command that works on Log from any folder.
	Command func(name string, operands []string, flags ...string) string
	// Notify tells the user that a call waits.
	Notify func(message string)

	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
}

const (
	// A hook waits for a transcript that is behind up to lagTries times. Claude Code writes about every 100 ms.
	lagTries, lagPause = 12, 25 * time.Millisecond
	approvalPause      = 200 * time.Millisecond
	leasePause         = 10 * time.Millisecond
)

// errMore means that a part of a long transcript has been stored, and the event is yet to be handled.
var errMore = errors.New("the transcript has more")

// Handle records an event and answers it. All that the answer depends on is durable by then. It gives up when ctx ends.
func (g *Guard) Handle(ctx context.Context, in *Input) (Answer, error) {
	if err := copymark.Detect(ctx, g.Log); err != nil {
		return Answer{}, err
	}
	g.Policy.Cache()
	var advice Answer
	try, notified := &attempt{Guard: g, in: in, limit: chunkSize}, false
	try.seal = try.sealer()
	for waits := 0; ; {
		h, err := try.once(ctx, waits < lagTries)
		var pause time.Duration
		switch {
		case errors.Is(err, errBehind):
			waits, pause = waits+1, lagPause
		case errors.Is(err, errMore), errors.Is(err, eventlog.ErrConflict):
		case err != nil:
			return Answer{}, err
		case h.waitsFor == "":
			h.answer.ForModel, h.answer.ForUser = append(advice.ForModel, h.answer.ForModel...), append(advice.ForUser, h.answer.ForUser...)
			return h.answer, g.endSubagents(ctx, h)
		default:
			if !notified {
				g.Notify(h.waitsFor)
			}
			advice.ForModel, advice.ForUser = append(advice.ForModel, h.answer.ForModel...), append(advice.ForUser, h.answer.ForUser...)
			notified, pause = true, approvalPause
		}
		if err := context.Cause(ctx); err != nil {
			return Answer{}, err
		} else if pause > 0 {
			if err := g.Sleep(ctx, pause); err != nil {
				return Answer{}, err
			}
		}
	}
}

// attempt is what the tries at one event have in common.
type attempt struct {
	*Guard
	in    *Input
	seal  runtimeext.Seal
	seen  *seenSecrets // Each try reads it again, since another hook may have added to it.
	limit int64        // how much that is new is read of a transcript
}

// once tries to handle the event, while the other hooks of its tree wait.
func (a *attempt) once(ctx context.Context, patient bool) (*hook, error) {
	release, err := a.lease(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	a.seen = loadSeen(a.SeenFile)
	if a.in.Event == eventResult { // The model may repeat a part of the result before the transcript has that.
		a.noteShapes(a.in.result(a.Client).Content.Text())
	}
	// A secret in the policy is masked where that is stored, and the stored form is the one that sessions must follow.
	_, masked, err := a.seal("", eventlog.Head{}, eventlog.Event{Body: &eventlog.Amended{Policy: a.Policy.String()}})
	if err != nil {
		return nil, err
	}
	h := &hook{in: a.in, config: a.Guard, patient: patient}
	transcript, subagents := a.in.transcripts(a.Client)
	if h.session, err = a.open(ctx, a.in.Session, transcript, nil, masked.Body.(*eventlog.Amended).Policy); err != nil {
		return nil, err
	}
	if a.in.Agent != "" {
		h.parent = h.session
		h.parent.takeTranscript(nil, false)
		if h.session, err = a.open(ctx, a.in.subagent(a.Client), subagents, h.parent, h.parent.state.Policy()); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(h.observe(), h.err); err != nil {
		return nil, err
	}
	if h.isEmpty() && !h.in.IsPrompt() {
		return h, nil
	}
	if err := cmp.Or(a.charge(h.parent), a.charge(h.session), a.readLimits(ctx, h)); err != nil {
		return nil, err
	}
	if err := cmp.Or(h.judge(), h.err, a.charge(h.session)); err != nil {
		return nil, err
	}
	if h.isEmpty() && !h.answer.Halt { // The answer to a refused prompt names the session.
		return h, nil
	}
	if h.parent != nil { // The parent goes first, so that a crash in between can only count too much.
		h.parent.progress.noteSubagent(a.in.Agent, h.state.Ended() == nil)
		h.report(h.parent, h.parentStop)
		if err := a.store(ctx, h.parent); err != nil {
			return nil, err
		}
	}
	return h, a.store(ctx, h.session)
}

// isEmpty reports whether nothing has happened in the session, as when a user opens the client and closes it again.
func (h *hook) isEmpty() bool {
	return h.stored.Seq == 0 && h.in.Event != eventCall && h.state.Goal() == "" && h.state.Counts().Turns == 0
}

// lease waits for the other hooks of the tree. It is no session's own lease, which would keep an import from its work.
func (a *attempt) lease(ctx context.Context) (release func(), err error) {
	for {
		_, release, err = a.Log.Lease(ctx, eventlog.SystemPrefix+"guard:"+observed.Identity(a.in.Session))
		if !errors.Is(err, eventlog.ErrBusy) {
			return release, err
		}
		if cause := a.Sleep(ctx, rand.N(leasePause)); cause != nil {
			return nil, fmt.Errorf("%w: %w", cause, err)
		}
	}
}

// open loads a session or starts it, reads its transcript, and has it follow a policy.
func (a *attempt) open(ctx context.Context, name, transcript string, parent *session, policy string) (*session, error) {
	l, err := load(ctx, a.Log, name, policy)
	if err != nil {
		return nil, err
	}
	s := &session{state: l.state, client: a.Client, now: eventlog.At(a.Now()), seal: a.seal, checksum: a.seen.checksum, stored: l.state.Head()}
	if err := s.loadProgress(); err != nil {
		return nil, err
	}
	// A hook of Codex's subagent lacks the parent's transcript, so it leaves this to the parent's next hook.
	if salt := s.checksum(); s.progress.Salt != salt && (transcript != "" || parent != nil || a.in.Agent == "") {
		if s.progress.changeSalt(salt); s.stored.Seq > 0 {
			if err := a.relearn(transcript, s.progress.Read); err != nil {
				return nil, err
			}
		}
	}
	if err := s.readTail(transcript, a.limit); err != nil {
		return nil, err
	}
	if s.stored.Seq == 0 && parent != nil {
		s.start(parent.state.Folder(), parent.state.Session(), policy)
	} else if s.stored.Seq == 0 {
		s.start(a.Folder, "", policy)
	}
	if err := cmp.Or(s.err, s.follow(policy)); err != nil {
		return nil, err
	}
	if s.tail.more || len(l.supersedes) > 0 {
		return nil, a.catchUp(ctx, s, l.supersedes)
	}
	return s, nil
}

// catchUp stores a part of a session's past. If all goes well, it returns errMore.
func (a *attempt) catchUp(ctx context.Context, s *session, supersedes []string) error {
	read := s.progress.Read
	if s.tail.more {
		if s.takeTranscript(nil, false); s.progress.Read == read { // One line or one turn is longer than the part.
			a.limit *= 2
		}
	}
	if err := cmp.Or(s.err, a.charge(s)); err != nil {
		return err
	}
	err := a.store(ctx, s)
	for i := 0; i < len(supersedes) && err == nil; i++ {
		err = supersede(ctx, a.Log, supersedes[i], s.state.Session())
	}
	return cmp.Or(err, errMore)
}

// charge records the cost of the replies that a session has just learned of. The session may be nil.
func (a *attempt) charge(s *session) error {
	if s == nil {
		return nil
	}
	var charges []charge
	for _, paid := range s.replies {
		id := observed.Identity(s.state.Session(), strconv.Itoa(paid.reply.Request))
		if len(paid.reply.Identity) > 0 {
			id = paid.reply.Identity[0]
		}
		charges = append(charges, charge{id, paid.at, meter.CostOf(s.policy, paid.reply)})
	}
	s.replies = nil
	return spending(a.Spending).add(s.now, charges)
}

// readLimits reads what can stop a session from outside it: the kill switch, and what all sessions have spent.
func (a *attempt) readLimits(ctx context.Context, h *hook) error {
	if !h.in.IsJudged() && !h.in.IsPrompt() && h.in.Event != eventEnd {
		return nil
	}
	operator, err := runtime.Operate(a.Log)
	if err == nil {
		h.killed, err = operator.Killed(ctx)
	}
	if period := meter.New(h.top().policy).Period(h.now); err == nil && period != 0 {
		h.spent, _, err = spending(a.Spending).between(period, h.now)
	}
	return err
}
