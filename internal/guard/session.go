package guard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/runtimeext"
)

// session is a guarded session while one hook works on it. Each event that is added is applied at once, so the state is
// always the fold of what will be stored.
type session struct {
	state  *fold.State
	client string
	now    eventlog.Time
	seal   runtimeext.Seal
	// checksum is [seenSecrets.checksum].
	checksum func(texts ...string) string

	stored  eventlog.Head     // the head in the log
	records []eventlog.Record // what follows it
	// err is the first error in adding an event. Nothing is added after it, and nothing may be stored.
	err error

	policy   *controls.Policy
	progress progress
	tail     tail
	replies  []paidReply // those whose usage this hook has learned
}

// paidReply is a reply that counts against the limit on all sessions' cost.
type paidReply struct {
	at    eventlog.Time
	reply *eventlog.ModelReplied
}

// add adds an event. One that has no time gets that of the event before it.
func (s *session) add(at eventlog.Time, body eventlog.Body) {
	s.write(func(w *observed.Writer) { w.Add(cmp.Or(at, s.state.LatestTime(), s.now), body) })
}

// write adds the events that a function writes.
func (s *session) write(events func(*observed.Writer)) {
	w := observed.Continue(s.state)
	events(w)
	for _, e := range w.Take() {
		if s.err != nil {
			return
		}
		var record eventlog.Record
		if record, e, s.err = s.seal(s.state.Session(), s.state.Head(), e); s.err == nil {
			s.records, s.err = append(s.records, record), s.state.Apply(e)
		}
	}
}

// start writes the first event. Where the transcript has a past, the session starts at that time and in that folder.
func (s *session) start(dir, parent, policy string) {
	at := s.now
	for i := len(s.tail.steps) - 1; i >= 0; i-- {
		step := &s.tail.steps[i]
		if at = min(at, cmp.Or(step.At, at)); step.Turn != nil && step.Turn.Folder != nil && parent == "" {
			dir = step.Turn.Folder.Path
		}
	}
	started := &eventlog.Started{
		Policy: policy, Parent: parent, Mark: s.state.CopyMark(),
		Origin: &eventlog.Origin{Format: s.client, Reads: clients.Of(s.client).Reads, Guarded: true},
	}
	if dir != "" {
		project := strings.TrimRight(clients.ProjectFolder(dir), `/\`)
		started.Folder = &eventlog.Folder{Path: dir}
		started.Labels = map[string]string{"project": project[strings.LastIndexAny(project, `/\`)+1:]}
	}
	s.add(at, started)
}

// follow gives the session a policy, with its own amendments made again, and records that if it is a change.
func (s *session) follow(policy string) error {
	if amendment := s.state.CopyAmendment(); amendment != nil {
		s.add(0, amendment)
	}
	if !s.state.FollowsAgentPolicy(policy) {
		text, _, err := controls.ReapplyAmendments(policy, s.state.Amendments())
		if err != nil {
			return fmt.Errorf("the policy of session %s: %w", s.state.Session(), err)
		}
		s.add(0, &eventlog.Amended{Policy: text, Agent: policy})
	}
	p, err := controls.Recorded(s.state.Policy())
	if err != nil {
		return fmt.Errorf("the policy of session %s: %w", s.state.Session(), err)
	}
	s.policy = p.InPlaceOf(nil).AssumingPrices() // The built-in prices apply, as in a backtest of a transcript.
	return nil
}

// movedTo returns the working folder for a call that the client makes in dir, or nil if that has not changed. Claude
// Code reports where its shell is. That must not move the folder, or an agent could widen its scope with a cd.
func (s *session) movedTo(dir string) *eventlog.Folder {
	was := s.state.WorkingFolder()
	if dir == "" || dir == cmp.Or(was.Current, was.Path) {
		return nil
	}
	if s.client == clients.Codex || was.Path == "" || dir == was.Path {
		return &eventlog.Folder{Path: dir}
	}
	folder := &eventlog.Folder{Path: was.Path, Current: dir}
	if worktree := clients.Worktree(was.Path, dir); worktree != "" {
		folder.Aliases = []string{worktree}
	}
	return folder
}

func (s *session) loadProgress() error {
	if text := s.state.GuardProgress(); text != "" {
		if err := json.Unmarshal([]byte(text), &s.progress); err != nil {
			return fmt.Errorf("session %s is %w: its place in the transcript cannot be read", s.state.Session(), eventlog.ErrDamaged)
		}
	}
	return nil
}

// saveProgress records the progress if it has changed.
func (s *session) saveProgress() {
	text, _ := json.Marshal(&s.progress, json.OmitZeroStructFields(true), loose.Lenient) // It is plain data.
	if string(text) != cmp.Or(s.state.GuardProgress(), "{}") {
		s.add(0, &eventlog.TranscriptRead{Progress: string(text)})
	}
}
